"""The ADAR1000's registers, and the words that make a weight."""

from typing import NamedTuple

import numpy as np

from testbed.core.interfaces import Complex, Index
from testbed.phy.adar1000_phases import WORDS

RAM_BEAMS = 121
TO_ALL = 0x800  # every chip on the select line takes the write; it is sent to address 0

SCRATCH, LATCH, BIAS_ENABLES, SWITCH, ADC_CONTROL, ADC_OUTPUT, MEMORY = (
    0x0A, 0x28, 0x30, 0x31, 0x32, 0x33, 0x38,
)  # fmt: skip
PA_BIAS_ON, PA_BIAS_OFF, LNA_BIAS_ON, LNA_BIAS_OFF = 0x29, 0x46, 0x2D, 0x4A
# The regulator trims that the data sheet asks for, then ADI's bias currents.
CONSTANTS = {0x401: 0x02, 0x400: 0x55, 0x34: 0x08, 0x35: 0x55, 0x36: 0x2D, 0x37: 0x06}

BYPASS_BEAM_RAM, BYPASS_BIAS_RAM = 0x40, 0x20
BIAS_FOLLOWS_SWITCH, DRIVE_LNA_BIAS = 0x40, 0x10
DRIVE_SWITCH = 0x90  # the external T/R switch, in the sense that ADI's boards use
ALL_STAGES, FIRST_CHANNEL = 0x07, 0x40
FETCH = 0x80
ADC_ON, ADC_START, ADC_DONE = 0x60, 0x10, 0x01

_ATTENUATOR_OUT, _ATTENUATOR_AMPLITUDE, _TOP_CODE = 0x80, 10 ** (-15 / 20), 127
_VOLTS_PER_CODE = -0.018824
_PHASE_WORDS = np.array(WORDS)


class Side(NamedTuple):
    """The registers and bits for one direction: receiving or transmitting."""

    gain: int
    phase: int
    enables: int
    fetch: int
    ram: int
    latch: int
    switch: int


RX = Side(gain=0x10, phase=0x14, enables=0x2E, fetch=0x39, ram=0x1000, latch=0x01, switch=0x20)
TX = Side(gain=0x1C, phase=0x20, enables=0x2F, fetch=0x3A, ram=0x1800, latch=0x02, switch=0x42)


def bias_code(volts: float) -> int:
    """Return the register value that puts this negative voltage on an amplifier's gate."""
    return round(volts / _VOLTS_PER_CODE)


def celsius(code: int) -> float:
    """Convert a temperature code. Only changes mean much, as the offset depends on the bias."""
    return 25 + (code - 145) / 0.8


def encode(weights: Complex, phase_sign: int) -> tuple[Index, Complex]:
    """Return the gain, I and Q bytes (last axis) for each weight, and the weights they make.

    The strongest element gets full gain. Amplitude is taken as proportional to the gain code.
    """
    peak = np.abs(weights).max(axis=-1, keepdims=True)
    amplitude = np.abs(weights) / np.where(peak > 0, peak, 1)
    attenuated = amplitude < _ATTENUATOR_AMPLITUDE
    step = np.where(attenuated, _ATTENUATOR_AMPLITUDE, 1) / _TOP_CODE
    code = np.rint(amplitude / step).astype(int)
    state = np.rint(np.angle(weights) / (2 * np.pi) * len(WORDS)).astype(int)
    word = _PHASE_WORDS[phase_sign * state % len(WORDS)]
    gain = code | np.where(attenuated, 0, _ATTENUATOR_OUT)
    made = code * step * np.exp(2j * np.pi * state / len(WORDS))
    return np.stack([gain, word >> 8, word & 0xFF], axis=-1), made

"""The ADAR1000 as its SPI pins see it: staged and live beams, beam RAM, and bias outputs."""

import cmath
import math
import threading
from collections.abc import Callable
from functools import cache
from typing import NamedTuple

from testbed.phy.adar1000_phases import STEP_DEG, WORDS

READ = 0x8000
TO_ALL = 0x0800
RAM = 0x1000
_ATTENUATOR_DB = 15
_UNDRIVEN = 0xFF  # what SDO reads when no chip drives it
_BETWEEN_FRAMES_S = 50e-6
_LEAKAGE = 0.004  # what is left at gain code 0
_VOLTS_PER_CODE = -0.018824
_ROOM_TEMPERATURE_CODE = 153
_STATES = {word: state for state, word in enumerate(WORDS)}


class ChipSide(NamedTuple):
    """The register addresses of a chip's receive side (`RX`) or transmit side (`TX`)."""

    number: int
    gain: int
    phase: int
    enables: int
    common_fetch: int
    channel_fetch: int
    ram: int
    first_step: int
    currents: int


RX = ChipSide(0, 0x10, 0x14, 0x2E, 0x39, 0x3D, 0x1000, 0x4F, 0x34)
TX = ChipSide(1, 0x1C, 0x20, 0x2F, 0x3A, 0x41, 0x1800, 0x4D, 0x36)


class EmulatedChip:
    """One ADAR1000: its registers, its beam RAM, and the weights that are in effect.

    A fresh chip takes its beams from RAM, has every channel off, and puts 0 V on the gates.

    It settles at once: the real one takes nanoseconds, and an SPI frame a microsecond or more. With
    `fetches_late`, each fetch from RAM gives the position that was asked for the time before.
    """

    def __init__(self, fetches_late: bool = False) -> None:
        self.sdo_is_joined = True
        self._fetches_late = fetches_late
        self.reset()

    def reset(self) -> None:
        """Clear the registers and RAM, as at power-up."""
        self.memory = bytearray(0x2000)
        self._live = [[0j] * 4, [0j] * 4]
        self._fetched = [[bytes(3)] * 4, [bytes(3)] * 4]
        self._fetching: list[tuple[ChipSide, int, int]] = []
        self._asked = [[0] * 4, [0] * 4]
        self._step: list[int | None] = [None, None]

    def clocked(self) -> None:
        """Complete any pending fetch from RAM. Call it when six more SPI clocks have passed."""
        for side, channel, position in self._fetching:
            self._fetch(side, channel, position)
        self._fetching.clear()

    def write(self, register: int, value: int) -> None:
        """Write one register, with its side effects: a latch, reset, conversion or fetch."""
        if register == 0x28:
            # Whether a latch's own clocks complete a fetch is not documented, so here they do not.
            for side in (RX, TX):
                if value >> side.number & 1:
                    self.latch(side)
        self.clocked()
        if register == 0 and value & 0x81 == 0x81:
            return self.reset()
        self.memory[register] = value
        if register == 0x32 and value & 0x70 == 0x70:
            self.memory[0x32] |= 1
            self.memory[0x33] = 0 if value & 0x0E else _ROOM_TEMPERATURE_CODE
        elif 0x39 <= register <= 0x44 and value & 0x80:
            self._start_fetch(register, value & 0x7F)
        return None

    def latch(self, side: ChipSide) -> None:
        """Put one side's staged gains and phases into effect, from its registers or from RAM."""
        memory = self.memory
        if memory[0x38] & 0x40:
            words = [
                bytes([memory[side.gain + at], *memory[side.phase + 2 * at :][:2]])
                for at in range(4)
            ]
        else:
            if memory[0x38] & 4 << side.number:
                self._step_sequencer(side)
            words = self._fetched[side.number]
        self._live[side.number] = [_weight(word) for word in words]

    def weights(self, side: ChipSide) -> list[complex]:
        """Return the complex gain of each of the four channels, which is 0 if it is off."""
        memory = self.memory
        enables = self.memory[side.enables]
        # The T/R pin powers its own side. Over SPI, enabling both sides powers neither.
        is_enabled = memory[0x31] & 0x04 or memory[0x31] & 0x60 == 0x20 << side.number
        powered = is_enabled and enables & 7 == 7
        biased = memory[side.currents] and memory[side.currents + 1]
        if not (powered and biased and self._side() is side):
            return [0j] * 4
        return [
            weight if enables & 0x40 >> at else 0j
            for at, weight in enumerate(self._live[side.number])
        ]

    def gate_v(self, channel: int) -> float:
        """Return the bias voltage on the gate of one channel's power amplifier."""
        memory = self.memory
        if memory[0x30] & 0x20 or not memory[0x38] & 0x20:  # its DACs are off, or read empty RAM
            return 0
        is_off = memory[0x30] & 0x40 and not (self._side() is TX and memory[0x31] & 0x40)
        return _VOLTS_PER_CODE * memory[(0x46 if is_off else 0x29) + channel]

    def _side(self) -> ChipSide:
        return TX if self.memory[0x31] & 0x06 == 0x02 else RX  # the T/R pin is taken to be low

    def _start_fetch(self, register: int, position: int) -> None:
        for side in (RX, TX):
            singly = self.memory[0x38] >> side.number & 1
            if register == side.common_fetch and not singly:
                self._fetching += [(side, channel, position) for channel in range(4)]
            elif singly and 0 <= register - side.channel_fetch < 4:
                self._fetching.append((side, register - side.channel_fetch, position))

    def _fetch(self, side: ChipSide, channel: int, position: int) -> None:
        if self._fetches_late:
            asked = self._asked[side.number]
            position, asked[channel] = asked[channel], position
        start = side.ram + 16 * position + 4 * channel
        self._fetched[side.number][channel] = bytes(self.memory[start : start + 3])

    def _step_sequencer(self, side: ChipSide) -> None:
        first, last = self.memory[side.first_step : side.first_step + 2]
        step = self._step[side.number]
        position = self._step[side.number] = first if step is None or step >= last else step + 1
        for channel in range(4):
            self._fetch(side, channel, position & 0x7F)
        if step is None and side is TX and self.memory[0x38] & 0x04:
            # With the RX sequencer on too, the first TX beam is garbage (EngineerZone 541360).
            self._fetched[side.number] = [bytes([0xFF, 0x15 * at, 0x2A]) for at in range(4)]


@cache
def _weight(word: bytes) -> complex:
    gain, i_word, q_word = word[0], word[1] & 0x3F, word[2] & 0x3F
    amplitude = max((gain & 0x7F) / 127, _LEAKAGE) * (
        1 if gain & 0x80 else 10 ** (-_ATTENUATOR_DB / 20)
    )
    if (state := _STATES.get(i_word << 8 | q_word)) is not None:
        return cmath.rect(amplitude, math.radians(state * STEP_DEG))
    i, q = ((each & 0x1F) * (1 if each & 0x20 else -1) for each in (i_word, q_word))
    return amplitude * complex(i, q) / 30


class SelectLine:
    """Up to four chips that share SPI pins. `on_change` is called after every write."""

    def __init__(self, on_change: Callable[[], None], lock: threading.RLock) -> None:
        self.chips: dict[int, EmulatedChip] = {}
        self.spoilt_reads = 0
        self._on_change = on_change
        self._pause = threading.Condition(lock)

    def let_others_in(self) -> None:
        """Give up the boards' lock between two frames, so that another client's can come first."""
        with self._pause:
            self._pause.wait(_BETWEEN_FRAMES_S)

    def clocks(self) -> None:
        """Send SPI clocks that carry no command to every chip."""
        for chip in self.chips.values():
            chip.clocked()

    def frame(self, header: int, value: int) -> int:
        """Carry out one SPI frame of a 16-bit header and a byte, and return the byte read."""
        address, register = header >> 13 & 3, header & 0x1FFF
        if header & READ:
            return self._read(address, register)
        to_all = header == 0 or header & 0x7800 == TO_ALL
        for at, chip in self.chips.items():
            if to_all or at == address:
                chip.write(register & ~TO_ALL if to_all else register, value)
            else:
                chip.clocked()
        if register or value & 0x81:  # switching SDO changes no output
            self._on_change()
        return 0

    def _read(self, address: int, register: int) -> int:
        """Read a register. Every chip whose SDO is on drives the line, addressed or not."""
        self.clocks()
        talking = [
            at
            for at, chip in self.chips.items()
            if chip.sdo_is_joined and chip.memory[0] & 0x18 == 0x18
        ]
        if talking == [address]:
            return self.chips[address].memory[register]
        self.spoilt_reads += 1
        return 0 if talking else _UNDRIVEN

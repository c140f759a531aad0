"""A node's ADAR1000s, the amplifiers they bias, and the wiring to its elements."""

import threading

import numpy as np

from testbed.core import config
from testbed.core.emulator_config import Emulator
from testbed.core.interfaces import Complex
from testbed.emulator.adar1000 import RX, TX, ChipSide, EmulatedChip, SelectLine
from testbed.phy.phaser import PHASER_TX_PIN

# Gate voltages: below the first an amplifier passes nothing, and above the second it burns.
_PINCH_OFF_V = -1.75
_BURN_V = -0.5
# What another program may leave in a chip's registers.
_USED = {
    0x00: 0x18,  # SDO on
    0x2E: 0x7F, 0x2F: 0x7F,  # every channel on
    0x30: 0x1F,  # gates that ignore T/R, and the detectors on
    0x32: 0x62,  # the ADC on a detector
    0x34: 0x05, 0x35: 0x16, 0x36: 0x16, 0x37: 0x03,  # low bias currents
    0x38: 0x2F,  # both sequencers, and a fetch for each channel
    0x4D: 3, 0x4E: 9, 0x4F: 3, 0x50: 9,
}  # fmt: skip
_FROM_PIN = 0x04
_TRANSMITTING = 0x42
_OPEN_GATE = 58  # -1.1 V
Live = list[list[complex]]  # chips x channels


class ArrayBoard:
    """One node's array. `damage` lists the amplifiers that a wrong bias has destroyed."""

    def __init__(
        self, name: str, station: config.Station, settings: Emulator, lock: threading.RLock
    ) -> None:
        self.name = name
        self._board = station.board
        self.wiring = station.board.wiring(station.array.elements)
        self.damage: list[str] = []
        self.changes = 0
        # A timed list is run at once, and is then played to the radio from here.
        self.timeline: list[tuple[float, Live]] = []
        # Faults of the wiring: the element that each connector leads to, and what it does there.
        self.leads_to = np.arange(station.array.elements)
        self.factors = np.ones(station.array.elements, np.complex64)
        self.phase_signs = np.full(station.array.elements, station.board.phase_sign)
        self.lines = {chip.select: SelectLine(self._changed, lock) for chip in self.wiring}
        self._chips = [EmulatedChip(fetches_late=settings.ram_fetch == "bad") for _ in self.wiring]
        for wired, chip in zip(self.wiring, self._chips, strict=True):
            self.lines[wired.select].chips[wired.address] = chip
        self._burnt: set[tuple[int, int]] = set()
        amplifiers = station.board.amplifiers
        self._supply_pin = ((amplifiers and amplifiers.supply_pin) or "").lower()
        self.pins = dict.fromkeys(
            filter(None, [*map(str.lower, station.board.pins), self._supply_pin]), 0
        )
        self.power_on()

    def power_on(self) -> None:
        """Reset the chips and pins to their state at power-up."""
        self.pins = dict.fromkeys(self.pins, 0)
        self.supply_is_on = False
        for chip in self._chips:
            chip.reset()
        if self._board.amplifiers and not self._supply_pin:
            # Someone else's power-up sequence has pinched the gates off and raised the supply.
            for chip in self._chips:
                for register in (*range(0x29, 0x2D), *range(0x46, 0x4A)):
                    chip.write(register, 132)
                chip.write(0x38, 0x60)
            self.supply_is_on = True
        self.changes += 1

    def leave_used(self) -> None:
        """Put the board in a state that a killed program might leave, with any amplifiers on."""
        rng = np.random.default_rng(0)
        for number, chip in enumerate(self._chips):
            for first, end in ((RX.gain, 0x28), (RX.ram, len(chip.memory))):
                chip.memory[first:end] = rng.bytes(end - first)
            for register, value in _USED.items():
                chip.write(register, value)
            for register in range(0x29, 0x2D):
                chip.write(register, _OPEN_GATE)
            chip.write(0x31, _FROM_PIN if number % 2 else _TRANSMITTING)
            chip.write(0x28, 0x03)
        self.pins |= {name.lower(): 1 - level for name, level in self._board.pins.items()}
        if self._supply_pin:
            self.pins[self._supply_pin] = 1
            self.supply_is_on = True
        self.changes += 1

    def set_pin(self, name: str, level: int) -> None:
        """Drive a GPIO pin. Raising the supply destroys any amplifier that is not pinched off."""
        self.pins[name] = level
        if name == self._supply_pin:
            rising = level and not self.supply_is_on
            self.supply_is_on = bool(level)
            if rising:
                self._burn_above(_PINCH_OFF_V, "was not pinched off when its supply rose")
        self.changes += 1

    def live(self, side: ChipSide) -> Live:
        """Return the complex gain that is in effect on each channel of each chip."""
        return [chip.weights(side) for chip in self._chips]

    def weights(self, side: ChipSide, radio_channel: int, live: Live | None = None) -> Complex:
        """Return the complex gain between one of the radio's channels and each element.

        `live` gives an earlier state of the chips to use in place of the present one.
        """
        live = live or self.live(side)
        if not any(map(any, live)):
            return np.zeros(len(self.leads_to), np.complex64)
        weights = [0j] * len(self.leads_to)
        # A board's other pins, such as the Phaser's LO switches, must be as its profile says.
        wanted_pins = (pin for pin in self._board.pins.items() if pin[0].upper() != PHASER_TX_PIN)
        if all(self.pins[name.lower()] == level for name, level in wanted_pins):
            for number, (wired, chip) in enumerate(zip(self.wiring, live, strict=True)):
                if wired.radio_channel == radio_channel:
                    for channel, weight in enumerate(chip[: len(wired.elements)]):
                        if wired.elements[channel] >= 0 and self._amplifies(side, number, channel):
                            weights[wired.elements[channel]] = weight
        made = np.empty(len(weights), np.complex64)
        wanted = np.array(weights)
        wanted.imag *= self.phase_signs
        made[self.leads_to] = wanted * self.factors
        return made

    @property
    def amplifiers_are_on(self) -> bool:
        """Whether any power amplifier has both its supply and an open gate."""
        places = ((number, at) for number in range(len(self._chips)) for at in range(4))
        return bool(self._board.amplifiers) and any(self._amplifies(TX, *at) for at in places)

    def _amplifies(self, side: ChipSide, chip: int, channel: int) -> bool:
        if side is not TX or not self._board.amplifiers:
            return True
        is_biased = self._chips[chip].gate_v(channel) > _PINCH_OFF_V
        return self.supply_is_on and is_biased and (chip, channel) not in self._burnt

    def _changed(self) -> None:
        self.changes += 1
        if self.supply_is_on:
            self._burn_above(_BURN_V, "lost its bias while its supply was on")

    def _burn_above(self, limit_v: float, what: str) -> None:
        for number, chip in enumerate(self._chips):
            for channel in range(4):
                if chip.gate_v(channel) > limit_v and (number, channel) not in self._burnt:
                    self._burnt.add((number, channel))
                    label = self.wiring[number].label
                    self.damage.append(
                        f"{self.name}: the PA on channel {channel} of {label} {what}"
                    )

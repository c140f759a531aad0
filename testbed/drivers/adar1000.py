"""An array on any number of ADAR1000s, receiving or transmitting.

The chips are never reset: that puts 0 V on the amplifiers' gates, whose supply may be on. Every
register that matters is written instead, the gates' first.
"""

import secrets
from collections.abc import Iterator, Sequence

import numpy as np
from typing_extensions import override

from testbed.core import config
from testbed.core.board_config import Amplifiers, ChipWiring
from testbed.core.devices import Beamformer, Identity
from testbed.core.errors import DeviceError
from testbed.core.interfaces import Complex, Index
from testbed.drivers import adar1000_registers as reg
from testbed.drivers.adar1000_bus import Bus, Write, open_bus
from testbed.drivers.connection import Connection
from testbed.phy.arrays import quantise
from testbed.phy.phaser import PHASER_TX_PIN

_ADC_POLLS = 20
_READ_TRIES = 5
_SPOILT = {0x00, 0xFF}  # what a read gives when two chips answer, or none


class Adar1000Array(Beamformer):
    """Selects beams from the chips' RAM where they fit, and otherwise writes their registers.

    It remembers what the chips hold, and writes only what changes. After a fault it forgets all
    that, and sets the chips up again.
    """

    def __init__(
        self, name: str, station: config.Station, transmits: bool, timeout_s: float
    ) -> None:
        self._name = name
        self._array = station.array
        self._board = station.board
        self._side = reg.TX if transmits else reg.RX
        self._chips = station.board.wiring(station.array.elements)
        self._leaders = [chip for chip in self._chips if chip.address == 0]
        self._beams: Index = np.zeros((0, station.array.elements, 3), int)
        self._ready = self._loaded = self._on = self._from_ram = False
        self._selected: int | None = None
        self._mark = 0
        # What the chips hold: each beam's place in RAM, the last fetch, and the weight registers.
        self._positions: dict[int, int] = {}
        self._fetched: int | None = None
        self._registers: dict[tuple[str, int], int] = {}

        def connect() -> Bus:
            self._ready = self._loaded = self._on = self._from_ram = False
            self._selected = None
            return open_bus(name, station.board.uri or "", self._chips, timeout_s)

        self._connection = Connection(name, connect, lambda bus: bus.close())

    @override
    def identity(self) -> Identity:
        with self._connection as bus:
            if not self._ready:
                self._prove_wiring(bus)
            return bus.identity | {"temperature_c": [self._celsius(bus, c) for c in self._chips]}

    @override
    def load(self, codebook: Complex) -> None:
        self._beams = self._encode(codebook)[0]
        self._loaded = False
        self._selected = None
        with self._connection as bus:
            self._prepare(bus)

    @override
    def select(self, beam: int) -> None:
        if beam == self._selected and self._connection.is_open:
            return
        with self._connection as bus:
            self._prepare(bus)
            if (position := self._positions.get(beam)) is not None:
                self._show(bus, self._fetch(position), from_ram=True)
            else:
                self._show(bus, self._staging(self._beams[beam]), from_ram=False)
        self._selected = beam

    @override
    def apply(self, weights: Complex) -> Complex:
        words, made = self._encode(weights)
        with self._connection as bus:
            self._prepare(bus)
            self._show(bus, self._staging(words), from_ram=False)
        return made

    @override
    def go_safe(self) -> None:
        self._connection.insist(self._turn_off)

    def check(self) -> None:
        """Read one register of each chip, and raise DeviceError if it has lost its value.

        While the array is on, that register is the channel enables. Otherwise it is the scratch
        register, which was given a random mark at start-up.
        """
        with self._connection as bus:
            register = self._side.enables if self._on else reg.SCRATCH
            wanted = [
                Write(chip, register, _enables(chip) if self._on else self._mark)
                for chip in self._chips
            ]
            lost = [each.chip for each, _ in _mismatches(bus, wanted)]
            if lost or not self._ready:
                raise DeviceError(
                    f"{self._name}: {(lost or self._chips)[0].label} has lost its settings; it "
                    "has restarted, or another program has changed them"
                )

    @override
    def close(self) -> None:
        self._connection.close()

    def _encode(self, weights: Complex) -> tuple[Index, Complex]:
        return reg.encode(quantise(weights, self._array), self._board.phase_sign)

    def _show(self, bus: Bus, staging: list[Write], from_ram: bool) -> None:
        """Write `staging`, latch it so that it takes effect, and turn the array on."""
        self._selected = None
        mode = self._to_all(reg.MEMORY, _memory(from_ram)) if from_ram != self._from_ram else []
        latch = self._to_all(reg.LATCH, self._side.latch)
        if from_ram:
            bus.write(mode + staging + latch)
        else:
            bus.write(mode + latch, weights=staging)
        self._from_ram = from_ram
        if not self._on:
            self._turn_on(bus)

    def _fetch(self, position: int) -> list[Write]:
        if position == self._fetched and self._from_ram:
            return []
        self._fetched, self._registers = position, {}  # a fetch may overwrite them
        return self._to_all(self._side.fetch, reg.FETCH | position, then_clock=True)

    def _staging(self, words: Index) -> list[Write]:
        """Return the writes for the registers that change. Between patterns, few gains do."""
        side, writes = self._side, []
        for chip, channel, element in self._wired():
            registers = side.gain + channel, side.phase + 2 * channel, side.phase + 2 * channel + 1
            for register, value in zip(registers, words[element].tolist(), strict=True):
                if self._registers.get((chip.label, register)) != value:
                    self._registers[chip.label, register] = value
                    writes.append(Write(chip, register, value))
        return writes

    def _store(self, bus: Bus, positions: Sequence[int], beams: Index) -> None:
        self._fetched = None
        bus.write(
            (),
            weights=[
                Write(chip, self._side.ram + 16 * position + 4 * channel + offset, value)
                for position, words in zip(positions, beams.tolist(), strict=True)
                for chip, channel, element in self._wired()
                for offset, value in enumerate(words[element])
            ],
        )

    def _prepare(self, bus: Bus) -> None:
        """Set the chips up and store the codebook, as far as that has not been done."""
        if not self._ready:
            self._turn_off(bus)
            self._prove_wiring(bus)
            self._write_and_verify(bus, reg.CONSTANTS)
            for pin, level in self._board.pins.items():
                # Older Phaser benches ask for the transmit path, which a receiver has no use for.
                is_barred = self._side is reg.RX and pin.upper() == PHASER_TX_PIN
                bus.set_pin(pin, 0 if is_barred else level)
            self._mark = 0x80 + secrets.randbelow(0x7F)
            self._write_and_verify(bus, {reg.SCRATCH: self._mark})
            self._ready = True
        if not self._loaded:
            room = reg.RAM_BEAMS if self._board.beams_from == "ram" else 0
            held = range(min(len(self._beams), room))
            self._store(bus, held, self._beams[: len(held)])
            self._positions = {beam: beam for beam in held}
            self._loaded = True

    def _turn_off(self, bus: Bus) -> None:
        """Switch the amplifiers' supply off and then pinch their gates off, from any state."""
        self._on = False
        self._selected = None
        self._from_ram = False
        self._registers = {}
        # Also where the bench names no amplifiers: pinching off ones it forgot does no harm.
        amplifiers = self._board.amplifiers or Amplifiers()
        if amplifiers.supply_pin:
            bus.set_pin(amplifiers.supply_pin, 0)
        gates = [
            first + channel for first in (reg.PA_BIAS_OFF, reg.PA_BIAS_ON) for channel in range(4)
        ]
        off = dict.fromkeys(gates, reg.bias_code(amplifiers.pa_off_v))
        off |= dict.fromkeys(
            (reg.LNA_BIAS_OFF, reg.LNA_BIAS_ON), reg.bias_code(amplifiers.lna_off_v)
        )
        drive = reg.BIAS_FOLLOWS_SWITCH | (0 if amplifiers.lna_on_v is None else reg.DRIVE_LNA_BIAS)
        off |= {reg.TX.enables: 0, reg.RX.enables: 0, reg.SWITCH: reg.DRIVE_SWITCH}
        off |= {reg.MEMORY: _memory(from_ram=False), reg.BIAS_ENABLES: drive}
        self._write_and_verify(bus, off)

    def _turn_on(self, bus: Bus) -> None:
        amplifiers, on = self._board.amplifiers, []
        if amplifiers:
            # The chips may have lost power since the gates were set, and with it their bias.
            self._verify(bus, [Write(chip, reg.SCRATCH, self._mark) for chip in self._chips])
            if amplifiers.supply_pin:
                bus.set_pin(amplifiers.supply_pin, 1)
        for chip, channel, _ in self._wired():
            if amplifiers and self._side is reg.TX:
                on.append(Write(chip, reg.PA_BIAS_ON + channel, reg.bias_code(amplifiers.pa_on_v)))
        for chip in self._chips:
            if amplifiers and self._side is reg.RX and amplifiers.lna_on_v is not None:
                on.append(Write(chip, reg.LNA_BIAS_ON, reg.bias_code(amplifiers.lna_on_v)))
            on.append(Write(chip, self._side.enables, _enables(chip)))
        bus.write(on + self._to_all(reg.SWITCH, reg.DRIVE_SWITCH | self._side.switch))
        self._on = True

    def _prove_wiring(self, bus: Bus) -> None:
        """Check that each chip answers for itself, and hears broadcasts on its select line."""
        own = [Write(chip, reg.SCRATCH, at % 127 + 1) for at, chip in enumerate(self._chips)]
        bus.write(own)
        self._verify(bus, own)
        bus.write([Write(c, reg.TO_ALL | reg.SCRATCH, 0x40 + c.select) for c in self._leaders])
        self._verify(bus, [Write(chip, reg.SCRATCH, 0x40 + chip.select) for chip in self._chips])

    def _write_and_verify(self, bus: Bus, values: dict[int, int]) -> None:
        writes = [Write(chip, *each) for each in values.items() for chip in self._chips]
        bus.write(writes)
        self._verify(bus, writes)

    def _verify(self, bus: Bus, wanted: Sequence[Write]) -> None:
        for (chip, register, value, _), read in _mismatches(bus, wanted):
            remedy = (
                f"check the chip's power, its select ({chip.select}) and address ({chip.address}), "
                "and the SPI wiring: a bare chip takes 1.8 V, and a Stingray's PMOD 3.3 V"
            )
            if chip.address:
                remedy += "; chained ADAR1000-EVALZ boards need 0 ohms at R36 to join their SDO"
            raise DeviceError(
                f"{self._name}: register {register:#x} of {chip.label} reads {read:#x} instead of "
                f"{value:#x}; {remedy}"
            )

    def _celsius(self, bus: Bus, chip: ChipWiring) -> float:
        bus.write(
            [Write(chip, reg.ADC_CONTROL, reg.ADC_ON | start) for start in (0, reg.ADC_START)]
        )
        for _ in range(_ADC_POLLS):
            control, code = bus.read([(chip, reg.ADC_CONTROL), (chip, reg.ADC_OUTPUT)])
            if control & reg.ADC_DONE and _SPOILT.isdisjoint((control, code)):
                break
        if not control & reg.ADC_DONE:
            raise DeviceError(
                f"{self._name}: {chip.label} does not finish measuring its temperature"
            )
        bus.write([Write(chip, reg.ADC_CONTROL, 0)])
        return reg.celsius(code)

    def _to_all(self, register: int, value: int, then_clock: bool = False) -> list[Write]:
        return [Write(chip, reg.TO_ALL | register, value, then_clock) for chip in self._leaders]

    def _wired(self) -> Iterator[tuple[ChipWiring, int, int]]:
        for chip in self._chips:
            for channel, element in enumerate(chip.elements):
                if element >= 0:
                    yield chip, channel, element


def _mismatches(bus: Bus, wanted: Sequence[Write]) -> list[tuple[Write, int]]:
    """Return the registers that do not hold what was written, each with what it read.

    Linux holds no lock across a read's SPI frames, so another program's access to any chip on the
    select line can spoil it. A register that disagrees is therefore read again.
    """
    for _ in range(_READ_TRIES):
        values = bus.read([(each.chip, each.register) for each in wanted])
        wrong = [pair for pair in zip(wanted, values, strict=True) if pair[0].value != pair[1]]
        if not (wanted := [each for each, _ in wrong]):
            break
    return wrong


def _enables(chip: ChipWiring) -> int:
    used = (reg.FIRST_CHANNEL >> at for at, element in enumerate(chip.elements) if element >= 0)
    return sum(used) | reg.ALL_STAGES


def _memory(from_ram: bool) -> int:
    return reg.BYPASS_BIAS_RAM | (0 if from_ram else reg.BYPASS_BEAM_RAM)

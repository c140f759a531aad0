"""The IIO device that Linux makes of an ADAR1000, with the kernel driver's quirks."""

import errno
import math
import re
from functools import partial

from testbed.emulator.adar1000 import READ, RX, TX, ChipSide, SelectLine
from testbed.emulator.iio import (
    Attribute,
    Attributes,
    IioChannel,
    IioDevice,
    fixed_point,
    parse_boolean,
    parse_integer,
    refuse,
    register_access,
    stored,
)
from testbed.phy.adar1000_phases import STEP_DEG, WORDS

_STATE_PHASES = [round(10_000 * STEP_DEG * state) for state in range(len(WORDS))]
_BITS = {
    "rx_vga_enable": (0x2E, 0x01), "rx_vm_enable": (0x2E, 0x02), "rx_lna_enable": (0x2E, 0x04),
    "tx_vga_enable": (0x2F, 0x01), "tx_vm_enable": (0x2F, 0x02), "tx_drv_enable": (0x2F, 0x04),
    "sw_drv_tr_mode_sel": (0x30, 0x80), "bias_ctrl": (0x30, 0x40),
    "lna_bias_out_enable": (0x30, 0x10), "sw_drv_tr_state": (0x31, 0x80), "tx_en": (0x31, 0x40),
    "rx_en": (0x31, 0x20), "sw_drv_en_tr": (0x31, 0x10), "sw_drv_en_pol": (0x31, 0x08),
    "tr_source": (0x31, 0x04), "tr_spi": (0x31, 0x02), "pol": (0x31, 0x01),
    "sequencer_enable": (0x38, 0x0C),
}  # fmt: skip
_BYPASSES = {"common_mem_enable": 0x03, "beam_mem_enable": 0x40, "bias_mem_enable": 0x20}
_NUMBERS = {
    "lna_bias_on": (0x2D, 0xFF), "lna_bias_off": (0x4A, 0xFF),
    "bias_current_rx_lna": (0x34, 0x0F), "bias_current_rx": (0x35, 0x7F),
    "bias_current_tx": (0x36, 0x7F), "bias_current_tx_drv": (0x37, 0x07),
}  # fmt: skip
_DELAYS = ("tx_to_rx_delay_1", "tx_to_rx_delay_2", "rx_to_tx_delay_1", "rx_to_tx_delay_2")


def nearest_state(degrees: int, millionths: int) -> tuple[int, int]:
    """Return the phase state that the kernel picks, and the phase that it then reports.

    The phase is in ten-thousandths of a degree. The kernel adds a negative phase's fraction the
    wrong way, and never wraps from the last state to 0.
    """
    degrees %= 360
    wanted = 10_000 * degrees + math.trunc(millionths / 100)
    above = next((at for at, phase in enumerate(_STATE_PHASES) if phase // 10_000 > degrees), 127)
    if wanted > _STATE_PHASES[above]:
        return above, 0
    below_is_nearer = wanted - _STATE_PHASES[above - 1] < _STATE_PHASES[above] - wanted
    return above - below_is_nearer, _STATE_PHASES[above - below_is_nearer]


class KernelDriver:
    """Turns reads and writes of IIO attributes into SPI frames for the chip at `address`."""

    def __init__(self, line: SelectLine, address: int) -> None:
        self._line = line
        self._address = address
        self._phases: dict[tuple[ChipSide, int], int] = {}
        self._last = {"save": "0, 0, 0, 0.0", "load": "0"}

    def device(self, label: str) -> IioDevice:
        """Build the chip's IIO device, with the label that a device tree would give it."""
        attributes = {name: self._bit(*place) for name, place in _BITS.items()}
        attributes |= {
            name: self._bit(0x38, mask, inverted=True) for name, mask in _BYPASSES.items()
        }
        attributes |= {name: self._number(*place) for name, place in _NUMBERS.items()}
        attributes |= {name: stored(0, partial(parse_integer, low=0, high=255)) for name in _DELAYS}
        # It reads the active-low bit as it is, so it reads back the opposite of what was written.
        attributes["bias_enable"] = Attribute(
            self._bit(0x30, 0x20).read, self._bit(0x30, 0x20, inverted=True).write
        )
        attributes["reset"] = Attribute(None, self._reset)
        attributes["gen_clk_cycles"] = Attribute(None, lambda _: self._line.clocks())
        channels = [IioChannel("temp0", False, {"raw": Attribute(partial(self._convert, 0))})]
        for name, side in (("rx", RX), ("tx", TX)):
            attributes[f"{name}_load_spi"] = Attribute(None, partial(self._latch, side))
            fetch = self._number(side.common_fetch, 0x7F, always=0x80)
            attributes[f"static_{name}_beam_pos_load"] = fetch
            channels += [
                IioChannel(f"voltage{at}", side is TX, self._channel(side, at), name.upper())
                for at in range(4)
            ]
        debug = {"direct_reg_access": register_access(self._read, self._write_raw)}
        return IioDevice(f"adar1000_{label.lower()}", channels, attributes, debug, label)

    def _channel(self, side: ChipSide, at: int) -> Attributes:
        def read_gain() -> str:
            code = self._read(side.gain + at) & 0x7F
            return f"{-code / 1000:.6f}"

        def write_gain(text: str) -> None:
            self._update(side.gain + at, 0x7F, fixed_point(text, "dB")[0])

        def write_phase(text: str) -> None:
            state, self._phases[side, at] = nearest_state(*fixed_point(text))
            self._write_word(side.phase + 2 * at, state)

        def load_beam(text: str) -> None:
            self._write(side.channel_fetch + at, 0x80 | parse_integer(text, 0, 120))
            self._last["load"] = text

        attributes = {
            "hardwaregain": Attribute(read_gain, write_gain),
            "phase": Attribute(lambda: f"{self._phases.get((side, at), 0) / 1e4:.6f}", write_phase),
            "attenuation": self._bit(side.gain + at, 0x80),
            "powerdown": self._bit(side.enables, 0x40 >> at, inverted=True),
            "beam_pos_save": Attribute(
                lambda: self._last["save"], partial(self._save_beam, side, at)
            ),
            "beam_pos_load": Attribute(lambda: self._last["load"], load_beam),
            "bias_set_save": Attribute(lambda: "1", _no_bias_ram),
            "bias_set_load": Attribute(lambda: "1", _no_bias_ram),
            "sequence_start": self._number(side.first_step, 0xFF),
            "sequence_end": self._number(side.first_step + 1, 0xFF),
        }
        if side is TX:
            attributes["pa_bias_on"] = self._number(0x29 + at, 0xFF)
            attributes["pa_bias_off"] = self._number(0x46 + at, 0xFF)
            attributes["detector_en"] = self._bit(0x30, 0x08 >> at)
            attributes["raw"] = Attribute(partial(self._convert, at + 1))
        return attributes

    def _save_beam(self, side: ChipSide, at: int, text: str) -> None:
        # The digits after the point are taken as millionths, however many there are.
        fields = re.fullmatch(
            r"(\d+), *(\d+), *(\d+), *(-?\d{1,9})(?:\.(\d{1,9})\d*)?", text, re.ASCII
        )
        if not fields:
            raise refuse()
        start = side.ram + 16 * parse_integer(fields[1], 0, 120) + 4 * at
        self._write(start, parse_integer(fields[2]) << 7 | parse_integer(fields[3]) & 0x7F)
        self._write_word(start + 1, nearest_state(int(fields[4]), int(fields[5] or 0))[0])
        self._last["save"] = text

    def _bit(self, register: int, mask: int, inverted: bool = False) -> Attribute:
        return Attribute(
            lambda: int(bool(self._read(register) & mask) != inverted),
            lambda text: self._update(register, mask, mask * (parse_boolean(text) != inverted)),
        )

    def _number(self, register: int, mask: int, always: int = 0) -> Attribute:
        return Attribute(
            lambda: self._read(register) & mask,
            lambda text: self._write(register, parse_integer(text, 0, 255) & mask | always),
        )

    def _latch(self, side: ChipSide, text: str) -> None:
        self._write(0x28, 1 << side.number)

    def _reset(self, text: str) -> None:
        self._write(0, 0x81)
        self._phases.clear()

    def _convert(self, source: int) -> int:
        self._write(0x32, 0x70 | source << 1)
        code = self._read(0x33)
        self._write(0x32, 0)
        return code

    def _write_word(self, register: int, state: int) -> None:
        self._write(register, WORDS[state] >> 8)
        self._write(register + 1, WORDS[state])

    def _update(self, register: int, mask: int, value: int) -> None:
        self._write(register, self._read(register) & ~mask | value & mask)

    def _write(self, register: int, value: int) -> None:
        self._line.frame((self._address << 13 | register) & 0x7FFF, value & 0xFF)

    def _write_raw(self, register: int, value: int) -> None:
        self._turn_sdo_on()
        self._write(register, value)
        self._write(0, 0)

    def _read(self, register: int) -> int:
        """Read a register. The kernel takes no lock for it, so another client can spoil it."""
        self._turn_sdo_on()
        self._line.let_others_in()
        value = self._line.frame(READ | (self._address << 13 | register) & 0x7FFF, 0)
        self._write(0, 0)
        return value

    def _turn_sdo_on(self) -> None:
        self._write(0, 0x18)
        for other in (1, 2, 3) if self._address == 0 else ():  # they too heard that write
            self._line.frame(other << 13, 0)


def _no_bias_ram(text: str) -> None:
    raise refuse(errno.ENOSYS)

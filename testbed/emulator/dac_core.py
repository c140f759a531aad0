"""The FPGA's transmit core (`cf_axi_dds`): each lane sends a buffer, two tones, or zeros."""

import errno
import math
import time
from collections.abc import Callable
from functools import partial

import numpy as np

from testbed.core.interfaces import Complex, Real
from testbed.emulator.iio import (
    Attribute,
    IioChannel,
    parse_boolean,
    parse_decimal,
    refuse,
    register_access,
)

_SCRATCH = 0x80000008
_STATUS = 0x80000088
_UNDERFLOW = 0x1
_FIRST_SOURCE = 0x80000418
_LANE_STRIDE = 0x40
_FROM_TONES = 0
_FROM_BUFFER = 2
_FROM_ZEROS = 3
_TONE_PERIOD = 2**16  # the generator's phase has 16 bits


class DacCore:
    """The transmit buffer, as an `IioStream`, and the tone generators beside it.

    Blocks that play once are timed by the wall clock, as their client is.
    """

    def __init__(self, paths: int, chip_rate_hz: Callable[[], int]) -> None:
        self.is_open = False
        self.tones_on = True
        self.interpolation = 1
        self.tones = [
            {"frequency": 9_279_985.0, "scale": 0.0, "phase": 0.0} for _ in range(4 * paths)
        ]
        self._paths = paths
        self._chip_rate_hz = chip_rate_hz
        self._sources = [_FROM_TONES] * 2 * paths
        self._changes = self._scratch = self._status = 0
        self._blocks = 4
        self._block: Real | None = None  # lanes x time
        self._runs_dry_s = math.inf

    @property
    def changes(self) -> int:
        """A count that rises whenever the output changes."""
        self._notice_underflow()
        return self._changes

    @property
    def rate_hz(self) -> float:
        """The rate of `samples`. The interpolator applies to a buffer, and not to the tones."""
        return self._chip_rate_hz() / (1 if self._block is None else self.interpolation)

    def set_blocks(self, count: int) -> None:
        """Set how many blocks a client may queue ahead."""
        self._blocks = count

    def open(self, samples: int, lanes: list[int], cyclic: bool) -> None:
        """Switch `lanes` from their tone generators to a new buffer."""
        if self.is_open:
            raise refuse(errno.EBUSY)
        self.is_open = True
        self._lanes = lanes
        self._cyclic = cyclic
        self._status = 0
        self._select(_FROM_TONES)
        for lane in lanes:
            self._sources[lane] = _FROM_BUFFER

    def read(self) -> bytes:
        """Refuse, because this buffer only transmits."""
        raise refuse(errno.EBADF)

    def write(self, data: bytes) -> float:
        """Play a block, and return how long the client must wait for room in the queue."""
        if self._cyclic and self._block is not None:
            raise refuse(errno.EBUSY)
        if not data or len(data) % (2 * len(self._lanes)):
            raise refuse()
        self._notice_underflow()
        was_playing = self._block is not None
        now_s = time.monotonic()
        top_12_bits = np.frombuffer(data, "<i2").reshape(-1, len(self._lanes)) & ~0xF
        self._block = np.zeros((2 * self._paths, len(top_12_bits)), np.float32)
        self._block[self._lanes] = top_12_bits.T / 2**15
        self._changes += 1
        if self._cyclic:
            return 0
        block_s = len(top_12_bits) / self.rate_hz
        self._runs_dry_s = (self._runs_dry_s if was_playing else now_s) + block_s
        return max(self._runs_dry_s - now_s - (self._blocks - 1) * block_s, 0)

    def close(self) -> None:
        """Drop the buffer. The tone generators come back, even if they were switched off."""
        self.is_open = False
        self._block = None
        self._runs_dry_s = math.inf
        self._select(_FROM_TONES)

    def samples(self, buffer_runs: bool = True) -> Complex:
        """Return one period of what the converters send, as paths x time."""
        self._notice_underflow()
        sounding = [
            (number // 2, tone)
            for number, tone in enumerate(self.tones)
            if tone["scale"] and self._sources[number // 2] == _FROM_TONES
        ]
        if self._block is None:
            lanes = np.zeros((2 * self._paths, _TONE_PERIOD if sounding else 1024), np.float32)
        else:
            is_heard = [buffer_runs and source == _FROM_BUFFER for source in self._sources]
            lanes = self._block * np.array(is_heard, np.float32)[:, None]
        period = lanes.shape[1]
        for lane, tone in sounding:
            cycles = round(self._step(tone) * period / _TONE_PERIOD)
            turns = cycles * np.arange(period) / period + tone["phase"] / 360_000
            lanes[lane] += tone["scale"] * np.sin(2 * np.pi * turns)
        return lanes[::2] + np.complex64(1j) * lanes[1::2]

    def set_interpolation(self, factor: int) -> None:
        """Set the factor by which the FPGA raises a buffer's sample rate."""
        self.interpolation = factor
        self._changes += 1

    def tone_channels(self) -> list[IioChannel]:
        """Build the IIO channel of each tone generator."""
        return [self._tone_channel(number) for number in range(len(self.tones))]

    def registers(self) -> Attribute:
        """Return the debug attribute for the status, scratch and data source registers."""
        return register_access(self._read_register, self._write_register)

    def _tone_channel(self, number: int) -> IioChannel:
        tone = self.tones[number]

        def write(field: str, text: str) -> None:
            limits = {"frequency": (0, self._chip_rate_hz() // 2), "phase": (0, 360_000)}
            low, high = limits.get(field, (-1, 1))
            if not low <= int(value := parse_decimal(text)) <= high:
                raise refuse()
            tone[field] = value
            self._changes += 1

        shown: dict[str, Callable[[], object]] = {
            "frequency": lambda: self._step(tone) * self._chip_rate_hz() // (_TONE_PERIOD - 1),
            "scale": lambda: f"{tone['scale']:.6f}",
            "phase": lambda: round(tone["phase"]),
        }
        attributes = {name: Attribute(show, partial(write, name)) for name, show in shown.items()}
        attributes["raw"] = Attribute(lambda: int(self.tones_on), self._switch_tones)
        name = f"TX{number // 4 + 1}_{'IQ'[number // 2 % 2]}_F{number % 2 + 1}"
        return IioChannel(f"altvoltage{number}", True, attributes, name)

    def _step(self, tone: dict[str, float]) -> int:
        """Return a tone's phase step, which the kernel always makes odd."""
        return int(tone["frequency"]) * (_TONE_PERIOD - 1) // self._chip_rate_hz() | 1

    def _switch_tones(self, text: str) -> None:
        """Turn the tones of every lane on or off. Either way, a buffer is no longer sent."""
        self.tones_on = parse_boolean(text)
        self._select(_FROM_TONES if self.tones_on else _FROM_ZEROS)

    def _select(self, source: int) -> None:
        self._sources = [source] * len(self._sources)
        self._changes += 1

    def _notice_underflow(self) -> None:
        if time.monotonic() > self._runs_dry_s:
            self._block = None
            self._runs_dry_s = math.inf
            self._status |= _UNDERFLOW
            self._changes += 1

    def _read_register(self, register: int) -> int:
        self._notice_underflow()
        values = {_FIRST_SOURCE + _LANE_STRIDE * at: each for at, each in enumerate(self._sources)}
        return (values | {_SCRATCH: self._scratch, _STATUS: self._status}).get(register, 0)

    def _write_register(self, register: int, value: int) -> None:
        if register == _SCRATCH:
            self._scratch = value
        elif register == _STATUS:
            self._status &= ~value

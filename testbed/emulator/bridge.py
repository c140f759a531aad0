"""The RP2040 bridge: its own firmware, with emulated chips on its SPI pins."""

import math
import operator
import runpy
import secrets
from functools import partial
from importlib.resources import files

import numpy as np

from testbed.core.interfaces import Clock
from testbed.emulator.adar1000 import RX
from testbed.emulator.array_board import ArrayBoard

_SELECTS, _PINS = 4, ("pa_supply", "aux0", "aux1")


class Timer:
    """The firmware's `time`. It passes with each frame and sleep, and nothing really waits."""

    ticks_diff = staticmethod(operator.sub)

    def __init__(self) -> None:
        self.frame_s, self.drift_ppm, self.jitter_s = 15e-6, 30.0, 1e-6
        self.now_s, self.is_read = 0.0, False
        self._rng = np.random.default_rng(0)

    def ticks_us(self) -> int:
        self.is_read = True
        return int(self.now_s * (1e6 + self.drift_ppm))

    def sleep_us(self, count: int) -> None:
        self.now_s += count / (1e6 + self.drift_ppm) + self._rng.exponential(self.jitter_s)


class BridgeFirmware:
    def __init__(self, board: ArrayBoard, clock: Clock) -> None:
        self.timer, self._board, self._clock = Timer(), board, clock
        self._serial = f"emulated{secrets.token_hex(4)}"
        self._firmware = runpy.run_path(str(files("testbed.firmware_cfg") / "rp2040" / "bridge.py"))
        self.power_on()

    def power_on(self) -> None:
        self._board.power_on()
        pins = [(name, partial(self._board.set_pin, name)) for name in _PINS]
        bridge = self._firmware["Bridge"]
        self._bridge = bridge(self._serial, _SELECTS, self._transfer, pins, self.timer)
        self._board.timeline, self._unread = [], b""

    def opened(self) -> None:
        """An RP2040 does not restart on DTR."""

    def receive(self, data: bytes) -> bytes:
        *lines, rest = (self._unread + data).split(b"\n")
        self._unread = rest[: self._firmware["MAX_LINE"] + 1]
        return b"".join(map(self._answer, filter(None, lines)))

    def _answer(self, line: bytes) -> bytes:
        self._board.timeline, self.timer.is_read = [], False
        if line[4:5] == b"L":  # reading the clock would start a scene that waits for a capture
            self.timer.now_s = self._clock.now_s()
        return self._bridge.answer(line)

    def _transfer(self, select: int, sent: bytes) -> int:
        board, line = self._board, self._board.lines.get(select)
        if self.timer.is_read and not board.timeline:
            board.timeline.append((-math.inf, board.live(RX)))
        read = line.frame(int.from_bytes(sent[:2]), sent[2]) if line else 0
        if self.timer.is_read:
            self.timer.now_s += self.timer.frame_s
            if (live := board.live(RX)) != board.timeline[-1][1]:
                board.timeline.append((self.timer.now_s, live))
        return read

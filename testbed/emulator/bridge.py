"""The RP2040 bridge: its own firmware, with emulated chips on its SPI pins."""

import math
import operator
import runpy
import secrets
import struct
from collections.abc import Iterator
from functools import partial
from importlib.resources import files

import numpy as np

from testbed.core.emulator_config import Emulator
from testbed.core.interfaces import Clock
from testbed.emulator.adar1000 import RX
from testbed.emulator.array_board import ArrayBoard

_FIRMWARE = runpy.run_path(str(files("testbed.firmware_cfg") / "rp2040" / "bridge.py"))
_SELECTS = 4
_PINS = ("pa_supply", "aux0", "aux1")
_ENVELOPE = len("0000T*00000000")  # reading this much, and replying, is part of `serial_s`


class Timer:
    """Replaces the firmware's `time` module with a clock that advances as the firmware works.

    docs/bridge.md gives the basis of these estimates.
    """

    ticks_diff = staticmethod(operator.sub)

    def __init__(self, frame_s: float) -> None:
        self.frame_s = frame_s
        self.character_s = 3e-6  # to read, check and decode one of a payload's
        self.prepare_s = 400e-6  # to turn a list into steps
        self.start_s, self.jitter_s = 30e-6, 10e-6  # to start the DMA, and how that varies
        self.drift_ppm = 30.0
        self.now_s = 0.0

    def ticks_us(self) -> int:
        """Return the time in microseconds, with the crystal's drift."""
        return int(self.now_s * (1e6 + self.drift_ppm))


def frames_of(steps: bytes | bytearray) -> Iterator[tuple[float, bytes]]:
    """Yield the end time in microseconds, and the bytes, of each frame that `steps` would send."""
    end_us = 0.0
    for wait, frame in struct.iter_unpack(_FIRMWARE["STEP"], steps):
        end_us += wait / _FIRMWARE["CYCLES_PER_US"] + _FIRMWARE["FRAME_US"]
        yield end_us, frame


class EmulatedSequencer:
    """Replaces the PIO state machine.

    It runs a whole list at once, and records on the board when each change would have happened.
    """

    def __init__(self, board: ArrayBoard, timer: Timer) -> None:
        self._board = board
        self._timer = timer
        self._lines = 0
        self._rng = np.random.default_rng(0)
        self.scene_offset_s = 0.0  # the scene's time, less the timer's

    def connect(self, lines: int) -> None:
        """Choose the select lines that the next list drives, with one bit for each."""
        self._lines = lines

    def start(self, steps: bytearray, _length_us: int) -> None:
        """Send every frame of a list to the chips, and record the board's timeline."""
        board = self._board
        timer = self._timer
        lines = [line for number, line in board.lines.items() if self._lines >> number & 1]
        timer.now_s += timer.start_s + self._rng.exponential(timer.jitter_s)
        start_s = timer.now_s + self.scene_offset_s
        board.timeline = [(-math.inf, board.live(RX))]
        for end_us, frame in frames_of(steps):
            for line in lines:
                line.frame(int.from_bytes(frame[:2]), frame[2])
            if (live := board.live(RX)) != board.timeline[-1][1]:
                board.timeline.append((start_s + end_us / (1e6 + timer.drift_ppm), live))


class BridgeFirmware:
    """Runs the real firmware's protocol code behind an emulated serial port."""

    def __init__(self, board: ArrayBoard, clock: Clock, settings: Emulator) -> None:
        self._board = board
        self._clock = clock
        self.timer = Timer(settings.frame_s)
        self.busy_s = 0.0
        self._sequencer = EmulatedSequencer(board, self.timer)
        self._serial = f"emulated{secrets.token_hex(4)}"
        self.power_on()

    def power_on(self) -> None:
        """Restart the firmware, and the array with it."""
        self._board.power_on()
        pins = [(name, partial(self._board.set_pin, name)) for name in _PINS]
        self._bridge = _FIRMWARE["RequestHandler"](
            self._serial, _SELECTS, self._transfer, pins, self._sequencer, self.timer
        )
        self._board.timeline = []
        self._unread = b""

    def opened(self) -> None:
        """Do nothing, because an RP2040 does not restart when its port is opened."""

    def receive(self, data: bytes) -> bytes:
        """Take bytes from the host, and return the replies to the lines that they complete."""
        *lines, rest = (self._unread + data).split(b"\n")
        self._unread = rest[: _FIRMWARE["MAX_LINE"] + 1]
        self.busy_s = 0.0
        return b"".join(map(self._answer, lines))

    def _answer(self, line: bytes) -> bytes:
        timer = self.timer
        arrived_s = self.timer.now_s
        if line:
            self._board.timeline = []
        timer.now_s += max(len(line) - _ENVELOPE, 0) * timer.character_s
        if line[4:5] == b"L":
            # A list's time shows in its timeline. No other request reads the clock, because that
            # would start a scene that waits for a capture.
            self._sequencer.scene_offset_s = self._clock.now_s() - arrived_s
            timer.now_s += timer.prepare_s
            return self._bridge.answer(line)
        reply = self._bridge.answer(line)
        self.busy_s += timer.now_s - arrived_s
        return reply

    def _transfer(self, select: int, level: int, sent: bytes) -> int:
        self.timer.now_s += self.timer.frame_s
        line = None if level else self._board.lines.get(select)
        return line.frame(int.from_bytes(sent[:2]), sent[2]) if line else 0

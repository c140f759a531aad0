"""GRBL 1.1 on a board that restarts when its port is opened. Only the X axis moves."""

import re
import time

from testbed.core.interfaces import Clock
from testbed.sim.motion import Axis

_BANNER = b"\r\nGrbl 1.1h ['$' for help]\r\n"
_BOOT_S = 0.2
_WORD = re.compile(r"([A-Z])(-?(?:\d{1,7}\.?\d*|\.\d+))")


class GrblFirmware:
    def __init__(self, axis: Axis, clock: Clock, has_switches: bool) -> None:
        self.reports_work_position, self.homings = False, 0
        self._axis, self._clock, self._has_switches = axis, clock, has_switches
        self._top_speed = max(axis.speed, 100)
        self.power_on()

    def power_on(self) -> None:
        self._booted_s: float | None = time.monotonic() + _BOOT_S
        self._reset()
        self._origin, self._locked = self._place(), self._has_switches

    opened = power_on

    def _reset(self) -> None:
        self._go(self._place())
        self._line, self._offset, self._feed = "", 0.0, 0.0
        self._relative, self._rapid, self._dwelling = False, True, False
        self._held_for: float | None = None

    def receive(self, data: bytes) -> bytes:
        reply = b""
        if self._booted_s is not None:
            if time.monotonic() < self._booted_s:
                return b""  # the boot loader hears this, not GRBL
            self._booted_s, reply = None, self._greeting()
        for byte in data:
            reply += self._take(bytes([byte]))
        if self._dwelling and not self._is_moving():
            self._dwelling, reply = False, reply + b"ok\r\n"
        return reply

    def _take(self, byte: bytes) -> bytes:
        if byte == b"?":
            return self._status()
        if byte == b"\x18":
            alarm = b"ALARM:3\r\n" if self._is_moving() else b""
            self._locked = self._locked or bool(alarm)
            self._reset()
            return alarm + self._greeting()
        if byte == b"!":
            self._held_for = self._axis.target
            self._go(self._place())
        elif byte == b"~" and self._held_for is not None:
            self._go(self._held_for)
            self._held_for = None
        elif byte in b"\r\n":
            line, self._line = self._line, ""
            answer = "error:11" if len(line) >= 80 else self._obey(line.replace(" ", "").upper())
            return answer.encode() + b"\r\n" if answer else b""
        else:
            self._line = (self._line + byte.decode("latin-1"))[:80]
        return b""

    def _obey(self, line: str) -> str:
        if line == "$H":
            if not self._has_switches:
                return "error:5"
            self._go(0)
            self._axis.arrive()
            self._origin, self._locked, self.homings = 0.0, False, self.homings + 1
        elif line == "$X":
            self._locked = False
        elif line.startswith("$"):
            return "error:3"
        elif line:
            return "error:9" if self._locked else self._g_code(line)
        return "ok"

    def _g_code(self, line: str) -> str:
        if _WORD.sub("", line):
            return "error:1"
        words = [(letter, float(number)) for letter, number in _WORD.findall(line)]
        codes, values = {number for letter, number in words if letter == "G"}, dict(words)
        if codes - {0, 1, 4, 21, 90, 91, 92} or set(values) - set("GXFP"):
            return "error:20"
        self._feed = max(values.get("F", self._feed), 0)
        self._relative = 91 in codes or (self._relative and 90 not in codes)
        self._rapid = 0 in codes or (self._rapid and 1 not in codes)
        if 4 in codes:
            self._dwelling = True
            return ""
        if 92 in codes:
            self._offset = self._axis.target - self._origin - values.get("X", 0)
        elif "X" in values:
            if not (self._rapid or self._feed):
                return "error:22"
            base = self._axis.target if self._relative else self._origin + self._offset
            self._go(base + values["X"], self._top_speed if self._rapid else self._feed / 60)
        return "ok"

    def _status(self) -> bytes:
        state = "Alarm" if self._locked else "Run" if self._is_moving() else "Idle"
        state = state if self._held_for is None else "Hold:0"
        work = self.reports_work_position
        x = self._place() - self._origin - (self._offset if work else 0)
        return f"<{state}|{'W' if work else 'M'}Pos:{x:.3f},0.000,0.000|FS:0,0>\r\n".encode()

    def _greeting(self) -> bytes:
        return _BANNER + (b"[MSG:'$H'|'$X' to unlock]\r\n" if self._locked else b"")

    def _go(self, place: float, speed: float | None = None) -> None:
        self._axis.head_for(place, self._clock.now_s(), speed)

    def _place(self) -> float:
        return float(self._axis.at(self._clock.now_s()))

    def _is_moving(self) -> bool:
        return abs(self._place() - self._axis.target) > 1e-9

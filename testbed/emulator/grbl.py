"""GRBL 1.1h's serial protocol, after its protocol.c, system.c and report.c.

Its board restarts when its port is opened. Only the X axis moves.
"""

import math
import re
import time
from collections.abc import Callable
from functools import partial

from testbed.core import grbl_settings as grbl
from testbed.core.interfaces import Clock
from testbed.emulator.grbl_machine import Machine
from testbed.emulator.grbl_motion import BLOCKS, Motion

_BOOT_S = 0.2
_BUFFER_BYTES = 128
_LINE_BYTES = 80
_NUMBER = r"-?(?:\d{1,9}\.?\d*|\.\d+)"
_WORD = re.compile(rf"([A-Z])({_NUMBER})")
_SETTING = re.compile(rf"\$(\d+)=({_NUMBER})")


class GrblFirmware:
    """A GRBL controller behind a serial port. `writes` counts the settings that were stored."""

    def __init__(self, machine: Machine, clock: Clock) -> None:
        self.settings = machine.settings
        self.motion = Motion(machine, clock)
        self.homings = self.writes = 0
        self._build = machine.build
        self._output: list[str] = []
        self.power_on()

    def power_on(self) -> None:
        """Restart. It ignores input while it boots, and is locked if homing is enabled."""
        self._booted_s: float | None = time.monotonic() + _BOOT_S
        self._reset()
        self.motion.set_position(0)
        self._is_locked = bool(self.settings[grbl.HOMING])

    opened = power_on

    def _reset(self) -> None:
        self.motion.halt()
        self._unread = ""
        self._line = ""
        self._offset = 0.0
        self._feed = 0.0
        self._is_relative = False
        self._is_rapid = True
        self._unit_mm = 1.0
        self._is_homing = self._needs_reset = False
        # A line that waits for the motor: whether it may go on, and what it then does.
        self._waiting: tuple[Callable[[], bool], Callable[[], str]] | None = None

    def receive(self, data: bytes) -> bytes:
        """Take bytes from the host, and return whatever GRBL has to say by now."""
        if self._booted_s is not None:
            if time.monotonic() < self._booted_s:
                return b""  # the boot loader hears this, not GRBL
            self._booted_s = None
            self._greet()
        self.watch_limits()
        for character in data.decode("latin-1"):
            self._take(character)
            self._work()
        while not data and self._waiting and self.motion.skip_ahead():
            self.watch_limits()
            self._work()
        self._work()
        output = self._output
        self._output = []
        return "".join(f"{line}\r\n" for line in output).encode()

    def watch_limits(self) -> None:
        """Raise GRBL's alarm if the carriage has tripped a hard limit."""
        if self.motion.has_tripped_limit():
            self._output.append(self._critical_alarm(1))

    def _critical_alarm(self, number: int) -> str:
        self._reset()
        self._is_locked = self._needs_reset = True
        return f"ALARM:{number}\r\n[MSG:Reset to continue]"

    def _take(self, character: str) -> None:
        """Act on a real-time command at once. Queue any other character, if there is room."""
        if character == "\x18":
            if self.motion.is_moving:
                self._output.append("ALARM:6" if self._is_homing else "ALARM:3")
                self._is_locked = True
            self._reset()
            self._greet()
        elif character in "?!~" and (self._is_homing or self._needs_reset):
            pass  # neither loop looks at them
        elif character == "?":
            self._output.append(self._status())
        elif character == "!":
            if not self._is_locked:
                self.motion.hold()
        elif character == "~":
            self.motion.resume()
        elif len(self._unread) < _BUFFER_BYTES and character.isascii():
            self._unread += character

    def _work(self) -> None:
        while not self._needs_reset:
            if self._waiting:
                is_ready, finish = self._waiting
                if not is_ready():
                    return
                self._waiting = None
                answer = finish()
            elif self._unread:
                answer = self._read_character()
            else:
                return
            self._output += [answer] if answer else []

    def _read_character(self) -> str:
        character = self._unread[0]
        self._unread = self._unread[1:]
        if character in "\r\n":
            line = self._line
            self._line = ""
            return "error:11" if len(line) >= _LINE_BYTES else self._execute(line)
        if character > " ":
            self._line = (self._line + character.upper())[:_LINE_BYTES]
        return ""

    def _execute(self, line: str) -> str:
        if line.startswith("$"):
            return self._system_command(line)
        if line:
            return "error:9" if self._is_locked else self._g_code(line)
        return "ok"

    def _system_command(self, line: str) -> str:
        if line == "$X":
            was_locked = self._is_locked
            self._is_locked = False
            return "[MSG:Caution: Unlocked]\r\nok" if was_locked else "ok"
        if self.motion.is_moving or self.motion.is_held:
            return "error:8"
        if line == "$$":
            return "\r\n".join([*map(self._show, self.settings), "ok"])
        if line == "$I":
            options = "VH" if self._build == "single_axis" else "V"
            return f"[VER:1.1h.20190830:]\r\n[OPT:{options},{BLOCKS},{_BUFFER_BYTES}]\r\nok"
        if line == "$H" or (line == "$HX" and self._build == "single_axis"):
            if not self.settings[grbl.HOMING]:
                return "error:5"
            self._is_homing = True
            will_find = self.motion.start_homing(only_x=line == "$HX")
            return self._at_rest(partial(self._finish_homing, will_find))
        if setting := _SETTING.fullmatch(line):
            return self._store(int(setting[1]), float(setting[2]))
        return "error:3"

    def _show(self, number: int) -> str:
        decimals = 0 if isinstance(grbl.STOCK[number], int) else 3
        return f"${number}={self.settings[number]:.{decimals}f}"

    def _store(self, number: int, value: float) -> str:
        if value < 0:
            return "error:4"
        if number not in self.settings:
            return "error:3"
        value = int(value) if isinstance(grbl.STOCK[number], int) else value
        if number == grbl.SOFT_LIMITS and value and not self.settings[grbl.HOMING]:
            return "error:10"
        if number == grbl.HOMING and not value:
            self.settings[grbl.SOFT_LIMITS] = 0
        self.settings[number] = value
        self.writes += 1
        return "ok"

    def _finish_homing(self, has_found: bool) -> str:
        self._is_homing = False
        self._is_locked = not has_found
        if has_found:
            self.motion.finish_homing()
            self.homings += 1
            return "ok"
        self._reset()
        self._output += ["ALARM:9", "ok"]
        self._greet()
        return ""

    def _g_code(self, line: str) -> str:
        if _WORD.sub("", line):
            return "error:1"
        words = [(letter, float(number)) for letter, number in _WORD.findall(line)]
        codes = {number for letter, number in words if letter == "G"}
        values = dict(words)
        if codes - {0, 1, 4, 20, 21, 90, 91, 92, 94} or set(values) - set("GXFP"):
            return "error:20"
        self._unit_mm = grbl.MM_PER_INCH if 20 in codes else 1 if 21 in codes else self._unit_mm
        self._feed = max(values["F"] * self._unit_mm, 0) if "F" in values else self._feed
        self._is_relative = 91 in codes or (self._is_relative and 90 not in codes)
        self._is_rapid = 0 in codes or (self._is_rapid and 1 not in codes)
        x = values.get("X", 0) * self._unit_mm
        if 92 in codes:
            self._offset = self.motion.target - x
        if codes & {4, 92}:
            return self._at_rest(lambda: "ok")
        if "X" not in values:
            return "ok"
        if not (self._is_rapid or self._feed):
            return "error:22"
        return self._move(x + (self.motion.target if self._is_relative else self._offset))

    def _move(self, target: float) -> str:
        if self.motion.breaks_soft_limit(target):
            return self._critical_alarm(2)

        def queue() -> str:
            self.motion.go(target, math.inf if self._is_rapid else self._feed)
            return "ok"

        self._waiting = lambda: self.motion.queued < BLOCKS, queue
        return ""

    def _at_rest(self, finish: Callable[[], str]) -> str:
        self._waiting = lambda: not self.motion.queued, finish
        return ""

    def _status(self) -> str:
        motion = self.motion
        mask = int(self.settings[grbl.STATUS_MASK])
        state = "Alarm" if self._is_locked else "Run" if motion.is_moving else "Idle"
        state = f"Hold:{motion.is_moving:d}" if motion.is_held else state
        in_inches = bool(self.settings[grbl.REPORT_INCHES])
        unit_mm = grbl.MM_PER_INCH if in_inches else 1
        x = (motion.position - (0 if mask & 1 else self._offset)) / unit_mm
        place = ",".join(f"{each:.{3 + in_inches}f}" for each in (x, 0, 0))
        free = f"|Bf:{BLOCKS - motion.queued},{_BUFFER_BYTES - len(self._unread)}" * (mask >> 1 & 1)
        feed = f"{60 * motion.speed / unit_mm:.{in_inches:d}f}"
        return f"<{state}|{'M' if mask & 1 else 'W'}Pos:{place}{free}|FS:{feed},0>"

    def _greet(self) -> None:
        self._output += ["", "Grbl 1.1h ['$' for help]"]
        self._output += ["[MSG:'$H'|'$X' to unlock]"] if self._is_locked else []

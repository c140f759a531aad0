"""The X axis of a GRBL 1.1 controller. Position 0 is where it homed, or where it was opened.

Its settings are read and never written: they describe the machine, which only its owner knows.
"""

import errno
import re
import time
from contextlib import suppress

import serial
from typing_extensions import override

from testbed.core import grbl_settings as grbl
from testbed.core.devices import Identity, Positioner
from testbed.core.errors import InputError, TestbedError, bad_value, complaint
from testbed.core.positioner_config import PositionerConfig, Rail, Turntable
from testbed.drivers.connection import Connection
from testbed.drivers.grbl_fit import misfits
from testbed.drivers.parking import Parking

_STATUS = re.compile(r"<(\w+)(?::\d)?\|[MW]Pos:(-?\d+\.\d+),.*>")
_SETTING = re.compile(r"\$(\d+)=(\d+\.?\d*)")
_SINGLE_AXIS_HOMING = re.compile(r"\[OPT:[^,]*H")
_SOFT_RESET, _FEED_HOLD = b"\x18", b"!"
_BOOT_S, _HOMING_SPARE_S = 2.5, 30
_TRIES = 3
_REPORT_ROUNDING = 0.005
_NEEDED = (
    grbl.REPORT_INCHES,
    grbl.SOFT_LIMITS,
    grbl.HOMING,
    grbl.HOMING_DIRECTION,
    grbl.HOMING_FEED,
    grbl.HOMING_SEEK,
    grbl.PULL_OFF,
    grbl.STEPS_PER_MM,
    grbl.MAX_RATE,
    grbl.ACCELERATION,
    grbl.MAX_TRAVEL,
)
_HOMING_FAILURES = {
    "ALARM:8": "its switch stayed closed; check the wiring and $5, or raise $27",
    "ALARM:9": (
        "it found no switch; a stock build homes Z first, so for one axis rebuild it with "
        "HOMING_CYCLE_0 as (1<<X_AXIS) and no HOMING_CYCLE_1, or else check X's switch and $23"
    ),
}


class Grbl(Positioner):
    """Moves the axis, after checking that the bench fits the machine and homing it."""

    def __init__(self, name: str, motor: PositionerConfig, timeout_s: float) -> None:
        self._name = name
        self._motor = motor
        self._timeout_s = timeout_s
        self._zero: float | None = None
        self._is_homing = self._has_left_zero = False
        needs_parking = isinstance(motor, Rail) and motor.homing == "none"
        self._parking = Parking(name, motor.port or "") if needs_parking else None
        # Opened once and kept: raising DTR restarts most boards, which forget where they are.
        self._connection = Connection(name, self._connect, self._stop_and_close)

    @override
    def identity(self) -> Identity:
        with self._connection:
            self._refuse_unless_safe()
            settings = " ".join(f"${number}={self._settings[number]:g}" for number in _NEEDED)
            return {"port": self._motor.port or "", "firmware": self._banner, "settings": settings}

    @override
    def check(self) -> None:
        with self._connection as port:
            self._status(port)

    @override
    def start_move(self, target: float) -> None:
        with self._connection as port:
            target = self._reachable(target)
            self._home(port)
            if target and not self._has_left_zero:
                if self._parking:
                    self._parking.leave()
                self._has_left_zero = True
            self._command(port, f"G1 X{target:.3f} F{60 * self._motor.speed:.1f}")

    @override
    def position(self) -> float:
        with self._connection as port:
            zero = self._home(port)
            return round(self._status(port)[1] - zero, 3)

    @override
    def is_at(self, target: float) -> bool:
        with self._connection as port:  # `ok` meant only that the move was queued
            target, zero = self._reachable(target), self._home(port)
            state, position = self._status(port)
            step = 1 / (self._settings[grbl.STEPS_PER_MM] or 1)
            has_arrived = (
                state == "Idle" and abs(position - zero - target) < step + _REPORT_ROUNDING
            )
        if has_arrived and not target and self._has_left_zero:
            self._has_left_zero = False
            if self._parking:
                self._parking.park()
        return has_arrived

    @override
    def close(self) -> None:
        self._connection.close()

    def _connect(self) -> serial.Serial:
        port = serial.Serial(
            self._motor.port, self._motor.baud or 115_200, timeout=0.05, exclusive=True
        )
        self._zero = None
        self._is_homing = False
        try:
            self._banner = self._restart(port)
            self._settings = self._read_settings(port)
        except BaseException:
            port.close()
            raise
        return port

    def _stop_and_close(self, port: serial.Serial) -> None:
        """Stop the motor, also after an error or Ctrl-C. Only a reset stops a homing cycle."""
        with suppress(OSError):
            port.write(_SOFT_RESET if self._is_homing else _FEED_HOLD)
        port.close()

    def _restart(self, port: serial.Serial) -> str:
        """Reset the controller and return its banner. One that is already starting ignores that."""
        for _ in range(2):
            port.write(_SOFT_RESET)
            deadline_s = time.monotonic() + _BOOT_S
            while time.monotonic() < deadline_s:
                if b"Grbl " in (line := port.read_until(b"\n", 200)):
                    time.sleep(0.1)
                    port.read(port.in_waiting)
                    return line[line.index(b"Grbl ") :].decode(errors="replace").strip()
        raise OSError(errno.EPROTO, "it sends no Grbl banner")

    def _read_settings(self, port: serial.Serial) -> dict[int, float]:
        found = filter(None, map(_SETTING.fullmatch, self._command(port, "$$")))
        settings = {int(each[1]): float(each[2]) for each in found}
        if missing := [number for number in _NEEDED if number not in settings]:
            raise OSError(errno.EPROTO, f"its settings lack ${missing[0]}; it must be GRBL 1.1")
        return settings

    def _refuse_unless_safe(self) -> None:
        source, _, table = self._name.rpartition(": ")
        if found := [
            complaint(source, f"{table}.{field}", value, remedy)
            for field, value, remedy in misfits(self._motor, self._settings)
        ]:
            raise InputError(". ".join(found))
        if self._parking and not self._has_left_zero:
            self._parking.require_parked()

    def _reachable(self, target: float) -> float:
        """Return where to go for `target`. A homed turntable has one turn, beside its switch."""
        motor = self._motor
        if isinstance(motor, Turntable) and motor.homing == "switches":
            return target % (grbl.away_from_home(self._settings) * 360 * abs(motor.scale))
        if isinstance(motor, Rail) and not min(motor.travel, 0) <= target <= max(motor.travel, 0):
            raise bad_value(self._name, "the target", target, f"allowed 0 to {motor.travel:g}")
        return target

    def _home(self, port: serial.Serial) -> float:
        """Find position 0 unless it is known, and return its machine coordinate."""
        if self._zero is None:
            self._refuse_unless_safe()
            if self._motor.homing == "switches":
                self._find_switch(port)
            elif self._has_left_zero:
                raise OSError(errno.ESTALE, "it restarted, and has no switches to find 0 again by")
            else:
                self._command(port, "$X")
            self._command(port, "G21 G90 G94 G92 X0")
            self._zero = self._status(port)[1]
        return self._zero

    def _find_switch(self, port: serial.Serial) -> None:
        # A build that lacks $HX is left in its homing state by it, so ask first.
        has_x_alone = any(map(_SINGLE_AXIS_HOMING.match, self._command(port, "$I")))
        self._is_homing = True
        port.write(b"$HX\n" if has_x_alone else b"$H\n")
        reply = self._await(port, ("ok", "error:", "ALARM:"), self._longest_homing_s())[-1]
        self._is_homing = False
        if reply.startswith("ALARM:"):  # no passing fault: another try might push on a stop
            cause = _HOMING_FAILURES.get(reply, "it was interrupted; check the machine")
            raise TestbedError(f"{self._name}: homing failed with {reply}: {cause}")
        if reply != "ok":
            raise OSError(errno.EINVAL, f"it answers $H with {reply}")

    def _longest_homing_s(self) -> float:
        """Allow each of three axes to search its travel, and find its switch again slowly."""
        settings = self._settings
        length = sum(settings.get(grbl.MAX_TRAVEL + axis, 0) for axis in range(3))
        seek = min(settings[grbl.HOMING_SEEK], settings[grbl.MAX_RATE])
        search_min = grbl.SEARCH_TRAVELS * length / max(seek, 1)
        locate_min = 3 * 5 * settings[grbl.PULL_OFF] / max(settings[grbl.HOMING_FEED], 1)
        return 60 * (search_min + locate_min) + _HOMING_SPARE_S

    def _command(self, port: serial.Serial, line: str) -> list[str]:
        port.write(line.encode() + b"\n")
        *lines, reply = self._await(port, ("ok", "error:"), self._timeout_s)
        if reply != "ok":
            raise OSError(errno.EINVAL, f"it answers {line} with {reply}")
        return lines

    def _status(self, port: serial.Serial) -> tuple[str, float]:
        """Read the state and position. Ask again if garbled, as reconnecting loses the position."""
        for _ in range(_TRIES):
            port.write(b"?")
            if status := _STATUS.fullmatch(reply := self._await(port, ("<",), self._timeout_s)[-1]):
                unit = grbl.MM_PER_INCH if self._settings[grbl.REPORT_INCHES] else 1
                return status[1], unit * float(status[2])
        raise OSError(errno.EPROTO, f"its status is garbled: {reply!r}")

    def _await(self, port: serial.Serial, starts: tuple[str, ...], timeout_s: float) -> list[str]:
        """Read lines, up to and including the first that begins with one of `starts`."""
        deadline_s, line, lines = time.monotonic() + timeout_s, b"", []
        while time.monotonic() < deadline_s:
            line += port.read_until(b"\n", 200)
            if line.endswith(b"\n"):
                text, line = line.decode(errors="replace").strip(), b""
                lines.append(text)
                if text.startswith(starts):
                    return lines
                if text.startswith(("ALARM:1", "ALARM:2")):  # going on would meet it again
                    raise TestbedError(
                        f"{self._name}: it met a limit ({text}); check $130 against the machine"
                    )
                if text.startswith(("ALARM:", "Grbl ")):
                    raise OSError(errno.ESTALE, f"it has lost its position ({text})")
        raise OSError(errno.ETIMEDOUT, "it does not answer")

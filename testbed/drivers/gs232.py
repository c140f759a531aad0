"""A Yaesu GS-232A or B rotator. It takes whole degrees, and does not say when it has arrived."""

import errno
import re
from contextlib import suppress

import serial
from typing_extensions import override

from testbed.core import positioner_config
from testbed.core.devices import Identity, Positioner
from testbed.drivers.connection import Connection

# Some controllers put no space before the elevation, or leave it out (Hamlib 962 and 309).
_AZIMUTH = re.compile(rb"\s*(?:\+0|AZ=)(\d{3})(?:\+0\d{3}|\s*EL=\d{3})?\s*\r")
_TRIES = 3
_POLLS_TO_SETTLE = 5
_BUSY_S = 0.05  # what Hamlib leaves after each command


class Gs232(Positioner):
    """Turns the rotator in azimuth, and polls its position to learn when it has arrived."""

    def __init__(
        self, name: str, motor: positioner_config.PositionerConfig, timeout_s: float
    ) -> None:
        self._port = motor.port or ""
        self._timeout_s = timeout_s
        self._last: float | None = None
        self._still_polls = 0
        self._connection = Connection(
            name,
            lambda: serial.Serial(motor.port, motor.baud or 9600, exclusive=True),
            _stop_and_close,
        )

    @override
    def identity(self) -> Identity:
        return {"port": self._port, "position": self.position()}

    @override
    def check(self) -> None:
        self.position()

    @override
    def start_move(self, target: float) -> None:
        command = b"M%03d" % (round(target) % 360)
        self._last = None
        with self._connection as port:
            for _ in range(_TRIES):
                # Yaesu's answer with a bare CR, and others with nothing.
                if b"?" not in _ask(port, command, _BUSY_S):
                    return
            raise OSError(errno.EPROTO, f"it refuses {command.decode()}; check the port and baud")

    @override
    def position(self) -> float:
        with self._connection as port:
            for _ in range(_TRIES):
                line = _ask(port, b"C2", self._timeout_s)
                if line.isspace():  # the answer to a move may only now arrive
                    line = port.read_until(b"\r", 64)
                if reply := _AZIMUTH.fullmatch(line):
                    return float(reply[1])
            raise OSError(errno.EPROTO, f"it answers C2 with {line!r}; check the port and baud")

    def is_at(self, target: float) -> bool:
        """Tell whether it is at `target`, or has come to rest within a degree of it.

        A rotator may stop a degree short, so a near miss counts once it stays there. It must stay,
        because one that has 450 degrees passes 370 on its way to 10.
        """
        position, target = self.position(), round(target) % 360
        self._still_polls = self._still_polls + 1 if position == self._last else 0
        self._last = position
        is_near = abs((position - target + 180) % 360 - 180) <= 1
        return position == target or (is_near and self._still_polls >= _POLLS_TO_SETTLE)

    @override
    def close(self) -> None:
        self._connection.close()


def _ask(port: serial.Serial, command: bytes, timeout_s: float) -> bytes:
    """Send a command and read its reply, which ends in CR. Only some have a LF after that."""
    port.timeout = timeout_s
    port.read(port.in_waiting)
    port.write(command + b"\r")
    return bytes(port.read_until(b"\r", 64))


def _stop_and_close(port: serial.Serial) -> None:
    """Stop the motor, also after an error or Ctrl-C."""
    with suppress(OSError):
        port.write(b"S\r")
    port.close()

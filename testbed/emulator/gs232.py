"""A Yaesu GS-232 rotator controller, after the GS-232A's manual and Hamlib's reports of others."""

import re

from testbed.core.interfaces import Clock
from testbed.sim.motion import Axis

# Each dialect's azimuth, elevation and end of line.
_REPLIES = {
    "A": (b"+0%03d", b"+0000", b"\r\n"),
    "B": (b"AZ=%03d", b"  EL=000", b"\r\n"),
    "green_heron": (b"AZ=%03d", b"EL=000", b"\r"),  # Hamlib 962
    "12PR1A": (b"AZ=%03d", b"", b"\r"),  # Hamlib 309
}
_MODES_DEG = {b"P36": 360, b"P45": 450}


class Gs232Firmware:
    """A rotator controller behind a serial port.

    Angles count from the counter-clockwise end, so 370 is a whole turn away from 10.
    """

    def __init__(self, axis: Axis, clock: Clock) -> None:
        self.dialect = "B"
        self._axis = axis
        self._clock = clock
        self._unread = b""
        self._range_deg = 450

    def power_on(self) -> None:
        """Restart, which stops the rotator."""
        self._execute(b"S")

    def opened(self) -> None:
        """Do nothing, because this controller does not restart when its port is opened."""
        pass

    def receive(self, data: bytes) -> bytes:
        """Take bytes from the host, and return the replies to the commands that they complete."""
        *lines, rest = (self._unread + data).split(b"\r")
        self._unread = rest[:64]
        return b"".join(self._execute(line.strip().upper()) for line in lines)

    def _execute(self, line: bytes) -> bytes:
        now_s = self._clock.now_s()
        move = re.fullmatch(rb"M(\d{3})|W(\d{3}) \d{3}", line)
        if line in (b"C", b"C2"):
            azimuth, elevation, end = _REPLIES[self.dialect]
            elevation = elevation if line == b"C2" else b""
            return azimuth % round(float(self._axis.at(now_s))) + elevation + end
        if line in (b"S", b"A"):
            self._axis.halt(now_s)
        elif line in _MODES_DEG and self.dialect == "B":
            self._range_deg = _MODES_DEG[line]
        elif move and (target := int(move[1] or move[2])) <= self._range_deg:
            self._axis.head_for(target, now_s)
        else:
            return b"?>\r"
        return b"\r"

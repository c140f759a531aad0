"""A Yaesu GS-232 rotator controller. `dialect` is A or B, which report positions differently."""

import re

from testbed.core.interfaces import Clock
from testbed.sim.motion import Axis


class Gs232Firmware:
    def __init__(self, axis: Axis, clock: Clock) -> None:
        self.dialect, self._axis, self._clock = "B", axis, clock
        self._unread = b""

    def power_on(self) -> None:
        self._obey(b"S")

    def opened(self) -> None:
        pass

    def receive(self, data: bytes) -> bytes:
        *lines, rest = (self._unread + data).split(b"\r")
        self._unread = rest[:64]
        return b"".join(self._obey(line.strip().upper()) for line in lines if line.strip())

    def _obey(self, line: bytes) -> bytes:
        now_s = self._clock.now_s()
        azimuth = round(float(self._axis.at(now_s)))
        if line in (b"C", b"C2"):
            forms = (b"+0%03d", b"+0000") if self.dialect == "A" else (b"AZ=%03d", b"  EL=000")
            return forms[0] % azimuth + (forms[1] if line == b"C2" else b"") + b"\r\n"
        if line in (b"S", b"A"):
            self._axis.head_for(azimuth, now_s)
        elif (move := re.fullmatch(rb"M(\d{3})|W(\d{3}) \d{3}", line)) and int(line[1:4]) <= 450:
            self._axis.head_for(int(move[1] or move[2]), now_s)
        else:
            return b"?>\r\n"
        return b""

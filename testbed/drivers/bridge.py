"""The host's end of the serial SPI bridge. firmware_cfg/rp2040/bridge.py states the protocol."""

import errno
import secrets
import time
from binascii import crc32
from collections.abc import Sequence

import serial

from testbed.core.errors import bad_value
from testbed.core.interfaces import Identity

_PROTOCOL = "adar-bridge 1"
_FRAMES_PER_REQUEST = 120
_TRIES = 4


class Bridge:
    def __init__(self, name: str, port: str, timeout_s: float) -> None:
        self._try_s = timeout_s / _TRIES
        self._port = serial.Serial(
            port, 115_200, timeout=self._try_s, write_timeout=timeout_s, exclusive=True
        )
        self._sequence = secrets.randbelow(2**16)
        try:
            protocol, *facts = self._ask("I", b"").decode(errors="replace").split(";")
            if protocol != _PROTOCOL:
                remedy = f"copy this release's firmware, which speaks {_PROTOCOL}, to the board"
                raise bad_value(name, "the bridge's protocol", protocol, remedy)
        except BaseException:
            self.close()
            raise
        number, selects, pins = facts
        self.selects, self.pins = int(selects), pins.split(",")
        origin = "emulated" if number.startswith("emulated") else "measured"
        self.identity: Identity = {"origin": origin, "serial": number}

    def close(self) -> None:
        self._port.close()

    def transfer(self, frames: Sequence[bytes]) -> bytes:
        """Each frame is a select line and three SPI bytes. Gives the last byte read in each."""
        return b"".join(
            self._ask("T", b"".join(frames[first : first + _FRAMES_PER_REQUEST]))
            for first in range(0, len(frames), _FRAMES_PER_REQUEST)
        )

    def set_pin(self, name: str, level: int) -> None:
        self._ask("P", bytes([self.pins.index(name), level]))

    def _ask(self, command: str, payload: bytes) -> bytes:
        self._sequence = (self._sequence + 1) % 2**16
        number = f"{self._sequence:04x}".encode()
        body = number + command.encode() + payload.hex().encode()
        for _ in range(_TRIES):
            # The first line end finishes whatever noise came before.
            self._port.write(b"\n%s*%08x\n" % (body, crc32(body)))
            if (reply := self._reply(number)) is not None:
                return reply
        raise OSError(errno.ETIMEDOUT, "the bridge gives no sound answer")

    def _reply(self, number: bytes) -> bytes | None:
        """None if the request or its reply was damaged. The bridge applies a repeat only once."""
        deadline_s, unread = time.monotonic() + self._try_s, b""
        while time.monotonic() < deadline_s:
            unread += self._port.read(self._port.in_waiting or 1)
            *lines, unread = unread.split(b"\n")
            for line in filter(None, map(bytes.strip, lines)):
                body, _, checksum = line.rpartition(b"*")
                if checksum != b"%08x" % crc32(body):
                    return None
                if body.startswith(number + b"R"):
                    return bytes.fromhex(body[5:].decode())
                if body.startswith(number + b"E"):
                    raise OSError(errno.EINVAL, "the bridge refused a command")
        return None

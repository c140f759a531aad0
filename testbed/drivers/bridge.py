"""The host's end of the serial SPI bridge. firmware_cfg/rp2040/bridge.py states the protocol."""

import errno
import math
import secrets
import statistics
import struct
import time
from binascii import crc32
from collections.abc import Sequence
from itertools import accumulate

import serial

from testbed.core.devices import Identity
from testbed.core.errors import bad_value

_PROTOCOL = "adar-bridge 3"
_FRAMES_PER_REQUEST = 120
_TRIES = 4
_TIMED_FRAMES, _TIMINGS = 40, 5


class Bridge:
    """Sends numbered, checksummed requests to the bridge, and repeats any that get damaged."""

    def __init__(self, name: str, port: str, timeout_s: float) -> None:
        self._try_s = timeout_s / _TRIES
        self._port = serial.Serial(
            port, 115_200, timeout=self._try_s, write_timeout=timeout_s, exclusive=True
        )
        self._sequence = secrets.randbelow(2**16)
        self._unanswered: bytes | None = None
        try:
            protocol, *facts = self._ask("I", b"").decode(errors="replace").split(";")
            if protocol != _PROTOCOL:
                remedy = f"copy this release's firmware, which speaks {_PROTOCOL}, to the board"
                raise bad_value(name, "the bridge's protocol", protocol, remedy)
        except BaseException:
            self.close()
            raise
        number, selects, pins = facts
        self.selects = int(selects)
        self.pins = pins.split(",")
        origin = "emulated" if number.startswith("emulated") else "measured"
        self.identity: Identity = {"origin": origin, "serial": number}

    def close(self) -> None:
        """Close the serial port."""
        self._port.close()

    def transfer(self, frames: Sequence[bytes]) -> bytes:
        """Send frames, each a select line and three SPI bytes. Return the last byte each read."""
        return b"".join(
            self._ask("T", b"".join(frames[first : first + _FRAMES_PER_REQUEST]))
            for first in range(0, len(frames), _FRAMES_PER_REQUEST)
        )

    def frame_s(self) -> float:
        """Measure how long one frame takes, by the bridge's clock and with no chip selected."""
        # The median leaves out a timing in which MicroPython collected its garbage.
        replies = (self._ask("F", bytes([_TIMED_FRAMES])) for _ in range(_TIMINGS))
        return 1e-6 * statistics.median(map(int.from_bytes, replies)) / _TIMED_FRAMES

    def set_pin(self, name: str, level: int) -> None:
        """Set one of the bridge's free outputs to 0 or 1."""
        self._ask("P", bytes([self.pins.index(name), level]))

    def start_list(
        self, times_s: Sequence[float], selects: Sequence[int], frames: Sequence[bytes]
    ) -> None:
        """Order a timed list, and return without waiting for it.

        `times_s` are the lead, gap and dwell, and the lead counts from when the order reaches the
        bridge. `frames` are those for off, latch and on, followed by one fetch for each beam. Every
        fetch must write the same register.
        """
        times_us = (min(math.ceil(1e6 * each), 0xFFFF) for each in times_s)
        head = struct.pack(">3HB", *times_us, sum(1 << select for select in set(selects)))
        # The bridge reads a request slowly, so the header that the fetches share is sent once.
        (header,) = {fetch[:2] for fetch in frames[3:]}
        positions = bytes(fetch[2] for fetch in frames[3:])
        self._send("L", b"".join([head, *frames[:3], header, positions]))

    def finish_list(self) -> list[float]:
        """Wait for the list, and return when the array went off and on, from the first gap."""
        gap_us, dwell_us, beams = struct.unpack(">3H", self._answer())
        steps_us = [gap_us, *[dwell_us, gap_us] * beams]
        return [1e-6 * each for each in accumulate(steps_us, initial=0)]

    def _ask(self, command: str, payload: bytes) -> bytes:
        self._send(command, payload)
        return self._answer()

    def _send(self, command: str, payload: bytes) -> None:
        if self._unanswered:  # a list whose capture failed must not run on into the next one
            self._answer()
        self._sequence = (self._sequence + 1) % 2**16
        body = f"{self._sequence:04x}{command}{payload.hex()}".encode()
        # The first line end finishes whatever noise came before, and starts a list's lead.
        self._unanswered = b"\n%s*%08x\n" % (body, crc32(body))
        self._port.write(self._unanswered)

    def _answer(self) -> bytes:
        request, self._unanswered = self._unanswered or b"", None
        for tried in range(_TRIES):
            if tried:
                self._port.write(request)
            if (reply := self._reply(request[1:5])) is not None:
                return reply
        raise OSError(errno.ETIMEDOUT, "the bridge gives no sound answer")

    def _reply(self, number: bytes) -> bytes | None:
        """Read the reply, or return None if it or the request was damaged.

        The request can then be sent again, because the bridge applies a repeat only once.
        """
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

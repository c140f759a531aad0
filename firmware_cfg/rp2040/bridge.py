"""The SPI bridge's protocol. It runs under MicroPython, and under CPython in the emulator.

A request is one line: a 4-digit hex number, a command letter, a hex payload, `*`, and the CRC-32 of
all before the `*` as 8 hex digits. The reply has the same number and form, with R (done) or E
(refused) for the letter. A damaged line gets `!`. A repeat of the last request is answered again
but not applied again.

    I   no payload                                 protocol;serial;select lines;pin names
    T   frames of a select line and 3 SPI bytes    the last byte read in each frame
    P   a pin's place in the list, and 0 or 1      nothing
"""

from binascii import crc32, hexlify, unhexlify

PROTOCOL = "adar-bridge 1"
MAX_LINE = 1024


class Bridge:
    """`transfer(select, sent)` gives the last byte read. `pins` lists (name, setter)."""

    def __init__(self, serial: str, selects: int, transfer, pins: list) -> None:
        self._selects, self._transfer, self._pins = selects, transfer, pins
        names = ",".join(name for name, _ in pins)
        self._identity = f"{PROTOCOL};{serial};{selects};{names}".encode()
        self._last_request = self._last_reply = b""

    def answer(self, line: bytes) -> bytes:
        line = line.strip()
        if not line:
            return b""
        body = line[:-9]
        if not 14 <= len(line) <= MAX_LINE or line != _sealed(body):
            return b"!\n"
        if line != self._last_request:
            try:
                reply = b"R" + hexlify(self._obey(body[4:5], unhexlify(body[5:])))
            except ValueError:
                reply = b"E"
            self._last_request, self._last_reply = line, _sealed(body[:4] + reply) + b"\n"
        return self._last_reply

    def _obey(self, command: bytes, payload: bytes) -> bytes:
        """Checks the whole request before it does any of it."""
        if command == b"I" and not payload:
            return self._identity
        if command == b"T" and len(payload) % 4 == 0:
            starts = range(0, len(payload), 4)
            if all(payload[at] < self._selects for at in starts):
                return bytes(
                    [self._transfer(payload[at], payload[at + 1 : at + 4]) for at in starts]
                )
        if (
            command == b"P"
            and len(payload) == 2
            and payload[0] < len(self._pins)
            and payload[1] < 2
        ):
            self._pins[payload[0]][1](payload[1])
            return b""
        raise ValueError


def _sealed(body: bytes) -> bytes:
    return body + f"*{crc32(body):08x}".encode()

"""The SPI bridge's protocol. It runs under MicroPython, and under CPython in the emulator.

A request is one line: a 4-digit hex number, a command letter, a hex payload, `*`, and the CRC-32 of
all before the `*` as 8 hex digits. The reply has the same number and form, with R (done) or E
(refused) for the letter. A damaged line gets `!`. A repeat of the last request is answered again
but not applied again.

    I   no payload                                 protocol;serial;select lines;pin names
    T   frames of a select line and 3 SPI bytes    the last byte read in each frame
    P   a pin's place in the list, and 0 or 1      nothing
    L   a timed list, as below                     the microseconds from each switch to the next

A list is a lead, a gap and a dwell in microseconds (two bytes each), a byte with a bit for each
select line, and frames of 3 SPI bytes: off, latch, on, and a fetch for each beam. After the lead,
each beam is fetched, the array goes off, the beam is latched, and the array comes on. One more gap
ends the list. Each wait counts from the switch before it, so a delay can only lengthen it.
"""

from binascii import crc32, hexlify, unhexlify
from struct import pack, unpack

PROTOCOL = "adar-bridge 2"
MAX_LINE = 1024
_CLOCKS = bytes(3)  # a fetch completes only after six more SPI clocks


class Bridge:
    """`transfer(select, sent)` gives the last byte read. `pins` lists (name, setter).

    `time` has the ticks_us, ticks_diff and sleep_us of MicroPython's module of that name.
    """

    def __init__(self, serial: str, selects: int, transfer, pins: list, time) -> None:
        self._selects, self._transfer, self._pins, self._time = selects, transfer, pins, time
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
        is_list = command == b"L" and len(payload) >= 19 and len(payload) % 3 == 1
        if is_list and 0 < payload[6] < 1 << self._selects:
            return self._step_through(payload)
        raise ValueError

    def _step_through(self, payload: bytes) -> bytes:
        hold_us, gap_us, dwell_us = unpack(">HHH", payload[:6])
        lines = [line for line in range(self._selects) if payload[6] >> line & 1]
        frames = [payload[at : at + 3] for at in range(7, len(payload), 3)]
        off, latch, on = frames[:3]
        transfer, time, beams = self._transfer, self._time, len(frames) - 3
        now_us, between_us, sleep_us = time.ticks_us, time.ticks_diff, time.sleep_us
        stamps = [0] * (2 * beams + 2)  # made first: the loop must not set off a collection

        def send(frame: bytes) -> None:
            for line in lines:
                transfer(line, frame)

        since = now_us()
        for beam in range(beams + 1):
            if beam < beams:
                send(frames[3 + beam])
                send(_CLOCKS)
            sleep_us(max(hold_us - between_us(now_us(), since), 0))
            send(off)
            stamps[2 * beam] = since = now_us()
            send(latch)
            sleep_us(max(gap_us - between_us(now_us(), since), 0))
            send(on)
            stamps[2 * beam + 1] = since = now_us()
            hold_us = dwell_us
        steps_us = (between_us(stamps[at], stamps[at - 1]) for at in range(1, len(stamps)))
        return b"".join([pack(">H", min(each, 0xFFFF)) for each in steps_us])


def _sealed(body: bytes) -> bytes:
    return body + f"*{crc32(body):08x}".encode()

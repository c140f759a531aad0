"""The SPI bridge's protocol. It runs under MicroPython, and under CPython in the emulator.

A request is an empty line, and then one with a 4-digit hex number, a command letter, a hex payload,
`*`, and the CRC-32 of all before the `*` as 8 hex digits. The reply has the same number and form,
with R (done) or E (refused) for the letter. A damaged line gets `!`. A repeat of the last request
is answered again but not applied again.

    I   no payload                                 protocol;serial;select lines;pin names
    T   frames of a select line and 3 SPI bytes    the last byte read in each frame
    P   a pin's place in the list, and 0 or 1      nothing
    F   a number of frames, in one byte            the microseconds they took, with no chip selected
    L   a timed list, as below                     its gap, dwell and number of beams, as it was run

A list is a lead, a gap and a dwell in microseconds (two bytes each), a byte with a bit for each
select line, three SPI frames (off, latch and on), the two bytes that every fetch starts with, and
the last byte of each beam's fetch. Each beam is fetched, the array goes off, the beam is latched,
and the array comes on. One more gap ends the list. The lead runs from the request's empty line to
the first gap, so the time taken to read and prepare the list is part of it.
"""

from binascii import crc32, hexlify, unhexlify
from struct import pack, pack_into, unpack

PROTOCOL = "adar-bridge 3"
MAX_LINE = 1024
_SELECTED = 0
_UNSELECTED = 1
_CLOCKS = bytes(3)  # a fetch completes only after six more SPI clocks
_LIST_HEAD = ">3HB3s3s3s2s"
_LIST_HEAD_BYTES = 18

# The sequencer in main.py plays steps. A step is a wait in cycles, an SPI frame, and a spare byte.
STEP = ">I3sx"
STEP_BYTES = 8
CYCLES_PER_US = 8
FRAME_US = 7  # what a step takes besides its wait
_LAST_SPI_BYTE = 6


class RequestHandler:
    """Answers requests, with the hardware that it is given.

    `transfer(select, level, sent)` sends a frame with that select line at that level, and gives the
    last byte read. `pins` lists (name, setter). `sequencer` has the `connect` and `start` of
    main.py's, and `time` has the ticks_us and ticks_diff of MicroPython's module of that name.
    """

    def __init__(self, serial: str, selects: int, transfer, pins: list, sequencer, time) -> None:
        self._selects = selects
        self._transfer = transfer
        self._pins = pins
        self._sequencer = sequencer
        self._time = time
        names = ",".join(name for name, _ in pins)
        self._identity = f"{PROTOCOL};{serial};{selects};{names}".encode()
        self._last_request = self._last_reply = b""
        self._arrived_us = 0

    def answer(self, line: bytes) -> bytes:
        """Carry out one request line and return the reply. A timed list may still be running."""
        line = line.strip()
        if not line:
            self._arrived_us = self._time.ticks_us()
            return b""
        body = line[:-9]
        if not 14 <= len(line) <= MAX_LINE or line != _with_crc(body):
            return b"!\n"
        if line != self._last_request:
            try:
                reply = b"R" + hexlify(self._execute(body[4:5], unhexlify(body[5:])))
            except ValueError:
                reply = b"E"
            self._last_request = line
            self._last_reply = _with_crc(body[:4] + reply) + b"\n"
        return self._last_reply

    def _execute(self, command: bytes, payload: bytes) -> bytes:
        """Check the whole request, and only then carry it out. Raise ValueError to refuse it."""
        is_list = command == b"L" and len(payload) > _LIST_HEAD_BYTES
        if is_list and 0 < payload[6] < 1 << self._selects:
            return self._start_list(payload)
        are_frames = command == b"T" and len(payload) % 4 == 0
        if are_frames and all(payload[at] < self._selects for at in range(0, len(payload), 4)):
            return self._send(payload, _SELECTED)
        is_level = command == b"P" and len(payload) == 2
        if is_level and payload[0] < len(self._pins) and payload[1] < 2:
            self._pins[payload[0]][1](payload[1])
            return b""
        if command == b"F" and len(payload) == 1:
            return self._time_frames(payload[0])
        if command == b"I" and not payload:
            return self._identity
        raise ValueError

    def _send(self, frames: bytes, level: int) -> bytes:
        self._sequencer.connect(0)
        transfer = self._transfer
        starts = range(0, len(frames), 4)
        return bytes([transfer(frames[at], level, frames[at + 1 : at + 4]) for at in starts])

    def _time_frames(self, count: int) -> bytes:
        frames = bytes(4 * count)
        start_us = self._time.ticks_us()
        self._send(frames, _UNSELECTED)
        return pack(">I", self._since_us(start_us))

    def _start_list(self, payload: bytes) -> bytes:
        head = payload[:_LIST_HEAD_BYTES]
        positions = payload[_LIST_HEAD_BYTES:]
        lead_us, gap_us, dwell_us, lines, off, latch, on, fetch = unpack(_LIST_HEAD, head)
        # A gap ends with its second frame, and a dwell with its third.
        gap_us, dwell_us = max(gap_us, 2 * FRAME_US), max(dwell_us, 3 * FRAME_US)
        fetching = _step(0, fetch + b"\0") + _step(0, _CLOCKS)
        latching = _step(0, latch) + _step(gap_us - 2 * FRAME_US, on)
        slot = fetching + _step(dwell_us - 3 * FRAME_US, off) + latching
        steps = bytearray(slot * len(positions) + _step(dwell_us - FRAME_US, off) + latching)
        at = _LAST_SPI_BYTE
        slot_bytes = len(slot)
        for position in positions:
            steps[at] = position
            at += slot_bytes
        self._sequencer.connect(lines)
        # The first beam's off waits for what is left of the lead, and not for a dwell.
        wait_us = max(lead_us - self._since_us(self._arrived_us) - 3 * FRAME_US, 0)
        pack_into(">I", steps, len(fetching), wait_us * CYCLES_PER_US)
        self._sequencer.start(steps, wait_us + len(positions) * (gap_us + dwell_us))
        return pack(">3H", gap_us, dwell_us, len(positions))

    def _since_us(self, ticks: int) -> int:
        """Return the microseconds since `ticks`, and never less than 0.

        Ticks wrap round, so one that is many minutes old can seem to be in the future.
        """
        return max(self._time.ticks_diff(self._time.ticks_us(), ticks), 0)


def _step(wait_us: int, frame: bytes) -> bytes:
    return pack(STEP, wait_us * CYCLES_PER_US, frame)


def _with_crc(body: bytes) -> bytes:
    return body + f"*{crc32(body):08x}".encode()

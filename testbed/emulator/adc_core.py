"""The FPGA's receive core, and the kernel's queue of blocks behind it."""

import errno
import math
import time
from collections import deque
from collections.abc import Callable

import numpy as np

from testbed.core.interfaces import Real
from testbed.emulator.iio import Attribute, refuse, register_access

_STATUS = 0x80000088
_OVERFLOW = 0x4

# Given paths and a count, makes one block: paths x interleaved I and Q, in converter counts.
Render = Callable[[list[int], int], Real]


class AdcCore:
    """The receive buffer, as an `IioStream`. `render` makes its samples.

    Blocks are filled as soon as they are queued, so all but the newest are old when read.

    It overflows if its client stays away, by the wall clock, for longer than the queue lasts.
    """

    def __init__(
        self, render: Render, chip_rate_hz: Callable[[], int], can_start: Callable[[], bool]
    ) -> None:
        self.decimation = 1
        self._render = render
        self._chip_rate_hz = chip_rate_hz
        self._can_start = can_start
        self._blocks = 4
        self._status = 0
        self._queue: deque[bytes] = deque()
        self._full_s = math.inf

    @property
    def rate_hz(self) -> float:
        """The sample rate after the FPGA's decimator."""
        return self._chip_rate_hz() / self.decimation

    def set_decimation(self, factor: int) -> None:
        """Set the factor by which the FPGA divides the chip's sample rate."""
        self.decimation = factor

    def set_blocks(self, count: int) -> None:
        """Set how many blocks the next buffer queues."""
        self._blocks = count

    def open(self, samples: int, lanes: list[int], cyclic: bool) -> None:
        """Start capturing blocks of `samples` samples, and fill the queue."""
        self._samples = samples
        self._lanes = lanes
        self._queued = self._blocks
        self._queue.clear()
        self._fill_queue()

    def read(self) -> bytes:
        """Return the oldest block in the queue, or time out if the receiver cannot start."""
        self._notice_overflow()
        self._fill_queue()  # the block that the client had goes back to be filled
        if not self._queue:
            raise refuse(errno.ETIMEDOUT)
        self._full_s = time.monotonic() + (self._queued - 1) * self._samples / self.rate_hz
        return self._queue.popleft()

    def write(self, data: bytes) -> float:
        """Refuse, because this buffer only receives."""
        raise refuse(errno.EBADF)

    def close(self) -> None:
        """Stop capturing. An overflow stays in the status register."""
        self._notice_overflow()
        self._full_s = math.inf

    def registers(self) -> Attribute:
        """Return the debug attribute through which a client reads and clears the overflow flag."""
        return register_access(self._read_register, self._write_register)

    def _fill_queue(self) -> None:
        while len(self._queue) < self._queued and self._can_start():
            self._queue.append(self._block())

    def _block(self) -> bytes:
        paths = sorted({lane // 2 for lane in self._lanes})
        counts = self._render(paths, self._samples).astype("<i2").reshape(len(paths), -1, 2)
        if self._lanes == [2 * paths[0], 2 * paths[0] + 1]:
            return counts.tobytes()
        columns = [counts[paths.index(lane // 2), :, lane % 2] for lane in self._lanes]
        return np.stack(columns, axis=1).tobytes()

    def _notice_overflow(self) -> None:
        if time.monotonic() >= self._full_s:
            self._status |= _OVERFLOW

    def _read_register(self, register: int) -> int:
        self._notice_overflow()
        return self._status if register == _STATUS else 0

    def _write_register(self, register: int, value: int) -> None:
        if register == _STATUS:
            self._status &= ~value

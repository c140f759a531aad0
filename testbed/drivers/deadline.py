"""A deadline on filling a libiio buffer. libiio's own timeout can fail when a cable is pulled."""

import errno
import threading
import time
from typing import Any

_LOOKS = 5  # within one timeout


class RefillDeadline:
    """Cancels a refill that is overdue. One thread watches all, so no capture starts a timer."""

    def __init__(self, timeout_s: float) -> None:
        self._timeout_s = timeout_s
        self._watched: tuple[Any, float] | None = None
        self._lock = threading.Lock()
        self._closed = threading.Event()
        threading.Thread(target=self._watch, name="refill deadline", daemon=True).start()

    def refill(self, buffer: Any, air_s: float) -> None:
        """Fill `buffer`, which takes `air_s`. After an OSError the buffer is of no further use."""
        self._watched = buffer, time.monotonic() + air_s + self._timeout_s
        try:
            buffer.refill()
        except OSError:
            if self._watched:
                raise
        finally:
            with self._lock:
                was_cancelled, self._watched = self._watched is None, None
        if was_cancelled:
            raise OSError(errno.ETIMEDOUT, "its samples did not come within device_timeout_s")

    def close(self) -> None:
        """Stop the watching thread."""
        self._closed.set()

    def _watch(self) -> None:
        while not self._closed.wait(self._timeout_s / _LOOKS):
            with self._lock:
                if self._watched and time.monotonic() > self._watched[1]:
                    buffer, self._watched = self._watched[0], None
                    buffer.cancel()

"""The clock that real hardware runs on."""

import time


class WallClock:
    """Real time in seconds, counted from the first time that it is read."""

    def __init__(self) -> None:
        self._zero_s: float | None = None

    def now_s(self) -> float:
        """Return the seconds since the first call."""
        if self._zero_s is None:
            self._zero_s = time.monotonic()
        return time.monotonic() - self._zero_s

    def wait_until(self, time_s: float) -> None:
        """Sleep until `time_s`, or return at once if it has passed."""
        time.sleep(max(time_s - self.now_s(), 0))

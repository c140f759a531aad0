"""Real time, counted from when it is first read."""

import time


class WallClock:
    def __init__(self) -> None:
        self._zero_s: float | None = None

    def now_s(self) -> float:
        if self._zero_s is None:
            self._zero_s = time.monotonic()
        return time.monotonic() - self._zero_s

    def wait_until(self, time_s: float) -> None:
        time.sleep(max(time_s - self.now_s(), 0))

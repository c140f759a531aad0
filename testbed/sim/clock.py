"""Simulated time, which passes only when a radio captures or a procedure waits."""


class SimClock:
    """A clock that jumps ahead instead of sleeping."""

    def __init__(self) -> None:
        self.time_s = 0.0

    def now_s(self) -> float:
        """Return the simulated time."""
        return self.time_s

    def wait_until(self, time_s: float) -> None:
        """Jump to `time_s`, unless it has already passed."""
        self.time_s = max(self.time_s, time_s)

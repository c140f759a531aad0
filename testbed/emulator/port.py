"""What every emulated port shares: the boards' lock, latency, and faults on demand."""

import threading
import time
from collections import Counter
from dataclasses import dataclass

from testbed.core.interfaces import Clock
from testbed.sim.clock import SimClock


class SharedTime:
    """The scene's clock, and the lock that anything which touches a board holds."""

    def __init__(self, clock: Clock) -> None:
        self.clock = clock
        self.lock = threading.RLock()
        self.stopping = threading.Event()

    def mark(self) -> tuple[float, float]:
        """Return the wall time and the simulated time, for a later `delay` to count from."""
        return time.perf_counter(), self.clock.time_s if isinstance(self.clock, SimClock) else 0

    def delay(self, seconds: float, since: tuple[float, float] | None = None) -> None:
        """Let a latency pass, in wall time and in the scene.

        With `since`, it counts from that mark, so that the emulator's own work is part of it.
        Delays on different ports overlap.
        """
        if seconds:
            wall_s, scene_s = since or self.mark()
            time.sleep(max(wall_s + seconds - time.perf_counter(), 0))
            if isinstance(self.clock, SimClock):
                self.clock.wait_until(scene_s + seconds)


@dataclass
class _Armed:
    kind: str
    seconds: float
    after: int


class Faults:
    """The faults that are waiting to happen on one port.

    `fired` counts the faults that have taken effect, so that a test can check that one did.
    """

    def __init__(self) -> None:
        self.fired: Counter[str] = Counter()
        self._armed: list[_Armed] = []
        self._spans_s: dict[str, tuple[float, float]] = {}
        self._lock = threading.Lock()

    def arm(self, kind: str, seconds: float, after: int) -> None:
        """Schedule a fault that lasts `seconds`, once `after` chances for it have gone by."""
        with self._lock:
            self._armed.append(_Armed(kind, seconds, after))

    def due(self, kind: str) -> float | None:
        """Count one chance for a kind of fault, and return its duration if it happens now."""
        if not self._armed:
            return None
        with self._lock:
            fault = next((each for each in self._armed if each.kind == kind), None)
            if fault is None:
                return None
            fault.after -= 1
            if fault.after >= 0:
                return None
            self._armed.remove(fault)
            self.fired[kind] += 1
            return fault.seconds

    def lasts(self, kind: str, now_s: float) -> bool:
        """Tell whether a lasting fault is under way at `now_s` on the scene's clock."""
        if (seconds := self.due(kind)) is not None:
            self._spans_s[kind] = now_s, now_s + seconds
        if span_s := self._spans_s.get(kind):
            if span_s[0] <= now_s <= span_s[1]:
                return True
            self._spans_s.pop(kind, None)  # a scene that is played again must not repeat it
        return False

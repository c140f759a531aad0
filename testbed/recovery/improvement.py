"""Under a relative threshold, looks for a better pair while a weaker one carries the link."""

from collections import deque
from dataclasses import dataclass

from testbed.core.experiment_config import Experiment
from testbed.core.readings import Pair, Reading, strongest
from testbed.recovery.meter import Meter
from testbed.recovery.rescue import LOOK_BACK_SHARE, Rescue

_TIME_SHARE = 0.05  # of the link's time, which its probes may take
_BETTER_DB = 1.0
_PATIENCE = 32  # probes that find nothing better, once the link has left the failed pair
_REMEMBERED = 3


@dataclass
class _FailedPair:
    """A pair that failed, and how strong it had been."""

    pair: Pair
    was_db: float
    failed_s: float
    due_s: float


class Improvement:
    """Spends a few probes a step on the pairs that failed, and on the rest of the last search.

    Without it each failure would lower the threshold, and the link would stay on ever worse pairs.
    """

    def __init__(self, meter: Meter, timing: Experiment) -> None:
        self.failed: Pair | None = None
        self._meter = meter
        self._timing = timing
        self._failed_pairs = deque[_FailedPair](maxlen=_REMEMBERED)
        self._rescue: Rescue | None = None
        self._allowed_s = self._workable_db = 0.0
        self._fruitless = 0

    def follow(self, rescue: Rescue, failed: Pair, was_db: float) -> None:
        """Go on from where `rescue` got the link up. `failed` had been as strong as `was_db`."""
        self.failed = failed
        self._rescue = rescue
        self._fruitless = 0
        self._workable_db = rescue.workable_db
        now_s = self._meter.clock.now_s()
        for earlier in [each for each in self._failed_pairs if each.pair == failed]:
            was_db = max(was_db, earlier.was_db)
            self._failed_pairs.remove(earlier)
        self._failed_pairs.append(_FailedPair(failed, was_db, now_s, now_s))

    def step(self, serving: Reading) -> Reading | None:
        """Spend this step's probes, and return a reading that beats `serving` if they find one."""
        meter = self._meter
        step_s = _TIME_SHARE * self._timing.monitor_s
        self._allowed_s = min(self._allowed_s + step_s, step_s)  # slow boards run into debt
        if self._rescue and serving.level_db >= self._rescue.usable_db:
            self.failed = self._rescue = None
        needed_db = max(serving.level_db + _BETTER_DB, self._workable_db)
        while self._allowed_s > 0:
            before_s = meter.probing_s
            readings = self._look_back(serving.pair, needed_db) or self._search(serving, needed_db)
            if not readings:
                break
            self._allowed_s -= meter.probing_s - before_s
            if self._rescue:
                self._rescue.candidates.note(readings)
            servable = (each for each in readings if meter.prober.grid.holds(each.pair))
            best = strongest([serving, *servable])
            if best.level_db >= needed_db and best.pair != serving.pair:
                self._fruitless = 0
                return best
        return None

    def _look_back(self, serving: Pair, needed_db: float) -> list[Reading]:
        """Probe a failed pair that used to beat the link, less often the longer it is gone."""
        now_s = self._meter.clock.now_s()
        for earlier in self._failed_pairs:
            if earlier.pair != serving and earlier.was_db > needed_db and now_s >= earlier.due_s:
                wait_s = max(
                    LOOK_BACK_SHARE * (now_s - earlier.failed_s), self._timing.monitor_s / 2
                )
                earlier.due_s = now_s + min(wait_s, self._timing.max_backoff_s)
                return self._meter.probe([earlier.pair], "look_back")
        return []

    def _search(self, serving: Reading, needed_db: float) -> list[Reading]:
        """Probe a pair whose last reading beats the link, or else the search's next pairs."""
        if self._rescue is None:
            return []
        candidates = self._rescue.candidates
        candidates.note([serving])
        for known in candidates.strongest(1, serving.pair):
            if known.level_db >= needed_db:
                return self._meter.probe([known.pair], "search")
        if self._fruitless >= _PATIENCE or not (batch := candidates.next_batch()):
            return []
        self._fruitless += len(batch) * (serving.pair != self.failed)
        candidates.missed(readings := self._meter.probe(batch, "search"))
        return readings

"""Gets a link that is down onto any pair that can carry it."""

from collections import deque
from collections.abc import Iterator, Sequence

from testbed.core.experiment_config import Experiment
from testbed.core.readings import Pair, Purpose, Reading, strongest
from testbed.recovery.candidates import Candidates
from testbed.recovery.meter import Meter
from testbed.recovery.near_misses import NearMisses

LOOK_BACK_EVERY = 8  # probes
# While nothing works the old pair is read after this share of the time that it has been down.
LOOK_BACK_SHARE = 1 / 8
_SHORTEST_WAIT_S = 1e-3
_CONFIRMATIONS = 4
_WATCHED = 4


class Rescue:
    """Searches, and if need be waits, for a pair that carries the link.

    `old` is the latest reading of the pair that was serving, if one was.
    Under a relative threshold `usable_db` lies above `workable_db`, from which a pair carries data.
    """

    def __init__(
        self,
        meter: Meter,
        candidates: Candidates,
        old: Reading | None,
        usable_db: float,
        workable_db: float,
    ) -> None:
        self.candidates = candidates
        self.old = old
        self.usable_db = usable_db
        self.workable_db = workable_db
        self._meter = meter
        self._down_since_s = meter.clock.now_s()
        self._old_pair = old.pair if old else None
        self._since_look_back = 0
        self._has_workable_miss = False
        self._near_misses = NearMisses(workable_db)
        candidates.note([old] if old else [])

    def search(self) -> Reading | None:
        """Try the candidates until a pair carries the link. None if none does, or time is up."""
        meter = self._meter
        while batch := self.candidates.next_batch():
            is_sweep = len(batch) == meter.prober.grid.size
            if is_sweep:
                meter.announce_sweep(len(batch))
            readings: list[Reading] = []
            for part in self._parts(batch):
                # A batch is given up only for an old pair that is as good as before.
                if readings and (old := self._look_back()) and old.level_db >= self.usable_db:
                    return old
                readings += self._probe(part, "sweep" if is_sweep else "search")
                if meter.is_over:
                    return None
            self.candidates.missed(readings)
            if found := self._choose(readings[-len(part) :]):
                return found
        return None

    def wait(self, timing: Experiment) -> Reading | None:
        """While nothing works, watch the likeliest pairs, and survey after ever longer pauses."""
        meter, clock = self._meter, self._meter.clock
        meter.watch.stop()
        pause_s = min(timing.backoff_s, timing.max_backoff_s)
        while not meter.is_over:
            watched = self.candidates.strongest(_WATCHED, self._old_pair)
            turns = deque(each.pair for each in watched if each.is_heard)
            survey_s = min(clock.now_s() + pause_s, meter.end_s)
            while (now_s := clock.now_s()) < survey_s:
                wait_s = max(LOOK_BACK_SHARE * (now_s - self._down_since_s), _SHORTEST_WAIT_S)
                clock.wait_until(min(now_s + min(wait_s, timing.monitor_s), survey_s))
                if meter.is_over:
                    return None
                if found := self._watch(turns):
                    return found
            self.candidates.survey_again()
            if found := self.search():
                return found
            pause_s = min(2 * pause_s, timing.max_backoff_s)
        return None

    def _watch(self, turns: deque[Pair]) -> Reading | None:
        """Read the old pair and one other. With no old pair, a reading still keeps the BS on."""
        readings = [self._meter.read(self._old_pair or Pair(0, 0), "monitor")]
        self.old = readings[0] if self.old else None
        if turns and readings[0].level_db < self.workable_db:
            turns.rotate(-1)
            readings.append(self._meter.read(turns[-1], "search"))
        best = strongest(readings)
        return best if best.level_db >= self.workable_db else None

    def _choose(self, fresh: list[Reading]) -> Reading | None:
        """Choose after a batch: a pair that beats the old one, or else the old one if it works."""
        if found := self._other(fresh):
            return found
        again = self._near_misses.due()
        if again and (found := self._other(self._probe([again], "search"))):
            return found
        if (old := self._look_back()) is None:
            return None
        return self._other(fresh) or (old if old.level_db >= self.workable_db else None)

    def _other(self, fresh: list[Reading]) -> Reading | None:
        """Find another pair that works. One whose reading is not `fresh` is read again first."""
        old_db = self.old.level_db if self.old else self.workable_db
        needed_db = min(self.usable_db, max(self.workable_db, old_db))
        for _ in range(_CONFIRMATIONS if self._has_workable_miss else 0):
            best = next(iter(self.candidates.strongest(1, self._old_pair)), None)
            if best is None or best.level_db < needed_db:
                self._has_workable_miss = bool(best and best.level_db >= self.workable_db)
                return None
            if not any(each.pair == best.pair for each in fresh):
                self._probe([best.pair], "search")
                best = self.candidates.latest[best.pair]
            if best.level_db >= needed_db:
                return best
        return None

    def _look_back(self) -> Reading | None:
        """Read the old pair again, if it is time to."""
        if self.old is None or self._since_look_back < LOOK_BACK_EVERY:
            return None
        self.old, self._since_look_back = self._meter.read(self.old.pair, "look_back"), 0
        return self.old

    def _probe(self, pairs: Sequence[Pair], purpose: Purpose) -> list[Reading]:
        readings = self._meter.probe(pairs, purpose)
        self._since_look_back += len(pairs)
        carried = [self._meter.combined(each) for each in readings]
        self.candidates.note(carried)
        best = strongest(carried)
        self._has_workable_miss |= best.level_db >= self.workable_db
        if best.pair != self._old_pair and self._meter.prober.grid.holds(best.pair):
            self._near_misses.note(best, len(pairs))
        return readings

    def _parts(self, batch: Sequence[Pair]) -> Iterator[Sequence[Pair]]:
        """Split a batch where the old pair is read again. A timed list stays whole."""
        size = max(LOOK_BACK_EVERY, self._meter.prober.longest_list)
        return (batch[first : first + size] for first in range(0, len(batch), size))

"""The network holds a link through a walk, and the true channel says what it should have done."""

import math
from collections.abc import Generator, Iterator
from dataclasses import dataclass, field
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from testbed.core.experiment_config import TriggerConfig
from testbed.core.interfaces import Real
from testbed.core.readings import Pair, Reading
from testbed.predictor.memory import RECENT, View
from testbed.predictor.policy import GAIN_SCALE, MOST_A_STEP, least_score, rate, worth
from testbed.predictor.scorer import Kernels, Scorer
from testbed.predictor.tracker import LinkTracker
from testbed.pretraining.lessons import Lesson, lesson_of
from testbed.recovery.background import most_saved
from testbed.recovery.rescue import LOOK_BACK_EVERY
from testbed.recovery.trigger import Trigger
from testbed.sim.estimates import Estimator

_LONGEST_SEARCH = 48  # probes; then it is told the answer
_SEARCH_WEIGHT = 2.5
_MOST_WEIGHT = 8.0
_CALM_KEPT = 0.07  # the share of uneventful decisions that become lessons

Play = Generator[View, tuple[Real, Real], None]


@dataclass
class WalkTally:
    """How some walks went. `rate` and `ceiling` are sums over their steps."""

    steps: int = 0
    rate: float = 0
    ceiling: float = 0
    background_probes: int = 0
    searches: list[int] = field(default_factory=list)

    def add(self, other: "WalkTally") -> None:
        """Count some more walks."""
        for name, value in vars(other).items():
            setattr(self, name, getattr(self, name) + value)

    def __str__(self) -> str:
        return (
            f"{self.rate / (self.ceiling or 1):.1%} of the ceiling, "
            f"{1000 * len(self.searches) / (self.steps or 1):.1f} triggers in 1000 steps, "
            f"{np.mean(self.searches or [0]):.1f} probes a trigger, "
            f"{self.background_probes / (self.steps or 1):.2f} background probes a step"
        )


class Rules(NamedTuple):
    """The bench on which a walk is held. `thrift` raises the score that a probe must have."""

    trigger: TriggerConfig
    monitor_s: float
    probe_s: float
    budget_per_s: float
    has_sweep: bool
    thrift: float = 0


class Practice:
    """One walk, on which the network plays the scheme's part against a short form of the loop.

    It is a coroutine, so that many walks can share each pass through the network.
    `snr_db` is steps x pairs. Some of its decisions are added to `lessons`.
    """

    def __init__(
        self,
        snr_db: Real,
        rules: Rules,
        tracker: LinkTracker,
        rng: np.random.Generator,
        tally: WalkTally,
    ) -> None:
        self.lessons: list[Lesson] = []
        self._rules = rules
        self._tracker = tracker
        self._rng = rng
        self._tally = tally
        self._trigger = Trigger(rules.trigger)
        self._estimator = Estimator(0, int(rng.integers(2**32)), 0)
        self._levels_db = snr_db - np.float32(self._trigger.workable_db)
        self._floor_db = -rules.trigger.hysteresis_db
        self._readings: dict[Pair, Reading] = {}
        self._saved = 0.0

    def play(self) -> Play:
        """Yield a view for each decision, and be sent the network's scores and outlook."""
        rules, tracker, tally = self._rules, self._tracker, self._tally
        usable = np.flatnonzero(self._levels_db.max(axis=1) >= 0).tolist()
        for self._step, self._next in pairwise(usable):
            now_db, serving = self._levels_db[self._step], tracker.memory.serving
            self._readings = {}
            threshold_db = self._trigger.threshold_db - self._trigger.workable_db
            tracker.start_step(self._step * rules.monitor_s, threshold_db)
            if serving is None:
                self._open()
            else:
                tracker.look_up()
                if self._trigger.fails(self._read(serving)):
                    tally.searches.append((yield from self._search(serving)))
                else:
                    tally.rate += float(rate(now_db[tracker.index(serving)])) / 2
            yield from self._look_around()
            assert tracker.memory.serving
            carried = float(rate(now_db[tracker.index(tracker.memory.serving)]))
            tally.rate += carried * (
                0.5 - (len(tracker.order) - 1) * rules.probe_s / rules.monitor_s
            )
            tally.ceiling += float(rate(now_db.max()))
            tally.steps += 1

    def _open(self) -> None:
        now_db = self._levels_db[self._step]
        if self._rules.has_sweep:
            heard_db = now_db + self._rng.normal(0, 0.1 + 0.5 * (now_db < -5))
            self._tracker.memory.add_sweep(heard_db.reshape(self._tracker.place.relations.shape))
        else:
            for index in self._rng.integers(len(now_db), size=8).tolist():
                self._read(self._tracker.pair(index))
        self._serve(self._read(self._tracker.pair(int(now_db.argmax()))).pair)

    def _search(self, failed: Pair) -> Generator[View, tuple[Real, Real], int]:
        tracker = self._tracker
        old_db = tracker.memory.read_now[failed]
        needed_db = min(self._trigger.usable_db - self._trigger.workable_db, max(old_db, 0))
        for probes in range(1, _LONGEST_SEARCH):
            view = tracker.view(is_down=True)
            scores, _ = yield view
            pair, _ = tracker.best_unread(scores)
            if self._rng.random() < 10 / probes:
                self._learn(view, scores, self._search_gains(needed_db))
            self._read(pair)
            if tracker.memory.read_now[pair] >= needed_db:
                break
            if probes == LOOK_BACK_EVERY and old_db >= 0:
                pair = self._read(failed).pair
                break
        else:
            pair = self._read(self._tracker.pair(int(self._levels_db[self._step].argmax()))).pair
        self._serve(pair)
        return probes

    def _look_around(self) -> Play:
        rules, tracker = self._rules, self._tracker
        most = most_saved(rules.budget_per_s)
        self._saved = min(self._saved + rules.budget_per_s * rules.monitor_s, most)
        for probes in range(MOST_A_STEP + 1 if self._saved >= 1 else 0):
            view = tracker.view(is_down=False)
            scores, outlook = yield view
            pair, score = tracker.best_unread(scores)
            held, held_worth, risk = tracker.best_read(outlook)
            # What is kept depends on the inputs alone, so the scores stay true to the odds.
            if self._rng.random() < _CALM_KEPT + math.exp(min(score, 0)) / 2:
                self._learn(view, scores, self._background_gains(held, held_worth))
            least = least_score(rules.probe_s, rules.monitor_s, self._saved / most, risk)
            if score < least + rules.thrift or self._saved < 1 or probes == MOST_A_STEP:
                if probes and held != tracker.memory.serving:
                    self._serve(held)
                return
            self._read(pair)
            self._saved -= 1
            self._tally.background_probes += 1

    def _read(self, pair: Pair) -> Reading:
        workable_db = self._trigger.workable_db
        true_db = self._levels_db.item(self._step, self._tracker.index(pair)) + workable_db
        reading = self._estimator.read(pair, self._tracker.memory.time_s, true_db)
        self._tracker.add(pair, reading.level_db - workable_db)
        self._readings[pair] = reading
        return reading

    def _serve(self, pair: Pair) -> None:
        self._trigger.establish(self._readings[pair])
        self._tracker.serve(pair)

    def _fates(self, at: list[int]) -> tuple[Real, Real]:
        """Whether the pairs at these indices would fail at the next step, and how rates change."""
        tracker, trigger = self._tracker, self._trigger
        assert tracker.memory.serving
        pairs = np.array(at)
        now_db, next_db = self._levels_db[self._step, pairs], self._levels_db[self._next, pairs]
        drop_db = self._rules.trigger.drop_db or math.inf
        threshold_db = np.maximum(now_db - drop_db, self._floor_db)
        is_serving = pairs == tracker.index(tracker.memory.serving)
        threshold_db[is_serving] = trigger.threshold_db - trigger.workable_db
        return next_db < threshold_db, rate(next_db) - rate(now_db)

    def _search_gains(self, needed_db: float) -> Real:
        now_db = self._levels_db[self._step]
        gains = (now_db >= needed_db) * (now_db - needed_db + 4)
        return self._shared_out(gains, _SEARCH_WEIGHT)

    def _background_gains(self, held: Pair, held_worth: float) -> Real:
        """What each pair is worth beyond `held`, as the network values that.

        If `held` then did better than foreseen, so did the pairs on its path, and to a degree all
        others. No probe could have shown that, so it is taken off.
        """
        now_db = self._levels_db[self._step]
        at = [self._tracker.index(held), *np.flatnonzero(now_db >= 0).tolist()]
        worths = worth(now_db[at], *self._fates(at))
        gains = np.zeros_like(now_db)
        is_beside = self._tracker.place.relations.beside(held).take(at)
        luck = max(worths[0] - held_worth, 0) * np.where(is_beside, 1, 0.5)
        gains[at] = np.maximum(worths - held_worth - luck, 0)
        gains[[self._tracker.index(pair) for pair in self._tracker.order]] = 0
        return self._shared_out(gains**2, min(GAIN_SCALE * gains.max(), _MOST_WEIGHT))

    def _shared_out(self, gains: Real, total: float) -> Real:
        read = [self._tracker.index(pair) for pair in self._tracker.order]
        gains[read] = 0
        return gains * (total / (gains.sum() + 1e-9))

    def _learn(self, view: View, scores: Real, gains: Real) -> None:
        at = [self._tracker.index(pair) for pair in self._tracker.order[-RECENT:]]
        fates = np.zeros((RECENT, 3), np.float32)
        fates[-len(at) :] = np.stack([self._levels_db[self._step, at] > -1, *self._fates(at)], 1)
        scores, gains = (
            each.reshape(self._tracker.place.relations.shape) for each in (scores, gains)
        )
        self.lessons.append(lesson_of(view, scores, gains, fates, self._rng))


def play_together(plays: Iterator[Play], network: Scorer, kernels: Kernels) -> None:
    """Play walks to their ends, with one pass through the network for a decision of each."""
    going = [(play, view) for play in plays if (view := next(play, None))]
    while going:
        answers = zip(*network.decide([view for _, view in going], kernels), strict=True)
        asked, going = going, []
        for (play, _), answer in zip(asked, answers, strict=True):
            try:
                going.append((play, play.send(answer)))
            except StopIteration:
                continue

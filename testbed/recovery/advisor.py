"""Feeds the loop's readings to the shipped network, and gives back its answers."""

from collections.abc import Callable, Sequence

import numpy as np

from testbed.core.events import Learning
from testbed.core.interfaces import Real
from testbed.core.readings import SPOILT, Pair, Reading
from testbed.predictor.beam_relations import PairRelations
from testbed.predictor.memory import Memory
from testbed.predictor.place import Place
from testbed.predictor.shipped import load_scorer
from testbed.predictor.tracker import LinkTracker
from testbed.recovery.context import Context, report


class Advisor:
    """The shipped network on one bench. `ranking` gives the votes of the place's own network."""

    def __init__(self, context: Context, ranking: Callable[[], Real | None]) -> None:
        self._relations = PairRelations(*context.codebooks)
        self.place = Place(self._relations)
        self._network = load_scorer()
        self._kernels = self._network.kernels_for(self._relations)
        self._link = context.link
        self._monitor_s = context.experiment.monitor_s
        self._ranking = ranking
        self._is_relearning = False
        self.reset()

    def reset(self) -> None:
        """Start an episode. Only the record of the place is kept."""
        memory = Memory(self._relations, self._monitor_s, self._link.drop_db)
        self.tracker = LinkTracker(memory, self.place, self._ranking)
        self._answer: tuple[Real, Real] | None = None

    def open(self, readings: Sequence[Reading]) -> None:
        """Take in the readings that found the BS: a whole sweep, or those of first access."""
        self._start_step(readings[-1].time_s, self._link.threshold_db)
        sound = [each for each in readings if each.status not in SPOILT]
        if len(readings) < np.prod(self._relations.shape):
            self.add(sorted(sound, key=lambda reading: reading.level_db))
            return
        levels_db = np.full(self._relations.shape, -np.inf)
        for each in sound:
            levels_db[each.pair] = each.level_db
        self.tracker.memory.add_sweep(levels_db - self._link.workable_db)

    def monitor(self, reading: Reading, threshold_db: float) -> None:
        """Start a step with the serving pair's reading, which had to reach `threshold_db`."""
        self._start_step(reading.time_s, threshold_db)
        if reading.pair == self.tracker.memory.serving:
            self.tracker.look_up()
        self.serve(reading)

    def add(self, readings: Sequence[Reading]) -> None:
        """Take in readings of any pairs. Those that a fault spoilt say nothing of the paths."""
        for each in readings:
            if each.time_s > self.tracker.memory.time_s + self._monitor_s:  # a long search
                self._start_step(each.time_s, self._link.threshold_db)
            if each.status not in SPOILT:
                self.tracker.add(each.pair, each.level_db - self._link.workable_db)
                self._answer = None

    def serve(self, reading: Reading) -> None:
        """Note that the link is on a reading's pair, and take the reading in if it is new."""
        if self.tracker.order[-1:] != [reading.pair]:
            self.add([reading])
        if reading.pair in self.tracker.memory.read_now:
            self.move(reading.pair)

    def move(self, pair: Pair) -> None:
        """Note that the link is on `pair`, which has been read in this step."""
        has_changed = self.tracker.serve(pair)
        if has_changed != self._is_relearning and (has_changed or self.place.is_trusted):
            self._is_relearning = has_changed
            time_s = self.tracker.memory.time_s
            report(Learning(time_s=time_s, change="relearning" if has_changed else "trusted"))

    def ask(self, is_down: bool) -> tuple[Real, Real]:
        """Return each pair's score and each recent reading's outlook, as things stand."""
        if is_down or self._answer is None:
            (scores,), (outlook,) = self._network.decide(
                [self.tracker.view(is_down)], self._kernels
            )
            if is_down:
                return scores, outlook
            self._answer = scores, outlook
        return self._answer

    def first_choices(self, serving: Pair, due_s: float, levels_db: Sequence[float]) -> list[Pair]:
        """For each SNR that `serving` might fail with at `due_s`, give the pair to try first."""
        tracker, workable_db = self.tracker, self._link.workable_db
        tracker.look_up()
        views = []
        for level_db in levels_db:
            memory = tracker.memory.copy()
            memory.start_step(due_s, self._link.threshold_db - workable_db)
            memory.add(serving, level_db - workable_db)
            memory.serve(serving)
            views.append(memory.view(True, tracker.hints))
        scores, _ = self._network.decide(views, self._kernels)
        scores[:, tracker.index(serving)] = -np.inf
        return [tracker.pair(index) for index in scores.argmax(axis=1).tolist()]

    def _start_step(self, time_s: float, threshold_db: float) -> None:
        self.tracker.start_step(time_s, threshold_db - self._link.workable_db)
        self._answer = None

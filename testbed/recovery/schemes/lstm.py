"""`lstm`: the shipped network looks around, moves before a pair fails, and leads each search."""

import math
from bisect import bisect
from collections.abc import Mapping, Sequence
from typing import Any

from typing_extensions import override

from testbed.core.errors import bad_value
from testbed.core.interfaces import Real
from testbed.core.readings import Pair, Purpose, Reading
from testbed.core.seeds import draw_seed
from testbed.predictor.example_set import ExampleSet
from testbed.predictor.history import History
from testbed.predictor.network import Ranker
from testbed.predictor.policy import MOST_A_STEP, least_score
from testbed.predictor.swept_place import ranking, record_sweeps
from testbed.recovery.access import FirstAccess
from testbed.recovery.advisor import Advisor
from testbed.recovery.context import Model
from testbed.recovery.guided_search import guided_search
from testbed.recovery.scheme import Batches, Scheme
from testbed.recovery.schemes.networks import check_steps, restored, trained_ranker

# The first probe is chosen ahead for failures by this much, so that it need not wait.
_SHORTFALLS_DB = (1.0, 6.0, math.inf)
_SHORTFALL_EDGES_DB = (3.0, 11.0)
# It probes more readily than in its practice, which gave less outage in further random worlds.
_CAUTION, _EAGERNESS = 3.5, 0.25


class Lstm(Scheme):
    """Holds the link on any array and in any place, and learns the place as it goes.

    Its model is its record of the place. Mode I adds to that record, and trains a network of the
    place's own, for as long as the option `steps` says.
    """

    defaults = {"steps": None}
    needs_sweep = False
    is_pretrained = True
    improves_itself = True

    def __init__(self) -> None:
        check_steps("lstm", self.context)
        self._ranker: Ranker | None = None
        self._advisor = Advisor(self.context, self._ranking)
        FirstAccess(self.context.codebooks, self.context.rng)  # the first is slow to make
        self.reset()

    @override
    def train(self, examples: ExampleSet) -> Mapping[str, Any]:
        record_sweeps(self._advisor.place, examples.records)
        self._ranker = trained_ranker(self.context, examples, draw_seed(self.context.rng))
        return self.updated_model()

    @override
    def load(self, model: Model) -> None:
        of_place = {name for name in model if name.startswith("place.")}
        if not of_place or len(of_place) < len(model):
            self._ranker = restored(lambda: Ranker(self.context.grid), model)
        try:
            if of_place:
                self._advisor.place.restore(model)
        except (KeyError, ValueError):
            remedy = "give another model, or none"
            raise bad_value("the model", "its record of the place", "damaged", remedy) from None

    @override
    def updated_model(self) -> Mapping[str, Any]:
        return self._advisor.place.arrays() | (self._ranker.state_dict() if self._ranker else {})

    @override
    def reset(self) -> None:
        self._advisor.reset()
        self._history = History()
        self._serving: Reading | None = None
        self._first_choices: tuple[Pair, list[Pair]] | None = None
        # Readings are taken in only when an answer is needed, so as not to delay a first probe.
        self._monitored: tuple[Reading, float] | None = None
        self._arriving: Sequence[Reading] = ()
        self._taken = 0

    @override
    def observe(self, readings: Sequence[Reading], purpose: Purpose) -> None:
        self._catch_up()
        if purpose == "monitor":
            self._serving = readings[0]
            self._monitored = readings[0], self.context.link.threshold_db
        elif purpose == "search":
            self._advisor.serve(readings[0])
        else:
            self._advisor.open(readings)

    @override
    def look_around(self, serving: Reading, readings: Sequence[Reading]) -> Batches:
        link, advisor = self.context.link, self._advisor
        monitor_s = self.context.experiment.monitor_s
        self._catch_up(readings)
        advisor.serve(serving)
        while len(readings) < MOST_A_STEP:
            scores, outlook = advisor.ask(is_down=False)
            pair, score = advisor.tracker.best_unread(scores)
            risk = advisor.tracker.best_read(outlook).risk
            saved_share = link.saved_probes / link.most_saved
            least = least_score(link.probe_s, monitor_s, saved_share, _CAUTION * risk)
            if score < least - _EAGERNESS:
                return
            yield [pair]
            self._catch_up()
            if advisor.tracker.order[-1:] != [pair]:  # its reading was spoilt
                return

    @override
    def prefer(self, readings: Sequence[Reading]) -> Pair:
        self._catch_up()
        tracker = self._advisor.tracker
        pairs = {each.pair for each in readings if each.status == "detected"}
        if tracker.memory.serving not in tracker.order or not pairs >= {readings[0].pair}:
            return readings[0].pair
        pair = tracker.best_read(self._advisor.ask(is_down=False)[1], among=pairs).pair
        self._advisor.move(pair)
        return pair

    @override
    def anticipate(self, serving: Pair, usable_db: float, due_s: float) -> None:
        self._catch_up()
        if self.context.is_live:  # a replay is in no hurry, and goes by the exact level
            levels_db = [self.context.link.threshold_db - each for each in _SHORTFALLS_DB]
            self._first_choices = serving, self._advisor.first_choices(serving, due_s, levels_db)

    @override
    def search(self, failed: Pair, usable_db: float, misses: Sequence[Reading]) -> Batches:
        tried = [failed]
        if self._first_choices and self._first_choices[0] == failed and self._monitored:
            reading, threshold_db = self._monitored
            at = bisect(_SHORTFALL_EDGES_DB, threshold_db - reading.level_db)
            if (first := self._first_choices[1][at]) != failed:
                self._arriving, self._taken = misses, 0
                yield [first]
                tried.append(first)
        else:
            self._catch_up(misses)
        yield from guided_search(self.context, self._search_scores, tried, misses)

    def _search_scores(self) -> Real:
        self._catch_up()
        return self._advisor.ask(is_down=True)[0]

    def _catch_up(self, arriving: Sequence[Reading] | None = None) -> None:
        """Take in the readings that have come. Those from now on will be added to `arriving`."""
        if self._monitored:
            reading, threshold_db = self._monitored
            self._monitored = None
            self._advisor.monitor(reading, threshold_db)
            if self._ranker:
                self._history.add(reading)
        if self._taken < len(self._arriving):
            self._advisor.add(self._arriving[self._taken :])
            self._taken = len(self._arriving)
        if arriving is not None:
            self._arriving, self._taken = arriving, 0

    def _ranking(self) -> Real | None:
        if self._ranker is None or self._serving is None:
            return None
        return ranking(self._ranker, self._history, self._serving, self.context.link.workable_db)

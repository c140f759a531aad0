"""Keeps an episode's memory and the place's record in step, for training and the live scheme."""

from collections.abc import Callable, Container
from typing import NamedTuple

import numpy as np

from testbed.core.interfaces import Real
from testbed.core.readings import Pair
from testbed.predictor.known_paths import KnownPath
from testbed.predictor.memory import RECENT, Memory, View
from testbed.predictor.place import Place
from testbed.predictor.policy import worth

_REFRESH_S = 2.0  # how long hints are kept while the paths stay on their beams


class Choice(NamedTuple):
    """A pair to serve on, its worth, and the chance that it fails at the next reading."""

    pair: Pair
    worth: float
    risk: float


class LinkTracker:
    """One episode in a place. `ranking` gives further votes for the serving pair, or None."""

    def __init__(
        self, memory: Memory, place: Place, ranking: Callable[[], Real | None] = lambda: None
    ) -> None:
        self.memory = memory
        self.place = place
        self.hints = place.hints([])
        self.order: list[Pair] = []
        """The pairs that were read in this step, in order."""
        self._ranking = ranking
        self._anchored: tuple[object, ...] = ()
        self._ms_beams = place.relations.shape[1]
        self._before: list[KnownPath] = []

    def start_step(self, time_s: float, threshold_db: float) -> None:
        """Record the step that has ended, and move on to the next."""
        self.place.watch(self.memory.known, self.memory.time_s)
        self.memory.start_step(time_s, threshold_db)
        self.order = []
        self._before = [each for each in self.memory.known.paths if not each.is_swept]

    def add(self, pair: Pair, level_db: float) -> None:
        """Take in a reading."""
        self.memory.add(pair, level_db)
        self.order.append(pair)

    def serve(self, pair: Pair) -> bool:
        """Note that the link is on `pair`. Return whether that shows the place to have changed."""
        if pair == self.memory.serving:
            return False
        self.memory.serve(pair)
        is_new = not any(each is self.memory.known.serving for each in self._before)
        return is_new and self.place.judge(self.hints, self.index(pair))

    def look_up(self) -> None:
        """Fetch the place's hints for the paths that are known now."""
        memory = self.memory
        anchors = self.place.anchors(memory.known, memory.time_s)
        anchored = (memory.time_s // _REFRESH_S, *((path.bs, path.ms_now) for path in anchors))
        if anchored != self._anchored:
            self._anchored = anchored
            self.hints = self.place.hints(anchors, self._ranking())

    def view(self, is_down: bool) -> View:
        """Return the network's inputs as they stand."""
        return self.memory.view(is_down, self.hints)

    def index(self, pair: Pair) -> int:
        """Return a pair's place among the scores."""
        return pair.bs * self._ms_beams + pair.ms

    def pair(self, index: int) -> Pair:
        """Return the pair at a place among the scores."""
        return Pair(*divmod(index, self._ms_beams))

    def best_unread(self, scores: Real) -> tuple[Pair, float]:
        """Return the best pair that has not been read in this step, and its score."""
        scores[[self.index(pair) for pair in self.order]] = -np.inf
        best = int(scores.argmax())
        return self.pair(best), scores.item(best)

    def best_read(self, outlook: Real, among: Container[Pair] | None = None) -> Choice:
        """Choose the pair to serve on among this step's latest readings."""
        pairs, memory = self.order[-RECENT:], self.memory
        levels_db = np.array([memory.read_now[pair] for pair in pairs])
        outlook = outlook[-len(pairs) :]
        risks = (1 + np.tanh(outlook[:, 0] / 2)) / 2
        worths = worth(levels_db, risks, outlook[:, 1])
        can_serve = [
            pair == memory.serving or (level_db >= 0 and (among is None or pair in among))
            for pair, level_db in zip(pairs, levels_db.tolist(), strict=True)
        ]
        best = int(np.where(can_serve, worths, -np.inf).argmax())
        return Choice(pairs[best], worths.item(best), risks.item(best))

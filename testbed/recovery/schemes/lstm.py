"""`lstm`: a network ranks the pairs, and ranks them again after each miss."""

from bisect import bisect
from collections.abc import Sequence
from itertools import count, pairwise
from typing import NamedTuple, Protocol

import numpy as np
import torch

from testbed.core.interfaces import Real
from testbed.core.readings import SPOILT, Pair, Purpose, Reading, strongest
from testbed.phy.layout import Layout
from testbed.predictor.history import FLOOR_DB
from testbed.predictor.network import HORIZON, Ranker, State
from testbed.predictor.online_update import example_of
from testbed.recovery.learner import Learner
from testbed.recovery.schemes.base import Proposals
from testbed.recovery.schemes.metaheuristic import Metaheuristic
from testbed.recovery.schemes.with_history import WithHistory

# The first candidate is worked out ahead for each of these levels of the failing reading.
_FORESEEN_DB = (FLOOR_DB, -11.5, -8.5, -6.0, -4.0, -2.5, -1.5, -0.5)
_BETWEEN_FORESEEN_DB = [(low + high) / 2 for low, high in pairwise(_FORESEEN_DB)]
_SINGLE_PROBES, _ABREAST = 3, 8


class Live(Protocol):
    @property
    def has_lists(self) -> bool:
        """Whether several MS beams on one BS beam cost little more than one."""


class _Foreseen(NamedTuple):
    serving: Pair
    usable_db: float
    states: State
    firsts: list[Pair]


class Lstm(WithHistory):
    """Probes the best-ranked pair, and ranks again after each miss.

    Direct search takes turns where the model is in doubt: in a long search, and while it relearns.
    A replay, which has no `live` bench, is in no hurry.
    """

    def __init__(
        self, layout: Layout, learner: Learner, seed: int, live: Live | None = None
    ) -> None:
        super().__init__(layout)
        self.learner, self._live, self._pairs = learner, live, layout.pairs
        self._direct = Metaheuristic(layout, np.random.default_rng(seed))
        self._foreseen: _Foreseen | None = None
        self._turn = 0

    def observe(self, readings: Sequence[Reading], purpose: Purpose) -> None:
        super().observe(readings, purpose)
        if purpose == "search":
            history, failed, usable_db, misses = self._searched
            if history.is_spoilt or any(each.status in SPOILT for each in (*misses, *readings)):
                return
            context = history.context(failed, usable_db)
            # Under a relative threshold, the pair that carries the link may fall short of usable.
            needed_db = min(usable_db, readings[0].level_db)
            search = example_of(context, [*misses, *readings], needed_db, self._grid)
            won = self._turn < HORIZON and self._is_models_turn(self._turn)
            self.learner.note(search, won, self._time_s)

    def upkeep(self) -> Sequence[Pair]:
        self.learner.work(self._time_s)
        return ()

    def anticipate(self, serving: Pair, usable_db: float, due_s: float) -> None:
        if self._live:
            failing = Reading(serving, due_s, "detected", usable_db)
            context = self._history.after(failing).context(serving, usable_db)
            contexts = np.repeat(context[None], len(_FORESEEN_DB), axis=0)
            contexts[:, -1, 2] = _FORESEEN_DB
            self._foreseen = self._foresee(serving, usable_db, contexts)

    def search(self, failed: Pair, usable_db: float, misses: Sequence[Reading]) -> Proposals:
        # A copy, because the search may go on behind further readings.
        self._searched = self._history.copy(), failed, usable_db, misses
        self._turn, foreseen = 0, self._foreseen
        if foreseen and foreseen[:2] == (failed, usable_db):
            row = bisect(_BETWEEN_FORESEEN_DB, self._level_db - usable_db)
        else:
            context = self._history.context(failed, usable_db)
            foreseen, row = self._foresee(failed, usable_db, context[None]), 0
        batch = [foreseen.firsts[row]]
        if len(self._pairs) > 1:
            yield batch
        network, direct = self.learner.network, self._direct.visits(failed, misses)
        state = State(*(part[row, None] for part in foreseen.states))
        for self._turn in count(1):
            if len(misses) >= len(self._pairs) - 1:
                return
            with torch.inference_mode():
                state = self._after(network, state, misses[-len(batch) :], usable_db)
                scores = network.scores(state)[0].numpy()
            is_ours = self._is_models_turn(self._turn)
            batch = [self._pairs[scores.argmax()] if is_ours else next(direct)]
            if self._turn >= _SINGLE_PROBES and self._live and self._live.has_lists:
                batch += self._abreast(batch[0], scores)
            yield batch

    def _foresee(self, serving: Pair, usable_db: float, contexts: Real) -> _Foreseen:
        with torch.inference_mode():
            states = self.learner.network.begin(torch.from_numpy(contexts))
            best = self.learner.network.scores(states).numpy().argmax(axis=1).tolist()
        return _Foreseen(serving, usable_db, states, [self._pairs[index] for index in best])

    def _abreast(self, pair: Pair, scores: Real) -> list[Pair]:
        """The best untried pairs that can share a timed list with `pair`."""
        row = scores.reshape(self._grid)[pair.bs]
        beams = [ms for ms in (-row).argsort().tolist() if ms != pair.ms and row[ms] > -np.inf]
        return [Pair(pair.bs, ms) for ms in beams[: _ABREAST - 1]]

    def _after(
        self, network: Ranker, state: State, missed: Sequence[Reading], usable_db: float
    ) -> State:
        """The network was trained on a few single misses, so it hears only a list's strongest."""
        indices = [each.pair.bs * self._grid.ms_beams + each.pair.ms for each in missed]
        heard = strongest(missed)
        level_db = torch.tensor([max(heard.level_db - usable_db, FLOOR_DB)])
        state = network.miss(state, torch.tensor([indices[missed.index(heard)]]), level_db)
        state.evidence.numpy()[0, indices] = -np.inf
        return state

    def _is_models_turn(self, tried: int) -> bool:
        return tried % 3 == 0 if self.learner.relearning else tried < HORIZON or tried % 2 == 1

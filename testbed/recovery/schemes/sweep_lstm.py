"""`sweep-lstm`: a network that was trained on one place's sweeps ranks the pairs."""

from bisect import bisect
from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import count, pairwise
from typing import Any, NamedTuple

import numpy as np
import torch
from typing_extensions import override

from testbed.core.interfaces import Real
from testbed.core.readings import SPOILT, Pair, Purpose, Reading, strongest
from testbed.core.seeds import draw_seed
from testbed.predictor.example_set import ExampleSet
from testbed.predictor.history import FLOOR_DB
from testbed.predictor.network import HORIZON, Ranker, State
from testbed.predictor.online_update import example_of
from testbed.recovery.context import Model
from testbed.recovery.learner import Learner
from testbed.recovery.scheme import Batches
from testbed.recovery.schemes.metaheuristic import Metaheuristic
from testbed.recovery.schemes.networks import check_steps, restored, trained_ranker
from testbed.recovery.schemes.with_history import WithHistory

# Its first choice is precomputed for eight possible SNRs, so the first probe needs no inference.
_PRECOMPUTED_LEVELS_DB = (FLOOR_DB, -11.5, -8.5, -6.0, -4.0, -2.5, -1.5, -0.5)
_LEVEL_EDGES_DB = [(low + high) / 2 for low, high in pairwise(_PRECOMPUTED_LEVELS_DB)]
_SINGLE_PROBES = 3  # before it uses timed lists
_LIST_LENGTH = 8


class _Precomputed(NamedTuple):
    serving: Pair
    usable_db: float
    states: State
    firsts: list[Pair]


class SweepLstm(WithHistory):
    """Probes the best-ranked pair, and ranks again after each miss.

    Direct search takes turns with the model in a long search, and while the model is relearning.
    The option `steps` sets the length of training.
    """

    defaults = {"steps": None}
    needs_sweep = False

    def __init__(self) -> None:
        super().__init__()
        self._seed = draw_seed(self.context.rng)
        self._pairs = self.context.layout.pairs
        own_rng = np.random.default_rng(self._seed)
        self._direct = Metaheuristic.create(replace(self.context, rng=own_rng))
        self._precomputed: _Precomputed | None = None
        self._turn = 0
        check_steps("sweep-lstm", self.context)

    @override
    def train(self, examples: ExampleSet) -> Mapping[str, Any]:
        return trained_ranker(self.context, examples, self._seed).state_dict()

    @override
    def load(self, model: Model) -> None:
        context = self.context
        network = restored(lambda: Ranker(context.grid), model)
        self.learner = Learner(network, context.examples.records, self._seed, context.spare_s)

    @override
    def updated_model(self) -> Mapping[str, Any] | None:
        return self.learner.network.state_dict() if self.learner.updates else None

    @override
    def observe(self, readings: Sequence[Reading], purpose: Purpose) -> None:
        super().observe(readings, purpose)
        if purpose == "search":
            history, failed, usable_db, misses = self._searched
            if history.is_spoilt or any(each.status in SPOILT for each in (*misses, *readings)):
                return
            context = history.context(failed, usable_db)
            # Under a relative threshold, the pair that carries the link may fall short of usable.
            needed_db = min(usable_db, readings[0].level_db)
            search = example_of(context, [*misses, *readings], needed_db, self.context.grid)
            won = self._turn < HORIZON and self._is_models_turn(self._turn)
            self.learner.note(search, won, self._time_s)

    @override
    def upkeep(self) -> Sequence[Pair]:
        self.learner.work(self._time_s)
        return ()

    @override
    def anticipate(self, serving: Pair, usable_db: float, due_s: float) -> None:
        if self.context.is_live:  # a replay is in no hurry, and ranks on the exact level
            failing = Reading(serving, due_s, "detected", usable_db)
            context = self._history.after(failing).context(serving, usable_db)
            contexts = np.repeat(context[None], len(_PRECOMPUTED_LEVELS_DB), axis=0)
            contexts[:, -1, 2] = _PRECOMPUTED_LEVELS_DB
            self._precomputed = self._precompute(serving, usable_db, contexts)

    @override
    def search(self, failed: Pair, usable_db: float, misses: Sequence[Reading]) -> Batches:
        # A copy, because the search may go on behind further readings.
        self._searched = self._history.copy(), failed, usable_db, misses
        self._turn = 0
        precomputed = self._precomputed
        if precomputed and precomputed[:2] == (failed, usable_db):
            row = bisect(_LEVEL_EDGES_DB, self._level_db - usable_db)
        else:
            context = self._history.context(failed, usable_db)
            precomputed, row = self._precompute(failed, usable_db, context[None]), 0
        batch = [precomputed.firsts[row]]
        if len(self._pairs) > 1:
            yield batch
        network = self.learner.network
        direct = self._direct.visits(failed, misses)
        state = State(*(part[row, None] for part in precomputed.states))
        for self._turn in count(1):
            if len(misses) >= len(self._pairs) - 1:
                return
            with torch.inference_mode():
                state = self._after(network, state, misses[-len(batch) :], usable_db)
                scores = network.scores(state)[0].numpy()
            is_ours = self._is_models_turn(self._turn)
            batch = [self._pairs[scores.argmax()] if is_ours else next(direct)]
            if self._turn >= _SINGLE_PROBES and self.context.has_lists:
                batch += self._rest_of_list(batch[0], scores)
            yield batch

    def _precompute(self, serving: Pair, usable_db: float, contexts: Real) -> _Precomputed:
        with torch.inference_mode():
            states = self.learner.network.begin(torch.from_numpy(contexts))
            best = self.learner.network.scores(states).numpy().argmax(axis=1).tolist()
        return _Precomputed(serving, usable_db, states, [self._pairs[index] for index in best])

    def _rest_of_list(self, pair: Pair, scores: Real) -> list[Pair]:
        """The best untried pairs that can share a timed list with `pair`."""
        row = scores.reshape(self.context.grid)[pair.bs]
        beams = [ms for ms in (-row).argsort().tolist() if ms != pair.ms and row[ms] > -np.inf]
        return [Pair(pair.bs, ms) for ms in beams[: _LIST_LENGTH - 1]]

    def _after(
        self, network: Ranker, state: State, missed: Sequence[Reading], usable_db: float
    ) -> State:
        """The network was trained on a few single misses, so it hears only a list's strongest."""
        indices = [each.pair.bs * self.context.grid.ms_beams + each.pair.ms for each in missed]
        heard = strongest(missed)
        level_db = torch.tensor([max(heard.level_db - usable_db, FLOOR_DB)])
        state = network.miss(state, torch.tensor([indices[missed.index(heard)]]), level_db)
        state.evidence.numpy()[0, indices] = -np.inf
        return state

    def _is_models_turn(self, tried: int) -> bool:
        return tried % 3 == 0 if self.learner.relearning else tried < HORIZON or tried % 2 == 1

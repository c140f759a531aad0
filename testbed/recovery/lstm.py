"""The schemes that ask a network."""

from collections.abc import Sequence

import numpy as np
import torch

from testbed.core.readings import Grid, Pair, Purpose, Reading
from testbed.predictor.history import FLOOR_DB, History
from testbed.predictor.network import HORIZON
from testbed.predictor.paper_network import PaperNetwork, window_of
from testbed.predictor.updating import example_of
from testbed.recovery.guided import Metaheuristic
from testbed.recovery.learner import Learner
from testbed.recovery.schemes import Proposals, Search


class _WithHistory(Search):
    def __init__(self, grid: Grid) -> None:
        super().__init__(grid)
        self.reset()

    def reset(self) -> None:
        self._history, self._time_s = History(), 0.0

    def observe(self, readings: Sequence[Reading], purpose: Purpose) -> None:
        self._time_s = readings[-1].time_s
        if purpose == "monitor" and readings[0].status != "clipped":
            self._history.add(readings[0])


class Lstm(_WithHistory):
    """Probes the best-ranked pair, and ranks again after each miss.

    Direct search takes turns where the model is in doubt: in a long search, and while it relearns.
    """

    def __init__(self, learner: Learner, seed: int) -> None:
        super().__init__(learner.network.grid)
        self.learner, self._pairs = learner, self._grid.pairs()
        self._direct = Metaheuristic(self._grid, np.random.default_rng(seed))

    def observe(self, readings: Sequence[Reading], purpose: Purpose) -> None:
        super().observe(readings, purpose)
        if purpose == "search":
            context, usable_db, misses = self._searched
            search = example_of(context, [*misses, *readings], usable_db, self._grid)
            won = len(misses) < HORIZON and self._is_models_turn(len(misses))
            self.learner.note(search, won, self._time_s)

    def upkeep(self) -> Sequence[Pair]:
        self.learner.work(self._time_s)
        return ()

    def search(self, failed: Pair, usable_db: float, misses: Sequence[Reading]) -> Proposals:
        network, direct = self.learner.network, self._direct.visits(failed, misses)
        context = self._history.context(failed, usable_db)
        self._searched = context, usable_db, misses
        state = network.begin(torch.from_numpy(context)[None])
        for tried in range(len(self._pairs) - 1):
            if self._is_models_turn(tried):
                pair = self._pairs[int(network.scores(state).argmax())]
            else:
                pair = next(direct)
            yield [pair]
            level_db = max(misses[-1].level_db - usable_db, FLOOR_DB)
            index = pair.bs * self._grid.ms_beams + pair.ms
            state = network.miss(state, torch.tensor([index]), torch.tensor([level_db]))

    def _is_models_turn(self, tried: int) -> bool:
        return tried % 3 == 0 if self.learner.relearning else tried < HORIZON or tried % 2 == 1


class PaperLstm(_WithHistory):
    """Probes the pair that the paper's network names. The paper stops there; this goes outward."""

    def __init__(self, network: PaperNetwork) -> None:
        super().__init__(Grid(*network.beams))
        self._network = network

    def search(self, failed: Pair, usable_db: float, misses: Sequence[Reading]) -> Proposals:
        (named,) = self._network.predict(window_of(self._history.serving or [failed])[None])
        return self.singly(failed, self.around(Pair(*named.tolist())))

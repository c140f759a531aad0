"""The schemes that ask a network."""

from collections.abc import Iterator, Sequence

import torch

from testbed.core.readings import Pair, Purpose, Reading
from testbed.predictor.history import FLOOR_DB, History
from testbed.predictor.network import HORIZON, Ranker
from testbed.predictor.paper_network import PaperNetwork
from testbed.recovery.schemes import Search


class Lstm(Search):
    """Probes the best-ranked pair, and ranks again after each miss."""

    def __init__(self, network: Ranker) -> None:
        super().__init__(network.grid)
        self._network = network.eval().requires_grad_(False)
        self._pairs = network.grid.pairs()
        self._history = History()

    def reset(self) -> None:
        self._history = History()

    def observe(self, readings: Sequence[Reading], purpose: Purpose) -> None:
        if purpose == "monitor" and readings[0].status != "clipped":
            self._history.add(readings[0])

    def search(
        self, failed: Pair, usable_db: float, misses: Sequence[Reading]
    ) -> Iterator[Sequence[Pair]]:
        network, untried = self._network, len(self._pairs) - 1
        state = network.begin(torch.from_numpy(self._history.context(failed, usable_db))[None])
        for _ in range(min(HORIZON, untried)):
            best = network.scores(state).argmax(dim=1)
            yield [self._pairs[int(best)]]
            level_db = max(misses[-1].level_db - usable_db, FLOOR_DB)
            state = network.miss(state, best, torch.tensor([level_db]))
        ranking = network.scores(state)[0].argsort(descending=True, stable=True)
        for index in ranking[: max(untried - HORIZON, 0)].tolist():
            yield [self._pairs[index]]


class PaperLstm(Search):
    """Probes the pair that the paper's network names. The paper stops there; this goes outward."""

    def __init__(self, network: PaperNetwork) -> None:
        super().__init__(network.grid)
        self._network, self._history = network, History()

    def reset(self) -> None:
        self._history = History()

    def observe(self, readings: Sequence[Reading], purpose: Purpose) -> None:
        if purpose == "monitor":
            self._history.add(readings[0])

    def search(
        self, failed: Pair, usable_db: float, misses: Sequence[Reading]
    ) -> Iterator[Sequence[Pair]]:
        return self.singly(failed, self.around(self._network.predict(self._history.serving)))

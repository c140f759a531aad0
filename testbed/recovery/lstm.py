"""The `lstm` scheme: probe the network's best pair, and let it rank again after each miss."""

from collections.abc import Iterator, Sequence

import torch

from testbed.core.readings import Pair, Reading
from testbed.predictor.history import FLOOR_DB, History
from testbed.predictor.network import HORIZON, Ranker


class Lstm:
    def __init__(self, network: Ranker) -> None:
        self._network = network.eval().requires_grad_(False)
        self._pairs = network.grid.pairs()
        self._history = History()

    def reset(self) -> None:
        self._history = History()

    def observe(self, reading: Reading) -> None:
        if reading.status != "clipped":
            self._history.add(reading)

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

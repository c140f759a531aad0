"""The half of pretraining that practises: it takes the network from world to world."""

from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from testbed.predictor.scorer import Scorer
from testbed.pretraining.benches import RandomBench
from testbed.pretraining.lessons import Visit
from testbed.pretraining.practice import WalkTally

_BENCHES = 12  # that are being visited at any time
_RETIRES = 0.24  # the chance of that after each visit
_MOVES = 0.05


class Traveller:
    """Visits each world a few times, so that the record of it grows from nothing."""

    def __init__(self, seed: int) -> None:
        self._network = Scorer()
        self._rng = np.random.default_rng([seed, 1])
        self._benches: list[RandomBench | None] = [None] * _BENCHES

    def visit(self, weights: dict[str, NDArray[Any]]) -> tuple[Visit, WalkTally]:
        """Let a network with these weights hold the link in one world."""
        rng, tally = self._rng, WalkTally()
        self._network.load_state_dict({name: torch.tensor(each) for name, each in weights.items()})
        at = rng.integers(_BENCHES)
        bench = self._benches[at] or RandomBench(rng)
        visit = bench.visit(self._network, tally)
        self._benches[at] = None if rng.random() < _RETIRES else bench
        if rng.random() < _MOVES:
            bench.move()
        return visit, tally

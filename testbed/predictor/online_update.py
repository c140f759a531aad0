"""Learning from Mode II's own searches, in slices that fit between two readings."""

from collections.abc import Generator, Sequence
from copy import deepcopy

import numpy as np
import torch
from torch import Tensor

from testbed.core.interfaces import Real
from testbed.core.readings import Grid, Reading
from testbed.predictor.examples import Example
from testbed.predictor.history import FLOOR_DB
from testbed.predictor.network import HORIZON, Ranker
from testbed.predictor.optimiser import descent, seeded
from testbed.predictor.training import training_loss

_STEPS, _BATCH, _RATE = 150, 24, 2e-3
_HELD_OUT = 4  # one search in this many


def example_of(context: Real, readings: Sequence[Reading], usable_db: float, grid: Grid) -> Example:
    """A search knows only the pairs it probed. The others count as unusable."""
    levels_db = np.full(grid, FLOOR_DB, np.float16)
    for reading in readings:
        levels_db[reading.pair] = max(reading.level_db - usable_db, FLOOR_DB)
    return Example(context, levels_db)


def update(
    current: Ranker, stored: Sequence[Example], searches: Sequence[Example], seed: int
) -> Generator[None, None, Ranker | None]:
    """Ends with a model that is better on the latest searches, which it never saw, or with None."""
    split = len(searches) - len(searches) // _HELD_OUT
    learned, held_out, candidate = searches[:split], searches[split:], deepcopy(current)
    rng = np.random.default_rng(seed)

    def loss() -> Tensor:
        pools = [stored if stored and at % 2 else learned for at in range(_BATCH)]
        return training_loss(candidate, [pool[int(rng.integers(len(pool)))] for pool in pools])

    for _ in descent(candidate, loss, _STEPS, seed, _RATE):
        yield
    gains = []
    for example in held_out:
        gains.append(np.log(_probes(current, example) / _probes(candidate, example)))
        yield
    return candidate if np.mean(gains) > np.std(gains) / np.sqrt(len(gains)) else None


def _probes(network: Ranker, example: Example) -> int:
    """Until it names the pair that the search found. This favours the model that searched."""
    levels_db = torch.from_numpy(example.levels_db.ravel()).float()
    with seeded(0):
        state = network.begin(torch.from_numpy(example.context)[None])
        for probes in range(1, HORIZON + 1):
            scores = network.scores(state)
            if levels_db[best := scores.argmax(dim=1)] >= 0:
                return probes
            state = network.miss(state, best, levels_db[best])
        return HORIZON + int((scores[0] > scores[0, levels_db.argmax()]).sum())

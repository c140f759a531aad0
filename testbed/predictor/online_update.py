"""Retrains the ranker on Mode II's own searches, in slices that fit between two readings."""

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
from testbed.predictor.optimiser import seeded, training_steps, warm_up
from testbed.predictor.training import training_loss

_STEPS = 150
_BATCH = 24
_RATE = 2e-3
_HELD_OUT = 4  # one search in this many

# A scheme imports this module before its link is up. Later, the delay would fall between readings.
warm_up()


def example_of(context: Real, readings: Sequence[Reading], usable_db: float, grid: Grid) -> Example:
    """Turn a search into a training example. Pairs that it did not probe count as unusable."""
    levels_db = np.full(grid, FLOOR_DB, np.float16)
    for reading in readings:
        levels_db[reading.pair] = max(reading.level_db - usable_db, FLOOR_DB)
    return Example(context, levels_db)


def update(
    current: Ranker, stored: Sequence[Example], searches: Sequence[Example], seed: int
) -> Generator[None, None, Ranker | None]:
    """Train a copy of `current`, yielding after each small piece of work.

    The generator returns the copy if it does better on the latest searches, which were held out of
    its training. Otherwise it returns None.
    """
    split = len(searches) - len(searches) // _HELD_OUT
    learned = searches[:split]
    held_out = searches[split:]
    candidate = deepcopy(current)
    rng = np.random.default_rng(seed)

    def loss() -> Tensor:
        pools = [stored if stored and at % 2 else learned for at in range(_BATCH)]
        return training_loss(candidate, [pool[int(rng.integers(len(pool)))] for pool in pools])

    for _ in training_steps(candidate, loss, _STEPS, seed, _RATE):
        yield
    gains = []
    for example in held_out:
        gains.append(np.log(_probes(current, example) / _probes(candidate, example)))
        yield
    return candidate if np.mean(gains) > np.std(gains) / np.sqrt(len(gains)) else None


def _probes(network: Ranker, example: Example) -> int:
    """Count the probes that `network` needs to name a pair that the search found usable.

    This favours the model that made the search.
    """
    levels_db = torch.from_numpy(example.levels_db.ravel()).float()
    with seeded(0):
        state = network.begin(torch.from_numpy(example.context)[None])
        for probes in range(1, HORIZON + 1):
            scores = network.scores(state)
            if levels_db[best := scores.argmax(dim=1)] >= 0:
                return probes
            state = network.miss(state, best, levels_db[best])
        return HORIZON + int((scores[0] > scores[0, levels_db.argmax()]).sum())

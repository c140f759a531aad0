"""Trains the ranker by letting it search stored sweeps, so that it learns from its own misses."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from testbed.core.events import Emit
from testbed.core.readings import Grid
from testbed.predictor.examples import Example
from testbed.predictor.history import EARLIER_PAIRS, FLOOR_DB
from testbed.predictor.network import HORIZON, Ranker, State
from testbed.predictor.optimiser import optimise, seeded

_BATCH = 64
_OFF_PEAK_SHARE = 0.6
_WEAKER_DB = (-1.0, 3.0)
_MARGIN_DB = 2.0  # a pair with margin lasts longer, so it is a better answer


def fit(examples: Sequence[Example], grid: Grid, steps: int, seed: int, emit: Emit) -> Ranker:
    """Train a new ranker on Mode I's examples. The same seed gives the same model."""
    with seeded(seed):
        network = Ranker(grid)

    def loss() -> Tensor:
        chosen = torch.randint(len(examples), (_BATCH,)).tolist()
        return training_loss(network, [examples[at] for at in chosen])

    optimise(network, loss, steps, seed, emit)
    return network


def training_loss(network: Ranker, batch: Sequence[Example]) -> Tensor:
    """Return the loss of searching a batch of examples, each varied at random."""
    context = torch.from_numpy(np.stack([example.context for example in batch]))
    levels_db = torch.from_numpy(np.stack([example.levels_db.ravel() for example in batch]))
    context, levels_db = _augmented(network, context, levels_db)
    return _search_loss(network, _off_peak(network, context, levels_db), levels_db)


def _off_peak(network: Ranker, context: Tensor, levels_db: Tensor) -> Tensor:
    """Move some failed pairs to a neighbour of the best pair.

    Mode I serves on the best pair. Mode II serves on the first usable one, which is often beside
    it.
    """
    aside = torch.randint(-1, 2, (len(context), 2))
    failed = (context[:, -1, :2].long() + aside) % torch.tensor(network.grid)
    level_db = levels_db.gather(1, failed[:, :1] * network.grid.ms_beams + failed[:, 1:])[:, 0]
    moved = (level_db < 0) & (level_db > FLOOR_DB) & (torch.rand(len(context)) < _OFF_PEAK_SHARE)
    context[moved, EARLIER_PAIRS:, :2] = failed[moved, None].float()
    context[moved, -1, 2] = level_db[moved]
    return context


def _augmented(network: Ranker, context: Tensor, levels_db: Tensor) -> tuple[Tensor, Tensor]:
    """Shift the failures by up to a beam at each end, and make them a few dB weaker or stronger."""
    shift = torch.randint(-1, 2, (len(context), 2))
    context[..., :2] += shift[:, None]
    context[..., :2] %= torch.tensor(network.grid)
    levels_db = network.shifted(levels_db.float(), shift)
    weaker_db = torch.empty(len(context), 1).uniform_(*_WEAKER_DB)
    weaker_db = weaker_db.minimum(levels_db.amax(dim=1, keepdim=True))
    lowered_db = (levels_db - weaker_db).clamp(min=FLOOR_DB)
    return context, lowered_db.where(levels_db > FLOOR_DB, FLOOR_DB)


def _search_loss(network: Ranker, context: Tensor, levels_db: Tensor) -> Tensor:
    """Sum the cross-entropy against all usable pairs, over every step of each search."""
    state = network.begin(context)
    wanted = ((levels_db >= 0) & state.evidence.isfinite()) * (1 + levels_db / _MARGIN_DB) ** 2
    total = wanted.sum(dim=1, keepdim=True)
    wanted = wanted / total.clamp(min=1)
    answerable = total[:, 0] > 0
    loss = torch.zeros(())
    for misses in range(HORIZON + 1):
        scores = network.scores(state).clamp(min=-1e4)
        loss = loss - (scores.log_softmax(dim=1) * wanted).sum()
        probed = scores.argmax(dim=1)
        level_db = levels_db.gather(1, probed[:, None])[:, 0]
        going = (answerable & (level_db < 0)).nonzero()[:, 0]
        if misses == HORIZON or not len(going):
            break
        levels_db = levels_db[going]
        wanted = wanted[going]
        answerable = answerable[going]
        state = State(*(part[going] for part in state))
        state = network.miss(state, probed[going], level_db[going])
    return loss / len(context)

"""Trains the ranker by letting it search stored sweeps, so that it learns from its own misses."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import numpy as np
import torch
from torch import Tensor

from testbed.core.events import Emit, TrainingStep
from testbed.core.readings import Grid
from testbed.predictor.examples import Example
from testbed.predictor.history import FLOOR_DB
from testbed.predictor.network import HORIZON, Ranker, State

_BATCH = 64
_LEARNING_RATE, _WEIGHT_DECAY = 5e-3, 0.1
_WEAKER_DB = (-1.0, 3.0)
_MARGIN_THAT_DOUBLES_DB = 4.0  # a pair with margin lasts longer, so it is a better answer
_REPORT_EVERY = 10


@contextmanager
def one_thread() -> Iterator[None]:
    """One seed then gives one model on any number of cores, and small products run no slower."""
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        yield
    finally:
        torch.set_num_threads(threads)


def fit(examples: Sequence[Example], grid: Grid, steps: int, seed: int, emit: Emit) -> Ranker:
    contexts = torch.from_numpy(np.stack([example.context for example in examples]))
    levels_db = torch.from_numpy(np.stack([example.levels_db.ravel() for example in examples]))
    with torch.random.fork_rng(devices=[]), one_thread():
        torch.manual_seed(seed)
        network = Ranker(grid)
        optimiser = torch.optim.AdamW(network.parameters(), weight_decay=_WEIGHT_DECAY, fused=True)
        for step in range(steps):
            warm_up, decay = (step + 1) / (0.1 * steps), (1 - step / steps) / 0.9
            optimiser.param_groups[0]["lr"] = _LEARNING_RATE * min(warm_up, decay, 1)
            chosen = torch.randint(len(examples), (_BATCH,))
            loss = _search_loss(network, *_varied(network, contexts[chosen], levels_db[chosen]))
            optimiser.zero_grad()
            loss.backward()  # type: ignore[no-untyped-call]
            torch.nn.utils.clip_grad_norm_(network.parameters(), 5)
            optimiser.step()
            if (step + 1) % _REPORT_EVERY == 0 or step + 1 == steps:
                emit(TrainingStep(step=step + 1, steps=steps, loss=round(loss.item(), 4)))
    return network.eval()


def _varied(network: Ranker, context: Tensor, levels_db: Tensor) -> tuple[Tensor, Tensor]:
    """The same failures, up to a beam aside at each end and a few dB weaker or stronger."""
    shift = torch.randint(-1, 2, (len(context), 2))
    context[..., :2] += shift[:, None]
    context[..., :2] %= torch.tensor(network.grid)
    levels_db = network.shifted(levels_db.float(), shift)
    weaker_db = torch.empty(len(context), 1).uniform_(*_WEAKER_DB)
    weaker_db = weaker_db.minimum(levels_db.amax(dim=1, keepdim=True))
    lowered_db = (levels_db - weaker_db).clamp(min=FLOOR_DB)
    return context, lowered_db.where(levels_db > FLOOR_DB, FLOOR_DB)


def _search_loss(network: Ranker, context: Tensor, levels_db: Tensor) -> Tensor:
    """Cross-entropy against all usable pairs, at every step that each search is still going."""
    state = network.begin(context)
    wanted = ((levels_db >= 0) & state.evidence.isfinite()) * (
        1 + levels_db / _MARGIN_THAT_DOUBLES_DB
    )
    total = wanted.sum(dim=1, keepdim=True)
    wanted, answerable = wanted / total.clamp(min=1), total[:, 0] > 0
    loss = torch.zeros(())
    for misses in range(HORIZON + 1):
        scores = network.scores(state).clamp(min=-1e4)
        loss = loss - (scores.log_softmax(dim=1) * wanted).sum()
        probed = scores.argmax(dim=1)
        level_db = levels_db.gather(1, probed[:, None])[:, 0]
        going = (answerable & (level_db < 0)).nonzero()[:, 0]
        if misses == HORIZON or not len(going):
            break
        levels_db, wanted, answerable = levels_db[going], wanted[going], answerable[going]
        state = State(*(part[going] for part in state))
        state = network.miss(state, probed[going], level_db[going])
    return loss / len(context)

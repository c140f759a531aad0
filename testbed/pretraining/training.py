"""Trains the network on its own practice, so that it learns from its own mistakes.

One process practises while this one learns. Each visit uses the weights of a fixed earlier round,
so the result depends on the seed and not on which process is faster.
"""

from collections import deque
from collections.abc import Iterator, Sequence
from concurrent.futures import Future, ProcessPoolExecutor
from multiprocessing import get_context
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import nn

from testbed.predictor.scorer import Scorer
from testbed.pretraining.lessons import Visit, batch_loss
from testbed.pretraining.practice import WalkTally
from testbed.pretraining.traveller import Traveller

_ROUNDS_AHEAD = 4
_VISITS_KEPT = 200
_VISITS_A_BATCH = 6
_LESSONS_A_VISIT = 16
_RATE = 5e-3
_WEIGHT_DECAY = 0.02
_MAX_GRADIENT_NORM = 2

_travellers: list[Traveller] = []  # one, in the process that practises


def pretrain(
    network: Scorer, seed: int, rounds: int, steps: int
) -> Iterator[tuple[float, WalkTally]]:
    """Train for some rounds of one visit and `steps` batches. Yield each one's loss and tally."""
    rng = np.random.default_rng([seed, 0])
    optimiser = torch.optim.AdamW(
        network.parameters(), betas=(0.9, 0.99), weight_decay=_WEIGHT_DECAY, fused=True
    )
    visits = deque[Visit](maxlen=_VISITS_KEPT)
    coming = deque[Future[tuple[Visit, WalkTally]]]()
    with ProcessPoolExecutor(1, get_context("spawn"), _set_out, (seed,)) as pool:
        for done in range(rounds):
            while len(coming) < min(_ROUNDS_AHEAD, rounds - done):
                weights = {name: each.numpy().copy() for name, each in network.state_dict().items()}
                coming.append(pool.submit(_visit, weights))
            visit, tally = coming.popleft().result()
            visits += [visit] if visit.count >= _LESSONS_A_VISIT else []
            rise, fall = (done + 1) / (0.02 * rounds), (1 - done / rounds) / 0.75
            optimiser.param_groups[0]["lr"] = _RATE * min(rise, fall, 1)
            losses = [_step(network, optimiser, visits, rng) for _ in range(steps * bool(visits))]
            yield sum(losses) / steps, tally


def work_alone() -> None:
    """Keep torch to one thread, and away from the tiny numbers that slow a processor down."""
    torch.set_num_threads(1)
    torch.set_flush_denormal(True)


def _step(
    network: Scorer,
    optimiser: torch.optim.Optimizer,
    visits: Sequence[Visit],
    rng: np.random.Generator,
) -> float:
    odds = np.sqrt([each.count for each in visits])
    chosen = [visits[at] for at in rng.choice(len(odds), _VISITS_A_BATCH, p=odds / odds.sum())]
    rows = [rng.integers(each.count, size=_LESSONS_A_VISIT) for each in chosen]
    loss = batch_loss(network, chosen, rows)
    optimiser.zero_grad()
    loss.backward()  # type: ignore[no-untyped-call]
    nn.utils.clip_grad_norm_(network.parameters(), _MAX_GRADIENT_NORM)
    optimiser.step()
    return loss.item()


def _set_out(seed: int) -> None:
    work_alone()
    _travellers.append(Traveller(seed))


def _visit(weights: dict[str, NDArray[Any]]) -> tuple[Visit, WalkTally]:
    return _travellers[0].visit(weights)

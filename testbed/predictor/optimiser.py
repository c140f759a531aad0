"""The training loop that the recovery network and the forecaster share."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

import torch
from torch import Tensor, nn

from testbed.core.events import Emit, TrainingStep

_WEIGHT_DECAY = 0.1
_MAX_GRADIENT_NORM = 5
_REPORT_EVERY = 10  # steps


@contextmanager
def one_thread() -> Iterator[None]:
    """Keep torch to one thread inside the block."""
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        yield
    finally:
        torch.set_num_threads(threads)


@contextmanager
def seeded(seed: int) -> Iterator[None]:
    """Seed torch inside the block, and restore the caller's random state afterwards.

    It also keeps to one thread, so that one seed gives one model on any number of cores.
    """
    with one_thread(), torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(seed)
        yield


def training_steps(
    network: nn.Module, batch_loss: Callable[[], Tensor], steps: int, seed: int, rate: float
) -> Iterator[float]:
    """Train with AdamW, taking one step for each loss that the caller draws from the iterator.

    The learning rate rises to `rate` over the first tenth of the steps, then falls to zero.
    """
    network.train().requires_grad_(True)
    parameters = list(network.parameters())
    optimiser = torch.optim.AdamW(parameters, weight_decay=_WEIGHT_DECAY, fused=True)
    for step in range(steps):
        rise = (step + 1) / (0.1 * steps)
        fall = (1 - step / steps) / 0.9
        optimiser.param_groups[0]["lr"] = rate * min(rise, fall, 1)
        with seeded(hash((seed, step)) % 2**32):
            loss = batch_loss()
            optimiser.zero_grad()
            loss.backward()  # type: ignore[no-untyped-call]
            nn.utils.clip_grad_norm_(parameters, _MAX_GRADIENT_NORM)
            optimiser.step()
        yield loss.item()
    network.eval().requires_grad_(False)


def optimise(
    network: nn.Module, batch_loss: Callable[[], Tensor], steps: int, seed: int, emit: Emit
) -> None:
    """Train a network for `steps` steps, and emit its loss as it goes."""
    for step, loss in enumerate(training_steps(network, batch_loss, steps, seed, rate=5e-3), 1):
        if step % _REPORT_EVERY == 0 or step == steps:
            emit(TrainingStep(step=step, steps=steps, loss=round(loss, 4)))


def warm_up() -> None:
    """Take one step on a toy network, so that later steps are never slow.

    The first use of a torch optimiser imports torch's compiler, which takes about a second.
    """
    with seeded(0), torch.enable_grad():
        toy = nn.Linear(1, 1)
        next(training_steps(toy, lambda: toy.weight.sum(), steps=1, seed=0, rate=0))

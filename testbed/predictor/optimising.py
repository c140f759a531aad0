"""The training loop of our networks."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

import torch
from torch import Tensor, nn

from testbed.core.events import Emit, TrainingStep

_WEIGHT_DECAY = 0.1
_REPORT_EVERY = 10


@contextmanager
def seeded(seed: int) -> Iterator[None]:
    """On one thread, so that one seed gives one model on any number of cores."""
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        with torch.random.fork_rng(devices=[]):
            torch.default_generator.manual_seed(seed)
            yield
    finally:
        torch.set_num_threads(threads)


def warm_up() -> None:
    """torch's first optimiser imports for over a second, which a live link cannot spare."""
    torch.optim.AdamW([torch.zeros(1)]).step()


def descent(
    network: nn.Module, batch_loss: Callable[[], Tensor], steps: int, seed: int, rate: float
) -> Iterator[float]:
    """Takes one step each time it is asked, and gives its loss."""
    network.train().requires_grad_(True)
    optimiser = torch.optim.AdamW(network.parameters(), weight_decay=_WEIGHT_DECAY, fused=True)
    for step in range(steps):
        rise, decay = (step + 1) / (0.1 * steps), (1 - step / steps) / 0.9
        optimiser.param_groups[0]["lr"] = rate * min(rise, decay, 1)
        with seeded(hash((seed, step)) % 2**32):
            loss = batch_loss()
            optimiser.zero_grad()
            loss.backward()  # type: ignore[no-untyped-call]
            torch.nn.utils.clip_grad_norm_(network.parameters(), 5)
            optimiser.step()
        yield loss.item()
    network.eval().requires_grad_(False)


def optimise(
    network: nn.Module, batch_loss: Callable[[], Tensor], steps: int, seed: int, emit: Emit
) -> None:
    for step, loss in enumerate(descent(network, batch_loss, steps, seed, rate=5e-3), 1):
        if step % _REPORT_EVERY == 0 or step == steps:
            emit(TrainingStep(step=step, steps=steps, loss=round(loss, 4)))

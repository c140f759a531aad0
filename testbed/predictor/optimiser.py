"""The training loop of our networks."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import torch
from torch import Tensor, nn
from torch.optim.adamw import adamw

from testbed.core.events import Emit, TrainingStep

_ADAMW: dict[str, Any] = {"weight_decay": 0.1, "beta1": 0.9, "beta2": 0.999, "eps": 1e-8}
_ADAMW |= {"fused": True, "amsgrad": False, "maximize": False}
_REPORT_EVERY = 10


@contextmanager
def one_thread() -> Iterator[None]:
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        yield
    finally:
        torch.set_num_threads(threads)


@contextmanager
def seeded(seed: int) -> Iterator[None]:
    """On one thread, so that one seed gives one model on any number of cores."""
    with one_thread(), torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(seed)
        yield


def descent(
    network: nn.Module, batch_loss: Callable[[], Tensor], steps: int, seed: int, rate: float
) -> Iterator[float]:
    """Takes one step each time it is asked, and gives its loss."""
    network.train().requires_grad_(True)
    # The function, because torch's optimiser classes import its compiler, which takes seconds.
    moments = {
        each: (torch.zeros_like(each), torch.zeros_like(each), torch.zeros(()))
        for each in network.parameters()
    }
    for step in range(steps):
        rise, decay = (step + 1) / (0.1 * steps), (1 - step / steps) / 0.9
        with seeded(hash((seed, step)) % 2**32):
            loss = batch_loss()
            network.zero_grad()
            loss.backward()  # type: ignore[no-untyped-call]
            torch.nn.utils.clip_grad_norm_(network.parameters(), 5)
            rows = [
                (each, each.grad, *kept) for each, kept in moments.items() if each.grad is not None
            ]
            weights, slopes, means, squares, counts = map(list, zip(*rows, strict=True))
            pace = rate * min(rise, decay, 1)
            with torch.no_grad():
                adamw(weights, slopes, means, squares, [], counts, lr=pace, **_ADAMW)
        yield loss.item()
    network.eval().requires_grad_(False)


def optimise(
    network: nn.Module, batch_loss: Callable[[], Tensor], steps: int, seed: int, emit: Emit
) -> None:
    for step, loss in enumerate(descent(network, batch_loss, steps, seed, rate=5e-3), 1):
        if step % _REPORT_EVERY == 0 or step == steps:
            emit(TrainingStep(step=step, steps=steps, loss=round(loss, 4)))

"""The paper's network as published (Table 6, Eq. 17): it regresses the next beam index."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from testbed.core.events import Emit, TrainingStep
from testbed.core.readings import Grid, Pair
from testbed.predictor.examples import Example
from testbed.predictor.history import PAPER_STEPS
from testbed.predictor.optimiser import seeded

_LAYERS = 4
_CELLS = 50
_DROPOUT = 0.2
_BATCH = 16

Indices = NDArray[np.integer[Any]]


class PaperNetwork(nn.Module):
    """Four LSTM layers and a dense one. `beams` has a beam count for each end that it predicts."""

    def __init__(self, beams: Sequence[int]) -> None:
        super().__init__()
        self.beams = tuple(beams)
        self.lstm = nn.LSTM(len(beams), _CELLS, _LAYERS, batch_first=True, dropout=_DROPOUT)
        self.dense = nn.Sequential(nn.Dropout(_DROPOUT), nn.Linear(_CELLS, len(beams)))

    def forward(self, windows: Tensor) -> Tensor:
        """Predict the next scaled indices from windows of batch x steps x ends."""
        return self.dense(self.lstm(windows)[0][:, -1])

    def scaled(self, indices: Indices) -> Tensor:
        """Scale beam indices to between 0 and 1."""
        return torch.tensor(indices / self.beams, dtype=torch.float32)

    def predict(self, windows: Indices) -> Indices:
        """Predict the next beam indices. They are rounded, and may lie outside the codebook."""
        with torch.no_grad():
            return np.rint(self(self.scaled(windows)).numpy() * self.beams).astype(int)


def window_of(serving: Sequence[Pair]) -> Indices:
    """Make the network's input from the latest serving pairs, padded with the oldest of them."""
    return np.array([serving[0]] * (PAPER_STEPS - len(serving)) + list(serving))


def fit_paper(
    examples: Sequence[Example], grid: Grid, epochs: int, seed: int, emit: Emit
) -> PaperNetwork:
    """Train it to predict the best pair after each failure, from the serving pairs before it."""
    windows = np.stack([window_of(example.serving) for example in examples])
    best = np.array([np.unravel_index(each.levels_db.argmax(), grid) for each in examples])
    return fit_windows(windows, best, grid, epochs, seed, emit)


def fit_windows(
    windows: Indices, following: Indices, beams: Sequence[int], epochs: int, seed: int, emit: Emit
) -> PaperNetwork:
    """Train it to predict `following` from `windows` of beam indices, by least squares."""
    with seeded(seed):
        network = PaperNetwork(beams)
        inputs = network.scaled(windows)
        targets = network.scaled(following)
        optimiser = torch.optim.Adam(network.parameters(), fused=True)
        for epoch in range(epochs):
            total = 0.0
            for batch in torch.randperm(len(inputs)).split(_BATCH):  # type: ignore[no-untyped-call]
                loss = nn.functional.mse_loss(network(inputs[batch]), targets[batch])
                optimiser.zero_grad()
                loss.backward()  # type: ignore[no-untyped-call]
                optimiser.step()
                total += loss.item() * len(batch)
            emit(TrainingStep(step=epoch + 1, steps=epochs, loss=round(total / len(inputs), 5)))
    return network.eval()

"""The paper's network as published (Table 6, Eq. 17): it regresses the next beam index."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor, nn

from testbed.core.events import Emit, TrainingStep
from testbed.core.readings import Grid, Pair
from testbed.predictor.examples import Example
from testbed.predictor.fitting import one_thread
from testbed.predictor.history import PAPER_STEPS

_LAYERS, _CELLS, _DROPOUT, _BATCH = 4, 50, 0.2, 16


class PaperNetwork(nn.Module):
    """Indices go in and come out scaled to 0..1, one for each end."""

    def __init__(self, grid: Grid) -> None:
        super().__init__()
        self.grid = grid
        self.lstm = nn.LSTM(2, _CELLS, _LAYERS, batch_first=True, dropout=_DROPOUT)
        self.dense = nn.Sequential(nn.Dropout(_DROPOUT), nn.Linear(_CELLS, 2))

    def forward(self, windows: Tensor) -> Tensor:
        return self.dense(self.lstm(windows)[0][:, -1])

    def window(self, serving: Sequence[Pair]) -> Tensor:
        padded = [serving[0]] * (PAPER_STEPS - len(serving)) + list(serving)
        return torch.tensor(padded) / torch.tensor(self.grid)

    def predict(self, serving: Sequence[Pair]) -> Pair:
        with torch.no_grad():
            beams = torch.tensor(self.grid)
            return Pair(
                *((self(self.window(serving)[None])[0] * beams).round().long() % beams).tolist()
            )


def fit_paper(
    examples: Sequence[Example], grid: Grid, epochs: int, seed: int, emit: Emit
) -> PaperNetwork:
    """From the serving pairs before each failure to the best pair of the sweep after it."""
    with torch.random.fork_rng(devices=[]), one_thread():
        torch.manual_seed(seed)
        network = PaperNetwork(grid)
        windows = torch.stack([network.window(example.serving) for example in examples])
        best = np.array([np.unravel_index(each.levels_db.argmax(), grid) for each in examples])
        targets = torch.from_numpy(best) / torch.tensor(grid)
        optimiser = torch.optim.Adam(network.parameters(), fused=True)
        for epoch in range(epochs):
            total = 0.0
            for batch in torch.randperm(len(windows)).split(_BATCH):  # type: ignore[no-untyped-call]
                loss = nn.functional.mse_loss(network(windows[batch]), targets[batch])
                optimiser.zero_grad()
                loss.backward()  # type: ignore[no-untyped-call]
                optimiser.step()
                total += loss.item() * len(batch)
            emit(TrainingStep(step=epoch + 1, steps=epochs, loss=round(total / len(windows), 5)))
    return network.eval()

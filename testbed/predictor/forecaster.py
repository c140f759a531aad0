"""The LSTM as a forecaster, which predicts the best beam some steps ahead from recent sweeps."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np
import torch
from torch import Tensor, nn

from testbed.core.events import Emit
from testbed.core.interfaces import Real
from testbed.core.readings import Grid
from testbed.predictor.network import HIDDEN, BeamLstm
from testbed.predictor.optimiser import optimise, seeded

_WINDOW = 6
_BATCH = 128
_SOFTNESS_DB = 0.1  # one step ahead, a beam this far below the best counts 1/e as much
_JITTER_DB = 0.1
_SCALE_DB = 3.0
_DEPTH_DB = 30.0


class Forecaster(BeamLstm):
    """A network that scores every pair for a future step, from the last six whole sweeps."""

    def __init__(self, grid: Grid) -> None:
        super().__init__(grid, features=2 * grid.bs_beams * grid.ms_beams + 2)
        self.persistence = nn.Linear(HIDDEN, _WINDOW)

    def forward(self, windows_db: Tensor, ahead: Tensor) -> Tensor:
        """Score each pair `ahead` steps on. `windows_db` is batch x time x pairs, oldest first."""
        peak_db, best = windows_db.max(dim=2, keepdim=True)
        pairs = self.pair_at(best[..., 0])
        below = (windows_db - peak_db).clamp(min=-_DEPTH_DB)
        centre = pairs[:, -1]
        shape = (below / _SCALE_DB).exp()
        centred = self.shifted(shape.flatten(0, 1), -centre.repeat_interleave(_WINDOW, dim=0))
        features = [self._waves(pairs, centre), shape, centred.view_as(shape)]
        features += [(peak_db - peak_db[:, -1:]) / _SCALE_DB]
        features += [ahead.log()[:, None, None].expand_as(peak_db)]
        memory = None
        for token in self.embed(torch.cat(features, dim=2)).relu().unbind(1):
            memory = self.lstm(token, memory)
        assert memory
        lasting = (self.persistence(memory[0])[..., None] * below).sum(dim=1) / _SCALE_DB
        return self._head(memory[0], centre) + lasting

    def scores(self, episode: Real, ahead: int) -> Real:
        """Score every pair at each step of an episode, from that step and earlier ones only."""
        sweeps = torch.from_numpy(episode).flatten(1)
        with torch.no_grad(), seeded(0):
            parts = [
                self(_windows(sweeps, now, 0 * now), torch.full(now.shape, float(ahead)))
                for now in torch.split(torch.arange(len(sweeps)), _BATCH)
            ]
        return torch.cat(parts).numpy()


def _windows(sweeps: Tensor, now: Tensor, first: Tensor) -> Tensor:
    return sweeps[(now[:, None] + torch.arange(1 - _WINDOW, 1)).maximum(first[:, None])]


def fit_forecaster(
    episodes: Sequence[Real], horizons: Sequence[int], steps: int, seed: int, emit: Emit
) -> Forecaster:
    """Train one forecaster for all `horizons`, on episodes of steps x BS x MS beams in dB."""
    sweeps = torch.from_numpy(np.concatenate(episodes)).flatten(1)
    edges = np.cumsum([0, *map(len, episodes)]).tolist()
    cases = torch.tensor(
        [
            (first, now, ahead)
            for first, end in pairwise(edges)
            for ahead in horizons
            for now in range(first, end - ahead)
        ]
    )

    with seeded(seed):
        network = Forecaster(Grid(*episodes[0].shape[1:]))

    def loss() -> Tensor:
        first, now, ahead = cases[torch.randint(len(cases), (_BATCH,))].unbind(1)
        windows_db = _windows(sweeps, now, first)
        scores = network(windows_db + _JITTER_DB * torch.randn_like(windows_db), ahead.float())
        wanted = (sweeps[now + ahead] / (_SOFTNESS_DB * ahead[:, None])).softmax(dim=1)
        return nn.functional.cross_entropy(scores, wanted)

    optimise(network, loss, steps, seed, emit)
    return network

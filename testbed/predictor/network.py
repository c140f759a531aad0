"""The network of `sweep-lstm`, which learns one place. The shipped one is in scorer.py.

It reads tokens of (BS beam, MS beam, level, age): the history, then each failed probe.
"""

import math
from typing import NamedTuple

import torch
from torch import Tensor, nn

from testbed.core.readings import Grid
from testbed.predictor.history import CONTEXT, EARLIER_PAIRS, FLOOR_DB

# It is trained on this many misses. It goes on ranking after them, less surely.
HORIZON = 12
HIDDEN = 96
_HARMONICS = (1, 2, 3, 5, 8)
_NEAR = 3  # a reading moves the scores of pairs up to this many beams from it


class State(NamedTuple):
    """What the network remembers of a batch of searches in progress."""

    failed: Tensor
    hidden: Tensor
    cell: Tensor
    evidence: Tensor  # what readings have said of their neighbours; -inf where already probed


class BeamLstm(nn.Module):
    """The layers that recovery and forecasting share: tokens in, and a score for every pair out."""

    def __init__(self, grid: Grid, features: int) -> None:
        super().__init__()
        self.grid = grid
        self._pairs = grid.bs_beams * grid.ms_beams
        self.embed = nn.Linear(8 * len(_HARMONICS) + features, HIDDEN)
        self.lstm = nn.LSTMCell(HIDDEN, HIDDEN)
        self.dropout = nn.Dropout(0.2)
        # Walls stay where they are, but a turning MS moves every beam together: score both ways.
        self.absolute = nn.Linear(HIDDEN, self._pairs)
        self.relative = nn.Linear(HIDDEN, self._pairs)
        self._radians = 2 * math.pi * torch.tensor(_HARMONICS) / torch.tensor(grid)[:, None]
        self._steps = torch.arange(grid.bs_beams), torch.arange(grid.ms_beams)

    def pair_at(self, index: Tensor) -> Tensor:
        """Convert flat pair indices to (BS beam, MS beam)."""
        return torch.stack([index // self.grid.ms_beams, index % self.grid.ms_beams], dim=-1)

    def shifted(self, maps: Tensor, by: Tensor) -> Tensor:
        """Rotate each row of `maps` (one value a pair) by its own number of BS and MS beams."""
        return maps.gather(1, self._around(-by, *self._steps))

    def _waves(self, pairs: Tensor, centre: Tensor) -> Tensor:
        """Encode sequences of pairs as Fourier features, both absolute and relative to `centre`."""
        both = torch.stack([pairs, pairs - centre[:, None]], dim=2)
        angles = (both[..., None] * self._radians).flatten(2)
        return torch.cat([angles.sin(), angles.cos()], dim=2)

    def _head(self, hidden: Tensor, centre: Tensor) -> Tensor:
        hidden = self.dropout(hidden)
        return self.absolute(hidden) + self.shifted(self.relative(hidden), centre)

    def _around(self, pair: Tensor, bs_steps: Tensor, ms_steps: Tensor) -> Tensor:
        bs = (pair[:, :1] + bs_steps) % self.grid.bs_beams
        ms = (pair[:, 1:] + ms_steps) % self.grid.ms_beams
        return (bs[:, :, None] * self.grid.ms_beams + ms[:, None, :]).flatten(1)


class Ranker(BeamLstm):
    """The recovery network, which ranks the pairs to probe after a trigger."""

    def __init__(self, grid: Grid) -> None:
        super().__init__(grid, features=4)
        self.nearby = nn.Linear(HIDDEN, (2 * _NEAR + 1) ** 2)
        self.earlier = nn.Linear(HIDDEN, EARLIER_PAIRS * (2 * _NEAR + 1) ** 2)
        self._near_steps = torch.arange(-_NEAR, _NEAR + 1)

    def begin(self, context: Tensor) -> State:
        """Start searches from their history: searches x `CONTEXT` x 4, the failed pair last."""
        failed = context[:, -1, :2].long()
        count = len(context)
        inputs = self._inputs(context, failed, is_probe=0)
        memory = self.lstm(inputs[:, 0])
        for step in range(1, CONTEXT):
            memory = self.lstm(inputs[:, step], memory)
        served = context[:, :EARLIER_PAIRS]
        near = self._around(served[..., :2].long().flatten(0, 1), *[self._near_steps] * 2)
        returning = self.earlier(memory[0]).view(count, EARLIER_PAIRS, -1) * (served[..., 3:] >= 0)
        evidence = torch.zeros(count, self._pairs)
        evidence.scatter_add_(1, near.view(count, -1), returning.flatten(1))
        evidence.scatter_(1, failed[:, :1] * self.grid.ms_beams + failed[:, 1:], -math.inf)
        return State(failed, memory[0], memory[1], evidence)

    def miss(self, state: State, index: Tensor, level_db: Tensor) -> State:
        """Update searches after a probe of the pair at `index` read an unusable `level_db`."""
        pair = self.pair_at(index)
        token = torch.cat([pair, level_db[:, None], torch.zeros(len(pair), 1)], dim=1)
        inputs = self._inputs(token[:, None], state.failed, is_probe=1)[:, 0]
        hidden, cell = self.lstm(inputs, (state.hidden, state.cell))
        near = self._around(pair, self._near_steps, self._near_steps)
        evidence = state.evidence.scatter_add(1, near, self.nearby(hidden))
        return State(state.failed, hidden, cell, evidence.scatter(1, index[:, None], -math.inf))

    def scores(self, state: State) -> Tensor:
        """Score every pair as the next to probe. Pairs that were already tried get -inf."""
        return self._head(state.hidden, state.failed) + state.evidence

    def _inputs(self, tokens: Tensor, failed: Tensor, is_probe: int) -> Tensor:
        pairs = tokens[..., :2]
        level_db = tokens[..., 2:3]
        age_s = tokens[..., 3:]
        features = [self._waves(pairs, failed), level_db / 5, torch.log1p(age_s.clamp(min=0))]
        features += [level_db > FLOOR_DB, torch.full_like(age_s, is_probe)]
        return self.embed(torch.cat(features, dim=2) * (age_s >= 0)).relu()

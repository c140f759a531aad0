"""One worker's share of pretraining: it visits worlds, and learns from the latest visits."""

from collections import deque

import numpy as np
import torch
from torch import nn

from testbed.predictor.scorer import Scorer
from testbed.pretraining.benches import RandomBench
from testbed.pretraining.lessons import Visit, batch_loss
from testbed.pretraining.practice import Tally

_BENCHES = 12  # that are being visited at any time
_RETIRES = 0.25  # the chance after each visit
_MOVES = 0.05
_VISITS_KEPT = 100
_VISITS_A_BATCH = 6
_LESSONS_A_VISIT = 20
_WEIGHT_DECAY = 0.02
_MAX_GRADIENT_NORM = 2


class Trainer:
    """Teaches `network` from its own practice, so that it learns from its own mistakes."""

    def __init__(self, network: Scorer, rng: np.random.Generator) -> None:
        self.tally = Tally()
        self._network = network
        self._rng = rng
        self._benches: list[RandomBench | None] = [None] * _BENCHES
        self._visits = deque[Visit](maxlen=_VISITS_KEPT)
        self._optimiser = torch.optim.AdamW(
            network.parameters(), betas=(0.9, 0.99), weight_decay=_WEIGHT_DECAY, fused=True
        )

    def practise(self) -> None:
        """Visit one world."""
        rng = self._rng
        at = rng.integers(_BENCHES)
        bench = self._benches[at] or RandomBench(rng)
        visit = bench.visit(self._network, self.tally)
        if visit.count >= _LESSONS_A_VISIT:
            self._visits.append(visit)
        self._benches[at] = None if rng.random() < _RETIRES else bench
        if rng.random() < _MOVES:
            bench.move()

    def learn(self, steps: int, rate: float) -> float:
        """Take some steps on the lessons of recent visits, and return the mean loss."""
        self._optimiser.param_groups[0]["lr"] = rate
        odds = np.sqrt([each.count for each in self._visits])
        total = 0.0
        for _ in range(steps if self._visits else 0):
            chosen = self._rng.choice(len(odds), _VISITS_A_BATCH, p=odds / odds.sum())
            visits = [self._visits[at] for at in chosen]
            rows = [self._rng.integers(each.count, size=_LESSONS_A_VISIT) for each in visits]
            loss = batch_loss(self._network, visits, rows)
            self._optimiser.zero_grad()
            loss.backward()  # type: ignore[no-untyped-call]
            nn.utils.clip_grad_norm_(self._network.parameters(), _MAX_GRADIENT_NORM)
            self._optimiser.step()
            total += loss.item()
        return total / steps

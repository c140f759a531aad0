"""One worker's share of pretraining: it visits worlds, and learns from the latest visits."""

from collections import deque
from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import binary_cross_entropy_with_logits, smooth_l1_loss

from testbed.predictor.scorer import Scorer, Summary
from testbed.pretraining.benches import RandomBench, Visit
from testbed.pretraining.practice import Tally

_BENCHES = 12  # that are being visited at any time
_RETIRES = 0.25  # the chance after each visit
_MOVES = 0.05
_VISITS_KEPT = 80
_VISITS_A_BATCH = 4
_LESSONS_A_VISIT = 16
_FAILURE_WEIGHT = 1.5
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
        if len(visit.lessons) >= _LESSONS_A_VISIT:
            self._visits.append(visit)
        self._benches[at] = None if rng.random() < _RETIRES else bench
        if rng.random() < _MOVES:
            bench.move()

    def learn(self, steps: int, rate: float) -> float:
        """Take some steps on the lessons of recent visits, and return the mean loss."""
        self._optimiser.param_groups[0]["lr"] = rate
        odds = np.sqrt([len(each.lessons) for each in self._visits])
        total = 0.0
        for _ in range(steps if self._visits else 0):
            chosen = self._rng.choice(len(odds), _VISITS_A_BATCH, p=odds / odds.sum())
            loss = self._loss([self._visits[at] for at in chosen])
            self._optimiser.zero_grad()
            loss.backward()  # type: ignore[no-untyped-call]
            nn.utils.clip_grad_norm_(self._network.parameters(), _MAX_GRADIENT_NORM)
            self._optimiser.step()
            total += loss.item()
        return total / steps

    def _loss(self, visits: Sequence[Visit]) -> Tensor:
        network = self._network
        groups = [
            [visit.lessons[at] for at in self._rng.integers(len(visit.lessons), size=_LESSONS_A_VISIT)]
            for visit in visits
        ]
        lessons = [lesson for group in groups for lesson in group]
        readings, paths, link = (
            _stacked([getattr(each.view, name) for each in lessons])
            for name in ("readings", "paths", "link")
        )
        summary = network.summarise(readings, paths, link)
        loss = _outlook_loss(summary.outlook, _stacked([each.fates for each in lessons]))
        parts = zip(*(each.split(_LESSONS_A_VISIT) for each in (*summary, link[:, 0])), strict=True)
        for visit, group, (*part, is_down) in zip(visits, groups, parts, strict=True):
            views = [each.view for each in group]
            maps = _stacked([np.concatenate([each.bounds, each.hints]) for each in views]).float()
            beams = _stacked([each.beams for each in views])
            scores = network.score(Summary(*part), beams, maps, network.kernels(visit.features))
            loss = loss + _gain_loss(scores, _stacked([each.gains for each in group]).float(), is_down)
        return loss / len(lessons)


def _stacked(arrays: list[np.ndarray]) -> Tensor:
    return torch.from_numpy(np.array(arrays))


def _gain_loss(scores: Tensor, gains: Tensor, is_down: Tensor) -> Tensor:
    """Cross-entropy over the pairs and, while the link is up, over taking no probe.

    That has a score of 0 and a weight of 1, so the best fit is the logarithm of the mean gain.
    """
    rest = (1 - is_down)[:, None]
    scores = torch.cat([scores.masked_fill(gains < 0, -1e4), -1e4 * is_down[:, None]], 1)
    return -(scores.log_softmax(1) * torch.cat([gains.clamp(min=0), rest], 1)).sum()


def _outlook_loss(outlook: Tensor, fates: Tensor) -> Tensor:
    counts, fails, change = fates.unbind(2)
    failure = binary_cross_entropy_with_logits(outlook[..., 0], fails, reduction="none")
    missed = smooth_l1_loss(outlook[..., 1], change, reduction="none", beta=1)
    return (counts * (_FAILURE_WEIGHT * failure + 4 * (1 - fails) * missed)).sum()

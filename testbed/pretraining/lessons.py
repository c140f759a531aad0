"""The decisions that the network learns from, and the loss on a batch of them."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits, smooth_l1_loss

from testbed.core.interfaces import Index, Real
from testbed.predictor.memory import View
from testbed.predictor.scorer import Scorer, following_turns

_BS_BEAMS, _MS_BEAMS = 16, 16  # that a lesson keeps
_LEFT_OUT = -1e4
_FAILURE_WEIGHT = 1.5
_CHANGE_WEIGHT = 4.0


class Lesson(NamedTuple):
    """One decision: what the network saw, and the truth, for a sample of the beams at each end.

    Scoring a tenth of the pairs makes training several times faster.
    """

    readings: Real
    paths: Real
    link: Real
    maps: Real
    bs_kernels: Index
    """Readings and paths x sampled beams: the rows of the flattened table of kernels to use."""
    ms_kernels: Index
    turned_kernels: Index
    log_weights: Real
    """The logarithm of how many pairs each sampled one stands for."""
    gains: Real
    """Each sampled pair's share of what a probe could gain, for all that it stands for."""
    fates: Real
    """For each reading: whether it counts, whether it failed next, and its change in rate."""


def lesson_of(
    view: View, scores: Real, gains: Real, fates: Real, rng: np.random.Generator
) -> Lesson:
    """Sample a decision. `scores` and `gains` are BS beams x MS beams; read pairs score -inf."""
    odds = np.exp(scores - max(scores.max(), _LEFT_OUT))
    matters = odds / (odds.sum() + 1e-9) + gains / (gains.sum() + 1e-9) + 0.3 / gains.size
    bs, bs_weights = _sample(matters.sum(axis=1), _BS_BEAMS, rng)
    ms, ms_weights = _sample(matters.sum(axis=0), _MS_BEAMS, rng)
    bs_count, ms_count = gains.shape
    pairs = (bs[:, None] * ms_count + ms).ravel()
    weights = np.outer(bs_weights, ms_weights).ravel() * (scores.take(pairs) > -np.inf)
    return Lesson(
        view.readings.astype(np.float16),
        view.paths.astype(np.float16),
        view.link,
        np.vstack([view.bounds[:, pairs], view.hints[:, pairs]], dtype=np.float16),
        (view.beams[:, :1] * bs_count + bs).astype(np.int16),
        (view.beams[:, 1:2] * ms_count + ms).astype(np.int16),
        (view.beams[:, 2:] * ms_count + ms).astype(np.int16),
        np.where(weights > 0, np.log(weights + 1e-9), _LEFT_OUT).astype(np.float32),
        (gains.take(pairs) * weights).astype(np.float32),
        fates,
    )


def _sample(matters: Real, count: int, rng: np.random.Generator) -> tuple[Index, Real]:
    """Priority sampling: the beams that matter most are kept, and others stand for the rest."""
    if len(matters) <= count:
        return np.arange(count) % len(matters), (np.arange(count) < len(matters)).astype(float)
    priorities = matters / (1 - rng.random(len(matters)))
    order = (-priorities).argsort()
    return order[:count], np.maximum(priorities[order[count]] / matters[order[:count]], 1)


class Visit:
    """The lessons of one visit to a world, stacked. `features` are `features_of` its beams."""

    def __init__(self, lessons: Sequence[Lesson], features: Sequence[Tensor]) -> None:
        self.count = len(lessons)
        self.columns = [np.array(each) for each in zip(*lessons, strict=True)]
        self.features = [each.flatten(0, 1).numpy() for each in features]


def batch_loss(network: Scorer, visits: Sequence[Visit], rows: Sequence[Index]) -> Tensor:
    """Return the mean loss on some rows of each of some visits."""
    parts = [[each[at] for each in visit.columns] for visit, at in zip(visits, rows, strict=True)]
    columns = (torch.from_numpy(np.concatenate(each)) for each in zip(*parts, strict=True))
    readings, paths, link, maps, *kernel_rows, log_weights, gains, fates = columns
    # The visits' tables of kernels are laid end to end.
    features = [[visit.features[end] for visit in visits] for end in (0, 1)]
    tables = network.kernels([torch.from_numpy(np.concatenate(each)) for each in features])
    counts = torch.tensor([len(each) for each in rows])
    gathered = []
    for end, at in zip((0, 1, 1), kernel_rows, strict=True):
        starts = torch.tensor([0, *map(len, features[end][:-1])]).cumsum(0)
        gathered.append(at + starts.repeat_interleave(counts)[:, None, None])
    bs, ms, turned = gathered
    turning, staying = following_turns(tables.ms)
    ms = torch.cat([_looked_up(turning, turned), _looked_up(staying, ms)])
    summary = network.summarise(readings.float(), paths.float(), link)
    scores = network.score(summary, _looked_up(tables.bs, bs), ms, maps.float())
    loss = _gain_loss(scores, log_weights, gains, is_down=link[:, :1])
    return (loss + _outlook_loss(summary.outlook, fates)) / len(link)


def _looked_up(table: Tensor, at: Tensor) -> Tensor:
    return table.contiguous().index_select(1, at.flatten()).view(-1, *at.shape)


def _gain_loss(scores: Tensor, log_weights: Tensor, gains: Tensor, is_down: Tensor) -> Tensor:
    """Cross-entropy over the pairs and, while the link is up, over taking no probe.

    That has a score of 0 and a gain of 1, so the best fit is the logarithm of the mean gain.
    """
    spread = torch.cat([scores + log_weights, _LEFT_OUT * is_down], 1).logsumexp(1, keepdim=True)
    return (gains * (spread - scores)).sum() + ((1 - is_down) * spread).sum()


def _outlook_loss(outlook: Tensor, fates: Tensor) -> Tensor:
    counts, fails, change = fates.unbind(2)
    failure = binary_cross_entropy_with_logits(outlook[..., 0], fails, reduction="none")
    missed = smooth_l1_loss(outlook[..., 1], change, reduction="none")
    return (counts * (_FAILURE_WEIGHT * failure + _CHANGE_WEIGHT * (1 - fails) * missed)).sum()

"""The network that ships. No weight of it belongs to a beam, an array or a place."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import linear

from testbed.core.interfaces import Real
from testbed.predictor.beam_relations import KERNEL_FEATURES, PairRelations
from testbed.predictor.memory import (
    BOUNDS,
    LINK_FEATURES,
    PATH_FEATURES,
    READING_FEATURES,
    RECENT,
    View,
)
from testbed.predictor.place import HINTS

_HIDDEN = 48
_WIDE = 96
_CHANNELS = 20
_TURNED = 13  # of the channels
_HEAD = 24


class Kernels(NamedTuple):
    """Channels x beams x beams, at each end: what a reading on one beam adds to the others."""

    bs: Tensor
    ms: Tensor


class Summary(NamedTuple):
    """What the network makes of a batch of views, before it looks at any pair."""

    weights: Tensor
    """Each reading's and path's weight in each channel."""
    head: Tensor
    """The biases and the output weights with which pairs are scored."""
    outlook: Tensor
    """For each reading: the logit that its pair fails at the next step, and its change in rate."""


class Scorer(nn.Module):
    """Scores every pair by what a probe of it would gain, and foresees which readings will fade.

    An LSTM reads the recent readings. Each of them, and each known path, then adds kernels of
    the beams' overlap to a map over all pairs, from which a small head takes the scores.
    """

    def __init__(self) -> None:
        super().__init__()
        self.reading = nn.Linear(READING_FEATURES, _HIDDEN)
        self.lstm = nn.LSTM(_HIDDEN, _HIDDEN, batch_first=True)
        self.path = nn.Linear(PATH_FEATURES, _HIDDEN)
        self.whole = nn.Linear(2 * _HIDDEN + LINK_FEATURES, _WIDE)
        self.steer = nn.Linear(_WIDE, _WIDE + 2 * _HEAD + 1)
        self.token = nn.Linear(_HIDDEN, _WIDE)
        self.out = nn.Linear(_WIDE, _CHANNELS + 2)
        self.bs_kernel, self.ms_kernel = (
            nn.Sequential(nn.Linear(KERNEL_FEATURES, 32), nn.ReLU(), nn.Linear(32, _CHANNELS))
            for _ in range(2)
        )
        self.mix = nn.Linear(_CHANNELS + BOUNDS + HINTS, _HEAD, bias=False)
        with torch.no_grad():
            self.steer.bias[_WIDE + _HEAD : -1].normal_(0, 0.4)
            self.steer.bias[-1] = -8
            for weights in (*self.bs_kernel.parameters(), *self.ms_kernel.parameters()):
                weights.mul_(3 if weights.ndim == 2 else 1)  # or their product starts too faint

    def kernels(self, features: Sequence[Tensor]) -> Kernels:
        """Work out a bench's kernels from `features_of` its beams."""
        bs, ms = self.bs_kernel(features[0]), self.ms_kernel(features[1])
        return Kernels(bs.movedim(-1, 0), ms.movedim(-1, 0))

    def summarise(self, readings: Tensor, paths: Tensor, link: Tensor) -> Summary:
        """Read a batch of views. They need not be of the same arrays."""
        read = _apply(self.reading, readings).relu_()
        sequence = self.lstm(read)[0]
        known = _apply(self.path, paths).relu_() * paths[..., :1]
        whole = _apply(self.whole, torch.cat([sequence[:, -1], known.amax(1), link], 1)).relu_()
        steer = _apply(self.steer, whole)
        tokens = _apply(self.token, torch.cat([sequence + read, known], 1))
        out = _apply(self.out, (tokens + steer[:, None, :_WIDE]).relu_())
        is_there = torch.cat([readings[..., :1], paths[..., :1]], 1)
        return Summary(out[..., 2:] * is_there, steer[:, _WIDE:], out[:, :RECENT, :2])

    @torch.no_grad()
    def kernels_for(self, relations: PairRelations) -> Kernels:
        """Work out a bench's kernels once, laid out for `decide`."""
        return Kernels(*(each.contiguous() for each in self.kernels(features_of(relations))))

    def score(self, summary: Summary, bs: Tensor, ms: Tensor, maps: Tensor) -> Tensor:
        """Return the logarithm of the gain to expect from probing each pair, as views x pairs.

        `bs` and `ms` are the kernels of each reading and path: channels x views x those x beams.
        `maps` are each view's bounds, followed by the place's hints.
        """
        count = len(maps)
        ms = ms * summary.weights.permute(2, 0, 1)[..., None]
        field = torch.bmm(bs.flatten(0, 1).mT, ms.flatten(0, 1))
        field = field.view(_CHANNELS, count, -1).transpose(0, 1)
        head = summary.head
        mix = self.mix.weight.expand(count, -1, -1)
        hidden = torch.baddbmm(head[:, :_HEAD, None], mix, torch.cat([field, maps], 1)).relu_()
        return torch.baddbmm(head[:, None, -1:], head[:, None, _HEAD:-1], hidden)[:, 0]

    @torch.inference_mode()
    def decide(self, views: Sequence[View], kernels: Kernels) -> tuple[Real, Real]:
        """Return the scores and the outlook for some views of one bench."""
        readings, paths, beams, link, *parts = (np.array(each) for each in zip(*views, strict=True))
        maps = np.concatenate(parts, axis=1)
        summary = self.summarise(*map(torch.from_numpy, (readings, paths, link)))
        bs_beams, ms_beams, turned = map(torch.from_numpy, beams.reshape(-1, 3).T.copy())
        turning, staying = following_turns(kernels.ms)
        ms = torch.cat([turning.index_select(1, turned), staying.index_select(1, ms_beams)])
        bs = kernels.bs.index_select(1, bs_beams)
        shape = _CHANNELS, *beams.shape[:2], -1
        scores = self.score(summary, bs.view(shape), ms.view(shape), torch.from_numpy(maps))
        return scores.numpy(), summary.outlook.numpy()


def following_turns(ms_kernels: Tensor) -> tuple[Tensor, Tensor]:
    """Split the MS's channels into those that follow its turning, and those that do not."""
    return ms_kernels[:_TURNED], ms_kernels[_TURNED:]


def features_of(relations: PairRelations) -> tuple[Tensor, Tensor]:
    """Return what `Scorer.kernels` needs to know of a bench's beams."""
    bs, ms = (torch.from_numpy(end.kernel_features()) for end in (relations.bs, relations.ms))
    return bs, ms


def _apply(layer: nn.Linear, inputs: Tensor) -> Tensor:
    """Calling a module costs as much as these small layers do."""
    return linear(inputs, layer.weight, layer.bias)

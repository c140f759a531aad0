"""Where the beams of two codebooks point, and so which pairs are neighbours."""

from collections.abc import Iterator
from typing import Self

import numpy as np

from testbed.core import config
from testbed.core.array_config import Array
from testbed.core.interfaces import Real
from testbed.core.readings import Grid, Pair
from testbed.phy.arrays import Geometry
from testbed.phy.codebook import beam_azimuths_deg, spacings_apart

_COARSE_LOSS_DB = 7.5  # midway between two coarse beams. Every second beam of a ring loses 6.5


class Beams:
    """One end's serving beams. Every `stride`-th one is enough to hear any path."""

    def __init__(self, azimuths_deg: Real, spacing_deg: float, stride: int = 1) -> None:
        self.count, self.stride = len(azimuths_deg), stride
        self.is_ring = self.count * spacing_deg > 359.999
        # Beams x beams: the angle between them, in beam spacings.
        self.apart = spacings_apart(azimuths_deg, spacing_deg)
        self.neighbours = [np.flatnonzero((row > 0) & (row <= 1)).tolist() for row in self.apart]

    @classmethod
    def of(cls, array: Array, carrier_hz: float) -> Self:
        azimuths_deg = beam_azimuths_deg(array, array.beam_count)
        geometry, spacing_deg = Geometry.of(array, carrier_hz), array.span_deg / array.beam_count
        weights = geometry.steer(azimuths_deg, array.elevation_deg)

        def gains(aside_deg: float) -> Real:
            response = geometry.response(azimuths_deg + aside_deg, array.elevation_deg)
            return np.abs(np.sum(weights * response, axis=1)) ** 2

        least, stride = gains(0) * 10 ** (-_COARSE_LOSS_DB / 10), 1
        while stride < array.beam_count and (gains((stride + 1) / 2 * spacing_deg) > least).all():
            stride += 1
        return cls(azimuths_deg, spacing_deg, stride)


class Layout:
    def __init__(self, bs: Beams, ms: Beams) -> None:
        self.bs, self.ms = bs, ms
        self.grid = Grid(bs.count, ms.count)
        self.pairs = self.grid.pairs()

    @classmethod
    def of(cls, bench: config.Bench) -> Self:
        carrier_hz = bench.signal.carrier_hz
        return cls(Beams.of(bench.bs.array, carrier_hz), Beams.of(bench.ms.array, carrier_hz))

    def neighbours(self, pair: Pair) -> list[Pair]:
        """One beam aside at one end. The MS's come first, because they need no signalling."""
        return [Pair(pair.bs, ms) for ms in self.ms.neighbours[pair.ms]] + [
            Pair(bs, pair.ms) for bs in self.bs.neighbours[pair.bs]
        ]

    def around(self, centre: Pair) -> Iterator[Pair]:
        """Every pair, outward from `centre`."""
        yield centre
        yield from (nearest := self.neighbours(centre))
        # The BS's distance counts a little more, so that ties go to the MS.
        squared = 1.0001 * self.bs.apart[centre.bs, :, None] ** 2 + self.ms.apart[centre.ms] ** 2
        for index in squared.ravel().argsort(kind="stable")[1 + len(nearest) :].tolist():
            yield self.pairs[index]

    def beams_apart(self, one: Pair, other: Pair) -> float:
        """At the end where the two differ more."""
        return max(self.bs.apart.item(one.bs, other.bs), self.ms.apart.item(one.ms, other.ms))

    def coarse(self, turn: int = 0) -> list[list[Pair]]:
        """Rows of pairs that between them hear any path. Successive turns take other pairs."""
        first_bs = turn % self.bs.stride
        first_ms = (first_bs + turn // self.bs.stride) % self.ms.stride
        return [
            [Pair(bs, ms) for ms in range(first_ms, self.ms.count, self.ms.stride)]
            for bs in range(first_bs, self.bs.count, self.bs.stride)
        ]

"""Which pairs of beams are near each other, and in what order a search should visit them."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache
from typing import Self

import numpy as np

from testbed.core import config
from testbed.core.array_config import Array
from testbed.core.interfaces import Real
from testbed.core.readings import Grid, Pair
from testbed.phy.arrays import Geometry
from testbed.phy.beam_patterns import COARSE_LOSS_DB, coarse_sets, sphere_deg
from testbed.phy.codebook import Codebook, beam_azimuths_deg, spacings_apart


@dataclass(frozen=True, eq=False)
class Beams:
    """How the serving beams of one end lie beside each other."""

    apart: Real
    """Beams x beams: how many steps from neighbour to neighbour lie between the two."""
    neighbours: list[list[int]]
    coarse: list[list[int]]
    """Small sets of beams, each of which is enough to hear any path."""
    stride: float
    """How many beams there are for each one in a coarse set."""
    is_ring: bool = False
    """Whether the beams are evenly spaced all the way round, so the last is beside the first."""

    @property
    def count(self) -> int:
        """The number of serving beams."""
        return len(self.apart)

    @classmethod
    def of(cls, array: Array, carrier_hz: float) -> Self:
        """Lay out the codebook that an `array` table describes."""
        count = array.beam_count
        if array.has_even_beams:
            stride = _even_stride(array, Geometry.of(array, carrier_hz))
            return cls.even(beam_azimuths_deg(array, count), array.span_deg / count, stride)
        neighbours = Codebook.of(array, carrier_hz).neighbours
        coarse = [list(each) for each in _coarse_sets(array, carrier_hz)]
        return cls(_steps_apart(neighbours), neighbours, coarse, count / len(coarse[0]))

    @classmethod
    def even(cls, azimuths_deg: Real, spacing_deg: float, stride: int = 1) -> Self:
        """Lay out evenly spaced beams, of which every `stride`-th one is a coarse beam."""
        count = len(azimuths_deg)
        apart = spacings_apart(azimuths_deg, spacing_deg)
        neighbours = [np.flatnonzero((row > 0) & (row <= 1)).tolist() for row in apart]
        coarse = [list(range(first, count, stride)) for first in range(stride)]
        return cls(apart, neighbours, coarse, stride, count * spacing_deg > 359.999)


def _even_stride(array: Array, geometry: Geometry) -> int:
    """The longest stride that loses little for a path midway between two coarse beams."""
    azimuths_deg = beam_azimuths_deg(array, array.beam_count)
    spacing_deg = array.span_deg / array.beam_count
    weights = geometry.steer(azimuths_deg, array.elevation_deg)

    def gains(aside_deg: float) -> Real:
        response = geometry.response(azimuths_deg + aside_deg, array.elevation_deg)
        return np.abs(np.sum(weights * response, axis=1)) ** 2

    least = gains(0) * 10 ** (-COARSE_LOSS_DB / 10)
    stride = 1
    while stride < array.beam_count and (gains((stride + 1) / 2 * spacing_deg) > least).all():
        stride += 1
    return stride


@lru_cache(maxsize=16)
def _coarse_sets(array: Array, carrier_hz: float) -> list[list[int]]:
    codebook = Codebook.of(array, carrier_hz)
    if array.patterns:
        return coarse_sets(codebook.patterns.gains)
    return coarse_sets(codebook.gains(*sphere_deg(Geometry.of(array, carrier_hz)).T))


def _steps_apart(neighbours: list[list[int]]) -> Real:
    """Beams that no chain of neighbours joins count as further apart than any others."""
    from scipy.sparse.csgraph import shortest_path  # slow to import, and seldom needed

    count = len(neighbours)
    is_adjacent = np.zeros((count, count), bool)
    for beam, others in enumerate(neighbours):
        is_adjacent[beam, others] = True
    steps = shortest_path(is_adjacent, "D", directed=False, unweighted=True)
    return np.minimum(steps, count).astype(np.float32)


class Layout:
    """The pairs of a BS beam and an MS beam, and how near each is to the others."""

    def __init__(self, bs: Beams, ms: Beams) -> None:
        self.bs = bs
        self.ms = ms
        self.grid = Grid(bs.count, ms.count)
        self.pairs = self.grid.pairs()
        self.coarse_count = int(len(self.pairs) // (bs.stride * ms.stride))

    @classmethod
    def of(cls, bench: config.Bench) -> Self:
        """Lay out a bench's two codebooks. The layout keeps none of the bench's settings."""
        carrier_hz = bench.signal.carrier_hz
        return cls(Beams.of(bench.bs.array, carrier_hz), Beams.of(bench.ms.array, carrier_hz))

    def neighbours(self, pair: Pair) -> list[Pair]:
        """List the pairs that are one beam aside at one end.

        Those that change the MS's beam come first, because they need no signalling.
        """
        return [Pair(pair.bs, ms) for ms in self.ms.neighbours[pair.ms]] + [
            Pair(bs, pair.ms) for bs in self.bs.neighbours[pair.bs]
        ]

    def around(self, centre: Pair) -> Iterator[Pair]:
        """Yield every pair once, outward from `centre`."""
        yield centre
        yield from (nearest := self.neighbours(centre))
        given = {centre, *nearest}
        # The BS's distance counts a little more, so that ties go to the MS.
        squared = 1.0001 * self.bs.apart[centre.bs, :, None] ** 2 + self.ms.apart[centre.ms] ** 2
        for index in squared.ravel().argsort(kind="stable").tolist():
            if (pair := self.pairs[index]) not in given:
                yield pair

    def beams_apart(self, one: Pair, other: Pair) -> float:
        """Return how many beams apart two pairs are, at the end where they differ more."""
        return max(self.bs.apart.item(one.bs, other.bs), self.ms.apart.item(one.ms, other.ms))

    def coarse(self, turn: int = 0) -> list[list[Pair]]:
        """Return about `coarse_count` pairs that between them hear any path, a row a BS beam.

        Each successive `turn` gives other pairs.
        """
        laps, bs_set = divmod(turn, len(self.bs.coarse))
        ms_beams = self.ms.coarse[(bs_set + laps) % len(self.ms.coarse)]
        return [[Pair(bs, ms) for ms in ms_beams] for bs in self.bs.coarse[bs_set]]

"""A codebook's beam patterns, which tell what a reading on one beam says about the others."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from testbed.core.interfaces import Complex, Real
from testbed.phy.arrays import Geometry, read_only
from testbed.phy.beam_gains import BeamGains, WeightGains

_AZIMUTH_STEPS_PER_BEAM = 6
_AZIMUTH_STEPS = 360, 1440  # the fewest and the most
_ELEVATION_STEP_DEG = 5
_ELEVATION_SPREAD_DEG = 10  # of paths, beyond the elevations that the beams point to
_CELL_SHARPNESS = 8
_MOST_GAINS = 2**24  # 64 MB. Only hundreds of beams at many elevations would need more
_BLOCK = 2**20  # gains are worked on so many at a time, to bound the memory used


@dataclass(frozen=True, eq=False)
class Patterns:
    """The gain of each beam towards a grid of directions. Its arrays are read-only."""

    directions_deg: Real
    """Directions x (azimuth, elevation)."""
    gains: Real
    """Beams x directions, as power ratios."""
    prior: Real
    """How likely a path is to come from each direction. It adds up to 1."""

    @classmethod
    def of(cls, geometry: Geometry, weights: Complex, beams_deg: Real) -> Self:
        """Compute the patterns of `weights`, whose beams point to `beams_deg`."""
        return cls.sampled(WeightGains(geometry, weights), beams_deg)

    @classmethod
    def sampled(cls, source: BeamGains, beams_deg: Real) -> Self:
        """Take the gains of beams that point to `beams_deg` from any source."""
        beams = len(beams_deg)
        lowest, highest = beams_deg[:, 1].min(), beams_deg[:, 1].max()
        reach = 2 * _ELEVATION_SPREAD_DEG
        elevations = np.arange(lowest - reach, highest + reach + 1, _ELEVATION_STEP_DEG)
        elevations = elevations[np.abs(elevations) < 90]
        wanted = min(_AZIMUTH_STEPS_PER_BEAM * beams, _MOST_GAINS // (beams * len(elevations)))
        steps = np.clip(wanted, *_AZIMUTH_STEPS)
        grid = np.meshgrid(360 * np.arange(steps) / steps, elevations)
        azimuth, elevation = (each.ravel() for each in grid)
        gains = np.hstack(
            [
                source.towards(azimuth[each], elevation[each])
                for each in _blocks(beams, len(azimuth))
            ]
        )
        beyond = elevation - elevation.clip(lowest, highest)
        prior = np.exp(-0.5 * (beyond / _ELEVATION_SPREAD_DEG) ** 2)
        return cls(*map(read_only, (np.stack([azimuth, elevation], 1), gains, prior / prior.sum())))

    def __deepcopy__(self, memo: dict[int, object]) -> Self:
        """Nothing in it can change, so every scheme may have the same one."""
        return self

    @cached_property
    def _mean_gains(self) -> Real:
        """Beams x beams: the row's mean gain for the paths that the column is best for."""
        beams = len(self.gains)
        sums, totals = np.zeros((beams, beams), self.gains.dtype), np.zeros(beams, self.gains.dtype)
        for block in _blocks(*self.gains.shape):
            gains = self.gains[:, block]
            best = gains.max(axis=0) + 1e-12
            # The floor keeps out denormal numbers, which are very slow to multiply.
            shares = np.maximum(gains / best, 1e-3) ** _CELL_SHARPNESS
            # A path counts for more where the array hears it well, since only those make links.
            cells = shares * (self.prior[block] * best).astype(np.float32)
            sums += gains @ cells.T
            totals += cells.sum(axis=1)
        return read_only(sums / (totals + 1e-30) + 1e-12)

    @cached_property
    def overlap(self) -> Real:
        """Beams x beams: the share of a path's power on its best beam (column) that a row gets."""
        return read_only(np.minimum(self._mean_gains / self._mean_gains.diagonal(), 1))

    @cached_property
    def peak_db(self) -> Real:
        """Each beam's gain for its own paths, relative to the strongest beam's."""
        own = self._mean_gains.diagonal()
        return read_only(10 * np.log10(own / own.max()))


def _blocks(beams: int, directions: int) -> Iterator[slice]:
    size = _BLOCK // beams
    return (slice(first, first + size) for first in range(0, directions, size))

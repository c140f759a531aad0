"""A codebook's beam patterns, which tell what a reading on one beam says about the others."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from testbed.core.interfaces import Real
from testbed.phy.arrays import Geometry

_AZIMUTH_STEPS_PER_BEAM = 6
_AZIMUTH_STEPS = 360, 1440  # the fewest and the most
_ELEVATION_STEP_DEG = 5
_ELEVATION_SPREAD_DEG = 10  # of paths, beyond the elevations that the beams point to
_CELL_SHARPNESS = 8


@dataclass(frozen=True, eq=False)
class Patterns:
    """The gain of each beam towards a grid of directions."""

    directions_deg: Real
    """Directions x (azimuth, elevation)."""
    gains: Real
    """Beams x directions, as power ratios."""
    prior: Real
    """How likely a path is to come from each direction. It adds up to 1."""

    @classmethod
    def of(cls, geometry: Geometry, weights: np.ndarray, beams_deg: Real) -> Self:
        """Compute the patterns of `weights`, whose beams point to `beams_deg`."""
        steps = np.clip(_AZIMUTH_STEPS_PER_BEAM * len(weights), *_AZIMUTH_STEPS)
        lowest, highest = beams_deg[:, 1].min(), beams_deg[:, 1].max()
        reach = 2 * _ELEVATION_SPREAD_DEG
        elevations = np.arange(lowest - reach, highest + reach + 1, _ELEVATION_STEP_DEG)
        grid = np.meshgrid(360 * np.arange(steps) / steps, elevations[np.abs(elevations) < 90])
        azimuth, elevation = (each.ravel() for each in grid)
        gains = np.abs(weights @ geometry.response(azimuth, elevation).T) ** 2
        beyond = elevation - elevation.clip(lowest, highest)
        prior = np.exp(-0.5 * (beyond / _ELEVATION_SPREAD_DEG) ** 2)
        return cls(np.stack([azimuth, elevation], 1), gains, prior / prior.sum())

    @cached_property
    def _mean_gains(self) -> Real:
        """Beams x beams: the row's mean gain for the paths that the column is best for."""
        best = self.gains.max(axis=0) + 1e-12
        # A path counts for more where the array hears it well, since only those make links.
        cells = (self.gains / best) ** _CELL_SHARPNESS * (self.prior * best).astype(np.float32)
        return self.gains @ cells.T / (cells.sum(axis=1) + 1e-30) + 1e-12

    @cached_property
    def overlap(self) -> Real:
        """Beams x beams: the share of a path's power on its best beam (column) that a row gets."""
        return np.minimum(self._mean_gains / self._mean_gains.diagonal(), 1)

    @cached_property
    def peak_db(self) -> Real:
        """Each beam's gain for its own paths, relative to the strongest beam's."""
        own = self._mean_gains.diagonal()
        return 10 * np.log10(own / own.max())

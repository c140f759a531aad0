"""How the beams of one end relate to each other. It is all that the shipped model knows of them."""

from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from testbed.core.interfaces import Index, Real
from testbed.core.readings import Pair
from testbed.phy.arrays import unit_vectors
from testbed.phy.codebook import Codebook

KERNEL_FEATURES = 16
_DEEPEST_DB = -25.0  # nulls are shallower on a real array than on paper
_BEAM_EDGE_DB = -2.5
_WIDEST_NEAR_DEG = 30


class BeamRelations:
    """Overlaps and angles between the serving beams of a codebook.

    A path moves at most `reach` beam widths from one reading to the next.
    """

    def __init__(self, codebook: Codebook, reach: float) -> None:
        patterns = codebook.patterns
        self.count = len(codebook.azimuth_deg)
        self.azimuth_deg = codebook.azimuth_deg
        self.overlap = patterns.overlap.astype(np.float32)
        self.overlap_db = np.maximum(10 * np.log10(self.overlap), _DEEPEST_DB)
        self._peak_db = patterns.peak_db
        self._elevation_deg = codebook.elevation_deg
        self._pointing = unit_vectors(self.azimuth_deg, self._elevation_deg)
        self.apart_deg = np.degrees(np.arccos((self._pointing @ self._pointing.T).clip(-1, 1)))
        edges_deg = np.where(self.overlap_db < _BEAM_EDGE_DB, self.apart_deg, 90).min(axis=0)
        self.width_deg = max(float(np.median(edges_deg)), 0.5)
        near_deg = max(min(reach * self.width_deg, _WIDEST_NEAR_DEG), 1.1 * self.width_deg)
        self.is_near = self.apart_deg <= near_deg
        self.left_deg = (self.azimuth_deg - self.azimuth_deg[:, None] + 180) % 360 - 180
        self._turned: dict[int, Index] = {}

    def turned(self, by_deg: float) -> Index:
        """For each beam, give the one that takes its paths once they have moved to the left."""
        key = round(by_deg) % 360
        if key not in self._turned:
            moved = unit_vectors(self.azimuth_deg + key, self._elevation_deg)
            nearest = (moved @ self._pointing.T).argmax(axis=1)
            self._turned[key] = nearest if key else np.arange(self.count)
        return self._turned[key]

    @cached_property
    def turned_like(self) -> Index:
        """Turns x beams: `turned` for every whole degree."""
        return np.stack([self.turned(degrees) for degrees in range(360)])

    @cached_property
    def blur(self) -> Real:
        """Beams x beams: spreads a value over the main lobe."""
        return np.exp(-((self.apart_deg / self.width_deg) ** 2)).astype(np.float32)

    @cached_property
    def wide_blur(self) -> Real:
        """Beams x beams: spreads a value over a few beam widths, and keeps its sum."""
        spread = np.exp(-((self.apart_deg / (2.5 * self.width_deg)) ** 2))
        return (spread / spread.sum(axis=0)).astype(np.float32)

    def kernel_features(self) -> Real:
        """Describe each beam (columns) as seen from each (rows), in `KERNEL_FEATURES` numbers."""
        widths = self.apart_deg / self.width_deg
        left = np.radians(self.left_deg)
        close = np.exp(-((widths / 2) ** 2))
        features = (
            self.overlap,
            self.overlap_db / 10 + 1,
            self.overlap_db.T / 10 + 1,
            np.eye(self.count),
            np.exp(-(widths**2)),
            close,
            np.exp(-((widths / 5) ** 2)),
            close * self.left_deg / self.width_deg,
            close * (self._elevation_deg - self._elevation_deg[:, None]) / self.width_deg,
            np.sin(left),
            np.cos(left),
            np.sin(2 * left),
            np.cos(2 * left),
            np.exp(-((self.apart_deg / 20) ** 2)),
            np.exp(-((self.apart_deg / 35) ** 2)) * self.left_deg / 20,
            np.broadcast_to(np.maximum(self._peak_db, -20) / 10, widths.shape),
        )
        return np.stack(features, axis=2, dtype=np.float32)


class PairRelations:
    """Both ends' relations. The MS turns, so its paths move faster than the BS's."""

    def __init__(self, bs: Codebook, ms: Codebook) -> None:
        self.bs = BeamRelations(bs, reach=1.5)
        self.ms = BeamRelations(ms, reach=2.3)
        self.shape = self.bs.count, self.ms.count

    def overlap_db(self, bs: int, ms: int, path_bs: int, path_ms: int) -> float:
        """Return how far below its best pair a path is heard on the pair `bs`, `ms`."""
        return self.bs.overlap_db.item(bs, path_bs) + self.ms.overlap_db.item(ms, path_ms)

    def beside(self, pair: Pair) -> NDArray[np.bool_]:
        """Return which pairs may be on the same path as `pair`, as BS beams x MS beams."""
        return self.bs.is_near[pair.bs, :, None] & self.ms.is_near[pair.ms]

"""Draws arrays and codebooks, and works out what their beams hear of a walk."""

from typing import Any, NamedTuple, Self

import numpy as np
from numpy.random import Generator

from testbed.core.array_config import Array
from testbed.core.interfaces import Complex, Real
from testbed.phy.arrays import Geometry, unit_norm
from testbed.phy.beam_gains import LobeGains, WeightGains
from testbed.phy.codebook import Codebook
from testbed.sim.scene import Paths

_CARRIER_HZ = 28e9  # the arrays are drawn in wavelengths, so any would do
# The shares of codebooks with many uneven lobes, and of those known by their directions alone.
_RAGGED, _DIRECTIONS_ONLY = 0.1, 0.06


class BuiltArray(NamedTuple):
    """An array as it was designed, which a scheme knows, and as it was built, which it does not."""

    codebook: Codebook
    geometry: Geometry
    weights: Complex
    is_flat: bool

    @classmethod
    def draw(cls, rng: Generator, elements: int) -> Self:
        """Draw a ring, a line or a panel of about this many elements."""
        settings = (_ring, _line, _panel)[rng.choice(3, p=(0.68, 0.16, 0.16))](rng, elements)
        array = Array(**settings)
        codebook = Codebook.of(array, _CARRIER_HZ)
        geometry, weights = Geometry.of(array, _CARRIER_HZ), codebook.weights
        kind = rng.random()
        if kind < _RAGGED:
            size, spread = weights.shape, rng.uniform(0.4, 1)
            weights = weights * np.exp(rng.normal(0, 0.3, size) + 1j * rng.normal(0, spread, size))
            weights = unit_norm(weights) * 10 ** rng.normal(0, 0.06, (len(weights), 1))
            weights = weights.astype(np.complex64)
            codebook = codebook.with_gains(WeightGains(geometry, weights))
        elif kind < _RAGGED + _DIRECTIONS_ONLY:
            codebook = codebook.with_gains(LobeGains.of(codebook.directions_deg, None))
        quality = rng.choice([0, 1, 1, 3])
        errors = rng.normal(0, quality * np.array([[0.05], [0.08]]), (2, array.elements))
        built = (weights * np.exp(errors[0] + 1j * errors[1])).astype(np.complex64)
        return cls(codebook, geometry, built, array.is_planar)

    def hears(self, azimuth_deg: Real, elevation_deg: Real) -> Complex:
        """Return each beam's response to each path, as steps x paths x beams."""
        return self.geometry.response(azimuth_deg, elevation_deg) @ self.weights.T


def gains_db(paths: Paths, bs: BuiltArray, ms: BuiltArray, is_narrowband: bool) -> Real:
    """Return every pair's gain, as steps x pairs. Paths add in power unless `is_narrowband`."""
    sent = bs.hears(paths.aod_az_deg, paths.aod_el_deg) * paths.gain[..., None].astype(np.complex64)
    received = ms.hears(paths.aoa_az_deg, paths.aoa_el_deg)
    if is_narrowband:
        power = np.abs(sent.mT @ received) ** 2
    else:
        power = np.abs(sent.mT) ** 2 @ np.abs(received) ** 2
    return 10 * np.log10(power.reshape(len(power), -1) + 1e-25)


def _ring(rng: Generator, elements: int) -> dict[str, Any]:
    return {
        "elements": elements,
        "beams": min(round(elements * rng.choice([1, 1.5, 2, 2, 2, 2, 2, 3])), 72),
        "element": "patch" if rng.random() < 0.2 else "isotropic",
    }


def _line(rng: Generator, elements: int) -> dict[str, Any]:
    columns = max(elements // rng.choice([1, 2]), 4)
    return {
        "rows": 1,
        "columns": int(columns),
        "element": "patch",
        "facing_deg": 0,
        "span_deg": rng.uniform(100, 140),
        "beams": round(columns * rng.uniform(1.1, 2)),
    }


def _panel(rng: Generator, elements: int) -> dict[str, Any]:
    columns, rows = int(np.clip(elements // 3, 3, 8)), int(rng.choice([2, 4]))
    azimuths_deg = np.linspace(-60, 60, round(columns * rng.uniform(1.4, 2.3)))
    elevations_deg = np.linspace(-1, 1, rng.integers(2, 4)) * rng.uniform(12, 24)
    return {
        "rows": rows,
        "columns": columns,
        "element": "patch",
        "azimuths_deg": tuple(azimuths_deg.tolist()),
        "elevations_deg": tuple(elevations_deg.tolist()),
    }

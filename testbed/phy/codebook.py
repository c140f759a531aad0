"""Flat and cascaded codebooks. Beam b of a stage of B points at 360 b / B degrees."""

import hashlib
import json
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from testbed.core.array_config import Array
from testbed.core.interfaces import Complex, Real
from testbed.phy.arrays import Geometry, quantise, unit_norm, unit_vectors

_WIDEST_STAGE_BEAMS = 4
_SYNTHESIS_ROUNDS = 60


@dataclass(frozen=True, eq=False)
class Codebook:
    """One array's beams: their weights, directions and neighbours. Its arrays are read-only."""

    weights: Complex
    """Beams x elements, as the array can set them. They multiply the elements' signals.

    The serving beams, on which links are held, come first. A cascade's wide beams follow.
    """
    stages: tuple[range, ...]
    """The rows of `weights` in each stage, from the widest to the serving beams."""
    azimuth_deg: Real
    """The azimuth of each serving beam."""
    elevation_deg: Real
    """The elevation of each serving beam."""
    id: str
    """A hash of the elements' positions and the serving beams."""
    _neighbours: tuple[tuple[int, ...], ...]

    @classmethod
    def of(cls, array: Array, carrier_hz: float) -> Self:
        """Build the codebook that a bench's `array` table describes."""
        geometry, count = Geometry.of(array, carrier_hz), array.beam_count
        azimuth_deg = beam_azimuths_deg(array, count)
        blocks = [geometry.steer(azimuth_deg, array.elevation_deg)]
        stages = [range(count)]
        while array.codebook == "cascaded" and (count := count // 2) >= _WIDEST_STAGE_BEAMS:
            blocks.append(_sector_beams(geometry, count, array))
            stages.insert(0, range(stages[0].stop, stages[0].stop + count))
        apart = spacings_apart(azimuth_deg, array.span_deg / array.beam_count)
        return cls(
            _read_only(quantise(np.concatenate(blocks), array)),
            tuple(stages),
            _read_only(azimuth_deg),
            _read_only(np.full(array.beam_count, float(array.elevation_deg))),
            codebook_id(array, carrier_hz),
            tuple(tuple(np.flatnonzero((row > 0) & (row <= 1)).tolist()) for row in apart),
        )

    @property
    def neighbours(self) -> list[list[int]]:
        """For each serving beam, the beams that point next to it."""
        return [list(each) for each in self._neighbours]

    def nearest(self, azimuth_deg: float, elevation_deg: float = 0) -> int:
        """Return the serving beam that points closest to a direction."""
        pointing = unit_vectors(self.azimuth_deg, self.elevation_deg)
        return int((pointing @ unit_vectors(azimuth_deg, elevation_deg)).round(12).argmax())


def _read_only(values: NDArray[Any]) -> NDArray[Any]:
    return np.frombuffer(values.tobytes(), values.dtype).reshape(values.shape)


def spacings_apart(azimuths_deg: Real, spacing_deg: float) -> Real:
    """Return the angle between every two evenly spaced beams, in beam spacings."""
    apart_deg = np.abs((azimuths_deg[:, None] - azimuths_deg + 180) % 360 - 180)
    return (apart_deg / spacing_deg).round(3).astype(np.float32)


def beam_azimuths_deg(array: Array, count: int) -> Real:
    if array.span_deg == 360:
        return 360 * np.arange(count) / count
    # A flat array cannot tell front from back, so its beams share a sector about where it faces.
    return (array.facing_deg or 0) + array.span_deg * ((np.arange(count) + 0.5) / count - 0.5)


def geometry_id(array: Array, carrier_hz: float) -> str:
    """Hashed from rounded positions, not weights, whose last bits differ between processors."""
    geometry = Geometry.of(array, carrier_hz)
    faces = np.zeros(0) if geometry.faces is None else geometry.faces
    return _digest(
        [np.rint(part * 1000).astype(int).tolist() for part in (geometry.positions, faces)]
    )


def codebook_id(array: Array, carrier_hz: float) -> str:
    """Equal for two arrays whose serving beams are the same."""
    pointing = [*beam_azimuths_deg(array, array.beam_count), array.elevation_deg]
    return _digest([geometry_id(array, carrier_hz), [round(1000 * angle) for angle in pointing]])


def _digest(description: object) -> str:
    return hashlib.sha256(json.dumps(description).encode()).hexdigest()[:16]


def _sector_beams(geometry: Geometry, count: int, array: Array) -> Complex:
    """Beams that each fill a sector: fit its magnitude, leaving the far-field phase free."""
    angles = beam_azimuths_deg(array, max(360, 8 * array.elements))
    response = geometry.response(angles, array.elevation_deg).astype(np.complex128)
    gram = response.conj().T @ response
    # Regularised: an exact fit would be superdirective, and lose its gain to element errors.
    ridge = 0.05 * np.trace(gram).real / len(gram) * np.eye(len(gram))
    fit = np.linalg.solve(gram + ridge, response.conj().T).T
    centres = beam_azimuths_deg(array, count)
    inside = np.abs((angles - centres[:, None] + 180) % 360 - 180) <= array.span_deg / count / 2
    wanted = inside.astype(float)
    weights = quantise(wanted @ fit, array)
    for _ in range(_SYNTHESIS_ROUNDS):
        pattern = weights @ response.T
        level = np.abs(pattern) + 1e-9
        # Ask for more wherever the sector is weaker than its mean, which fills its holes.
        mean = (level * inside).sum(axis=1, keepdims=True) / inside.sum(axis=1, keepdims=True)
        wanted *= np.clip(mean / level, 0.5, 2) ** 0.3
        weights = quantise((wanted * pattern / level) @ fit, array)
    return unit_norm(weights)

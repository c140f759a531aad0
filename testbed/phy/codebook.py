"""Flat and cascaded codebooks. Beam b of a stage of B points at 360 b / B degrees."""

import hashlib
import json
from dataclasses import dataclass
from typing import Self

import numpy as np

from testbed.core.array_config import Array
from testbed.core.interfaces import Complex, Real
from testbed.phy.arrays import Geometry, quantise, unit_norm

_WIDEST_STAGE_BEAMS = 4
_SYNTHESIS_ROUNDS = 60


@dataclass(frozen=True)
class Codebook:
    """`stages` are ranges of rows of `weights`, from widest to narrowest.

    The narrowest stage, on which links are served, holds the first rows, so its beams keep their
    numbers whether or not wider ones exist.
    """

    weights: Complex
    stages: tuple[range, ...]

    @classmethod
    def of(cls, array: Array, carrier_hz: float) -> Self:
        geometry, count = Geometry.of(array, carrier_hz), array.beam_count
        blocks = [geometry.steer(beam_azimuths_deg(array, count), array.elevation_deg)]
        stages = [range(count)]
        while array.codebook == "cascaded" and (count := count // 2) >= _WIDEST_STAGE_BEAMS:
            blocks.append(_sector_beams(geometry, count, array))
            stages.insert(0, range(stages[0].stop, stages[0].stop + count))
        return cls(quantise(np.concatenate(blocks), array), tuple(stages))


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

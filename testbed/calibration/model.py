"""Models how the probe's signal reaches each element, apart from the element's own error."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from testbed.core.interfaces import Complex, Real
from testbed.phy.arrays import PATCH_PEAK_AMPLITUDE, Geometry

COUPLED_NEIGHBOURS = 2
_ECHO_PATH = 1.5  # an echo's path against the direct one; it sets only the wavefront's curve


class Echo(NamedTuple):
    """A reflection of the probe, with its azimuth and amplitude relative to the direct path."""

    offset_deg: float
    amplitude: complex


@dataclass(frozen=True)
class Range:
    """An array and the probe's position, as the array sees it before it is turned."""

    geometry: Geometry
    azimuth_deg: float
    elevation_deg: float
    distance: float  # in wavelengths

    def direct(self, turns_deg: Real) -> Complex:
        """Return each element's response to the direct path, as turns x elements."""
        azimuth_deg = self.azimuth_deg - turns_deg
        return self.geometry.response(azimuth_deg, self.elevation_deg, self.distance)

    def echo(self, turns_deg: Real, offset_deg: float | Real) -> Complex:
        """Return each element's response to an echo from `offset_deg` beside the probe."""
        azimuth_deg = self.azimuth_deg - turns_deg + offset_deg
        return self.geometry.response(azimuth_deg, self.elevation_deg, _ECHO_PATH * self.distance)

    def field(
        self, turns_deg: Real, echoes: Sequence[Echo], coupling: Sequence[complex]
    ) -> Complex:
        """Return the sum of the direct path and the echoes, after coupling, as turns x elements."""
        field = self.direct(turns_deg).astype(complex)
        for echo in echoes:
            field += echo.amplitude * self.echo(turns_deg, echo.offset_deg)
        return field @ coupling_matrix(self.neighbours, coupling)

    def faces_probe(self, turns_deg: Real) -> Real:
        """Return how squarely each element faces the probe at its best turn, as a cosine."""
        if self.geometry.faces is None:
            return np.ones(len(self.geometry.positions))
        gains = np.abs(self.geometry.response(self.azimuth_deg - turns_deg, self.elevation_deg))
        return gains.max(axis=0) / PATCH_PEAK_AMPLITUDE

    @cached_property
    def neighbours(self) -> list[Real]:
        """The pairs of elements that couple, as `neighbours_of` marks them."""
        return neighbours_of(self.geometry)


def neighbours_of(geometry: Geometry) -> list[Real]:
    """Return a matrix that marks the nearest pairs of elements, and one for the next nearest."""
    apart = np.linalg.norm(geometry.positions[:, None] - geometry.positions, axis=-1)
    marks: list[Real] = []
    beyond = 1e-6
    while len(marks) < COUPLED_NEIGHBOURS and (apart > beyond).any():
        within = 1.1 * apart[apart > beyond].min()
        marks.append(((apart > beyond) & (apart <= within)).astype(float))
        beyond = within
    return marks or [np.zeros_like(apart)]


def coupling_matrix(neighbours: list[Real], coupling: Sequence[complex]) -> Complex:
    """Return the matrix that mixes each element's signal into its neighbours'."""
    matrix = np.eye(len(neighbours[0]), dtype=complex)
    for marks, amount in zip(neighbours, coupling, strict=False):
        matrix += amount * marks
    return matrix


def mismatch_db(measured: Complex, expected: Complex) -> Real:
    """Return each row's loss of gain from steering for `expected` if the truth is `measured`."""
    norms = np.linalg.norm(measured, axis=-1) * np.linalg.norm(expected, axis=-1)
    return -20 * np.log10(np.abs(np.vecdot(expected, measured)) / (norms + 1e-300) + 1e-9)

"""Where an array's elements are, how they respond to a wave, and which weights they can set.

Azimuth is counter-clockwise from the x axis, on which a ring has element 0. The z axis points up.
"""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from testbed.core.array_config import Array
from testbed.core.interfaces import Complex, Real
from testbed.phy.budget import wavelength_m

# A patch radiates cos^2 of the angle off its face, which has a directivity of 6 (7.8 dBi).
PATCH_PEAK_AMPLITUDE = np.sqrt(6)
_PATCH_BACK_AMPLITUDE = 0.1


def unit_vectors(azimuth_deg: ArrayLike, elevation_deg: ArrayLike) -> Real:
    """Return the (x, y, z) of each direction, along a new last axis."""
    azimuth, elevation = np.broadcast_arrays(np.radians(azimuth_deg), np.radians(elevation_deg))
    flat = np.cos(elevation)
    return np.stack([flat * np.cos(azimuth), flat * np.sin(azimuth), np.sin(elevation)], axis=-1)


def read_only(values: NDArray[Any]) -> NDArray[Any]:
    """Return a copy that cannot be made writable again."""
    return np.frombuffer(values.tobytes(), values.dtype).reshape(values.shape)


def phasors(radians: Real) -> Complex:
    """Return exp(j radians) as complex64, many times faster than numpy's complex exp."""
    angle = radians.astype(np.float32, copy=False)
    result = np.empty(angle.shape, np.complex64)
    result.real, result.imag = np.cos(angle), np.sin(angle)
    return result


@dataclass(frozen=True)
class Geometry:
    """An ideal array's elements, from which steering vectors and patterns are computed."""

    positions: Real
    """Elements x (x, y, z), in wavelengths."""
    faces: Real | None = None
    """The direction that each patch faces, as elements x (x, y, z). None if they are isotropic."""

    @classmethod
    def of(cls, array: Array, carrier_hz: float) -> Self:
        """Return the geometry that an `array` table describes, such as `bench.ms.array`."""
        count = array.elements
        wavelength = wavelength_m(carrier_hz)
        if array.is_planar:
            positions = _panel(array, wavelength)
            outward_deg = np.zeros(count)
        elif array.positions_m:
            positions = np.array(array.positions_m) / wavelength
            outward = positions - positions.mean(axis=0)
            outward_deg = np.degrees(np.arctan2(outward[:, 1], outward[:, 0]))
        else:
            # By default the circumference is N half wavelengths.
            radius = array.radius_m / wavelength if array.radius_m else count / (4 * np.pi)
            outward_deg = 360 * np.arange(count) / count
            positions = radius * unit_vectors(outward_deg, 0)
        if array.element == "isotropic":
            return cls(positions)
        facing = outward_deg if array.facing_deg is None else np.full(count, array.facing_deg)
        return cls(positions, unit_vectors(facing, 0))

    def response(
        self,
        azimuth_deg: ArrayLike,
        elevation_deg: ArrayLike = 0,
        distance: ArrayLike | None = None,
    ) -> Complex:
        """Return the steering vector: each element's response to a source, along the last axis.

        The array's output is `weights @ response`. The source is `distance` wavelengths away, or
        in the far field if that is None.
        """
        directions = unit_vectors(azimuth_deg, elevation_deg)
        ahead = directions @ self.positions.T
        facing = None if self.faces is None else directions @ self.faces.T
        if distance is None:
            response = phasors(2 * np.pi * ahead)
        else:
            centre = np.asarray(distance)[..., None]
            own = np.sqrt(
                centre**2 - 2 * centre * ahead + np.vecdot(self.positions, self.positions)
            )
            own = np.maximum(own, 0.1 * centre)
            response = phasors(2 * np.pi * (centre - own))
            response *= centre / own
            if self.faces is not None:
                facing = (centre * facing - np.vecdot(self.positions, self.faces)) / own
        if facing is not None:
            response *= _patch_amplitude(facing)
        return response

    def element_amplitudes(self, azimuth_deg: ArrayLike, elevation_deg: ArrayLike = 0) -> Real:
        """Return the magnitude of each element's far-field response, along the last axis."""
        directions = unit_vectors(azimuth_deg, elevation_deg)
        if self.faces is None:
            return np.ones((*directions.shape[:-1], len(self.positions)))
        return _patch_amplitude(directions @ self.faces.T)

    def steer(self, azimuth_deg: ArrayLike, elevation_deg: ArrayLike = 0) -> Complex:
        """Return the unit-norm weights with the most gain in each direction."""
        return unit_norm(self.response(azimuth_deg, elevation_deg).conj())

    def gain_db(
        self, weights: Complex, azimuth_deg: ArrayLike, elevation_deg: ArrayLike = 0
    ) -> Real:
        """Return the gain of unit-norm weights over an isotropic element, as beams x directions."""
        power = np.abs(weights @ self.response(azimuth_deg, elevation_deg).T) ** 2
        return 10 * np.log10(np.maximum(power, 1e-30))


def _patch_amplitude(cosine_off_face: Real) -> Real:
    return PATCH_PEAK_AMPLITUDE * np.maximum(cosine_off_face, _PATCH_BACK_AMPLITUDE)


def _panel(array: Array, wavelength: float) -> Real:
    """Positions row by row from the bottom, each row from left to right as seen from in front."""
    rows, columns = array.rows or 1, array.columns or 1
    across = array.spacing_m / wavelength if array.spacing_m else 0.5
    up = array.row_spacing_m / wavelength if array.row_spacing_m else across
    row, column = np.divmod(np.arange(array.elements), columns)
    along_row = unit_vectors((array.facing_deg or 0) + 90, 0)
    positions = np.outer(across * (column - (columns - 1) / 2), along_row)
    positions[:, 2] = up * (row - (rows - 1) / 2)
    return positions


def unit_norm(weights: Complex) -> Complex:
    """Scale each beam to a total power of 1. A beam of zeros stays as it is."""
    norm = np.linalg.norm(weights, axis=-1, keepdims=True)
    return (weights / np.where(norm > 0, norm, 1)).astype(np.complex64)


def peak_norm(weights: Complex) -> Complex:
    """Scale each beam so that its largest weight has a magnitude of 1."""
    peak = np.abs(weights).max(axis=-1, keepdims=True)
    return (weights / np.where(peak > 0, peak, 1)).astype(np.complex64)


def quantise(weights: Complex, array: Array) -> Complex:
    """Round weights to what the phase shifters and attenuators can set, and give them unit norm."""
    phase_step = 2 * np.pi / 2**array.phase_bits
    phase = np.round(np.angle(weights) / phase_step) * phase_step
    wanted = np.abs(peak_norm(weights))
    steps = np.round(-20 * np.log10(np.maximum(wanted, 1e-30)) / array.gain_step_db)
    steps = np.minimum(steps, array.gain_range_db // array.gain_step_db)
    amplitude = 10 ** (-steps * array.gain_step_db / 20)
    amplitude[wanted < amplitude / 2] = 0  # nearer to off than to the weakest setting
    return unit_norm(amplitude * np.exp(1j * phase))

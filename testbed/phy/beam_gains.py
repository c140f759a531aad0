"""Each beam's gain in any direction: from weights, from measurements, or from where it points."""

from dataclasses import dataclass
from typing import Protocol, Self

import numpy as np

from testbed.core.interfaces import Complex, Real
from testbed.core.pattern_file import AZIMUTHS, PatternFile
from testbed.phy.arrays import Geometry, read_only, unit_vectors

_AZIMUTH_DEG = 360 * np.arange(AZIMUTHS) / AZIMUTHS
_SIDE_LOBES_DB = -20
# Codebooks' beams cross 0.5 to 3 dB below their peaks. This width has them cross at 1.3 dB.
_WIDTH_IN_SPACINGS = 1.5
_FAN_WIDTH_DEG = 60  # along an axis on which the beams are not spread
_WIDEST_GAP_DEG = 30  # that is bridged, unless the measurements are all further apart
_FADE_DEG = 10  # beyond the measured azimuths, down to the side lobes' level
_FRONT_PREFERENCE_DB = 1
_SMOOTHING_CELLS = 2 * AZIMUTHS / 360  # 2 degrees


class BeamGains(Protocol):
    """A source of the serving beams' gains. Its arrays are read-only."""

    def towards(self, azimuth_deg: Real, elevation_deg: Real) -> Real:
        """Return the gains over an isotropic antenna, as power ratios, beams x directions."""


@dataclass(frozen=True, eq=False)
class WeightGains:
    """The gains of weights on an ideal array."""

    geometry: Geometry
    weights: Complex

    def towards(self, azimuth_deg: Real, elevation_deg: Real) -> Real:
        """Return the gains, as beams x directions."""
        return np.abs(self.weights @ self.geometry.response(azimuth_deg, elevation_deg).T) ** 2


@dataclass(frozen=True, eq=False)
class LobeGains:
    """One main lobe for each beam, parabolic in dB, over side lobes of an even level."""

    directions_deg: Real
    widths_deg: tuple[float, float]
    """Between the half-power points, in azimuth and in elevation."""

    @classmethod
    def of(cls, directions_deg: Real, width_deg: float | None) -> Self:
        """Give beams a width, or if that is None, one that suits their spacing."""
        spacings = _spacings_deg(directions_deg)
        if width_deg and not any(spacings):
            return cls(read_only(directions_deg), (width_deg, width_deg))
        across, up = (
            (width_deg or _WIDTH_IN_SPACINGS * each)
            if each
            else max(_FAN_WIDTH_DEG, width_deg or 0)
            for each in spacings
        )
        return cls(read_only(directions_deg), (across, up))

    def towards(self, azimuth_deg: Real, elevation_deg: Real) -> Real:
        """Return the gains, as beams x directions."""
        across, up = _offsets_deg(self.directions_deg, azimuth_deg, elevation_deg)
        width, height = self.widths_deg
        level_db = np.maximum(-12 * ((across / width) ** 2 + (up / height) ** 2), _SIDE_LOBES_DB)
        # The usual estimate of a lobe's directivity, and side lobes that radiate no more than it.
        peak = max(30_000 / (width * height), 1)
        floor = min(peak * 10 ** (_SIDE_LOBES_DB / 10), 0.5)
        main = peak * np.exp(level_db * np.float32(np.log(10) / 10))
        return np.where(level_db > _SIDE_LOBES_DB, main, floor).astype(np.float32)


def _offsets_deg(beams_deg: Real, azimuth_deg: Real, elevation_deg: Real) -> tuple[Real, Real]:
    """Beams x directions: how far each direction is to the side of each beam, and above it."""
    azimuth, elevation = beams_deg.T[..., None].astype(np.float32)
    across = (azimuth_deg.astype(np.float32) - azimuth + 180) % 360 - 180
    return across * np.cos(np.radians(elevation)), elevation_deg.astype(np.float32) - elevation


def _spacings_deg(directions_deg: Real) -> list[float]:
    """The usual angle to the next beam to the side, and to the next above or below. 0 is none."""
    across, up = map(np.abs, _offsets_deg(directions_deg, *directions_deg.T))
    apart = np.hypot(across, up)
    spacings = []
    for is_along in (across > up, up > across):
        nearest = np.where(is_along & (apart > 0.01), apart, np.inf).min(axis=1)
        found = nearest[np.isfinite(nearest)]
        spacings.append(float(np.median(found)) if 2 * len(found) > len(nearest) else 0)
    return spacings


@dataclass(frozen=True, eq=False)
class MeasuredGains:
    """Measured gains, with the gaps filled. Beyond the measured elevations, the last one holds."""

    elevations_deg: Real
    gain_db: Real
    """Beams x elevations x azimuths."""
    is_all_round: bool

    @classmethod
    def of(cls, file: PatternFile) -> Self:
        """Fill the gaps. The file's reference is unknown, so the mean gain is made 1."""
        table, elevations = file.gain_db, np.array(file.elevations_deg)
        floor_db = min(float(np.nanpercentile(table, 10)), _SIDE_LOBES_DB)
        for row in table.reshape(-1, AZIMUTHS):
            _bridge_gaps(row)
        is_all_round = bool(np.isfinite(table).any(axis=(0, 1)).all())
        for beam in table:
            _complete_rows(beam, floor_db)
        means = np.mean(10 ** (table / 10), axis=(0, 2))
        table -= 10 * np.log10(np.average(means, weights=np.cos(np.radians(elevations)) + 1e-6))
        return cls(read_only(elevations), read_only(table), is_all_round)

    def towards(self, azimuth_deg: Real, elevation_deg: Real) -> Real:
        """Return the gains, as beams x directions."""
        last = len(self.elevations_deg) - 1
        below, up = np.divmod(np.interp(elevation_deg, self.elevations_deg, range(last + 1)), 1)
        rows = below.astype(int)
        columns = np.rint(azimuth_deg * AZIMUTHS / 360).astype(int) % AZIMUTHS
        lower, upper = (
            self.gain_db[:, each, columns] for each in (rows, np.minimum(rows + 1, last))
        )
        return 10 ** ((lower + (upper - lower) * up.astype(np.float32)) / 10)

    def directions_deg(self, facing_deg: float | None) -> Real:
        """Return the middle of each beam's strongest lobe, as beams x (azimuth, elevation).

        Of lobes that are nearly equal, the one towards `facing_deg` is taken.
        """
        from scipy.ndimage import gaussian_filter1d  # slow to import, and seldom needed

        front = np.cos(np.radians(_AZIMUTH_DEG - (facing_deg or 0))) * (facing_deg is not None)
        directions = []
        for measured_db in self.gain_db:
            # Smoothed, so that one reading's noise does not pass for a lobe.
            power = 10 ** (measured_db / 10)
            beam = 10 * np.log10(gaussian_filter1d(power, _SMOOTHING_CELLS, mode="wrap"))
            top = (beam + _FRONT_PREFERENCE_DB / 2 * front).argmax()
            row, column = map(int, np.unravel_index(top, beam.shape))
            centred = np.roll(beam[row], AZIMUTHS // 2 - column)
            aside_deg = _lobe_middle(_AZIMUTH_DEG - 180, centred, AZIMUTHS // 2)
            elevation = _lobe_middle(self.elevations_deg, beam[:, column], row)
            directions.append((_AZIMUTH_DEG[column] + aside_deg, elevation))
        found = np.array(directions).round(1)
        lowest_deg = 0 if facing_deg is None and self.is_all_round else (facing_deg or 0) - 180
        found[:, 0] = (found[:, 0] - lowest_deg) % 360 + lowest_deg
        return found.round(1) + 0.0  # no negative zeros

    def centres(self) -> Real:
        """Return each beam's mean direction as (x, y, z), which is steadier than its peak."""
        directions = unit_vectors(_AZIMUTH_DEG, self.elevations_deg[:, None]).reshape(-1, 3)
        level_db = self.gain_db.reshape(len(self.gain_db), -1)
        weights = 10 ** ((level_db - level_db.max(axis=1, keepdims=True)) / 5)
        return weights @ directions / weights.sum(axis=1, keepdims=True)


def _bridge_gaps(row: Real) -> None:
    """Interpolate a row in azimuth, but not across a sector that was left out."""
    if len(known := np.flatnonzero(~np.isnan(row))) < 2:
        return
    gaps = np.diff(known, append=known[0] + AZIMUTHS)
    widest = max(_WIDEST_GAP_DEG * AZIMUTHS / 360, 1.5 * np.sort(gaps)[(len(gaps) - 1) // 2])
    columns = np.arange(AZIMUTHS)
    is_bridged = gaps[known.searchsorted(columns, "right") - 1] <= widest
    row[is_bridged] = np.interp(columns[is_bridged], known, row[known], period=AZIMUTHS)


def _complete_rows(beam: Real, floor_db: float) -> None:
    """Fill a beam's fullest row with side lobes, and each other row from the one next to it.

    So two cuts through a beam, as data sheets give them, make a whole pattern.
    """
    fullest = int(np.isfinite(beam).sum(axis=1).argmax())
    row, known = beam[fullest], np.flatnonzero(np.isfinite(beam[fullest]))
    unknown = np.flatnonzero(np.isnan(row))
    after = known.searchsorted(unknown)
    row[unknown] = floor_db
    for edge in (known[after - 1], known[after % len(known)]):
        away_deg = np.abs((_AZIMUTH_DEG[unknown] - _AZIMUTH_DEG[edge] + 180) % 360 - 180)
        faded_db = floor_db + (row[edge] - floor_db) * np.maximum(1 - away_deg / _FADE_DEG, 0)
        row[unknown] = np.maximum(row[unknown], faded_db)
    for at in (*range(fullest + 1, len(beam)), *range(fullest - 1, -1, -1)):
        row, inner = beam[at], beam[at - 1 if at > fullest else at + 1]
        is_known = np.isfinite(row)
        fall_db = row[is_known].max() - inner[is_known].max() if is_known.any() else 0
        row[~is_known] = np.minimum(inner[~is_known] + fall_db, np.nanmax(beam))


def _lobe_middle(angles_deg: Real, level_db: Real, top: int) -> float:
    """The centre of the unbroken stretch about `top` that is within 3 dB of it."""
    above_db = level_db - level_db[top] + 3
    stretches = np.cumsum(above_db <= 0)
    weights = np.where(stretches == stretches[top], above_db.clip(0), 0)
    return float(np.average(angles_deg, weights=weights))

"""Measures the gain and the phase shift that each setting of the gain control really gives.

Half of the array is turned down and rotated in phase, so that it beats against the other half.
"""

from collections.abc import Sequence

import numpy as np
from scipy.optimize import least_squares

from testbed.calibration.table import GainPoint
from testbed.core.interfaces import Complex, Real

_TURNS = np.exp(2j * np.pi * np.arange(12) / 12)
_MAX_STD = 0.07  # of a point, as a share of its amplitude: 0.6 dB and 4 degrees


def gain_patterns(response: Complex, levels_db: Sequence[float]) -> Complex:
    """Return the weights that measure the gain curve at each of `levels_db`."""
    in_phase = np.exp(-1j * np.angle(response))
    lowered = np.isin(np.arange(len(response)), np.abs(response).argsort()[::-2])
    factors = np.outer(10 ** (np.array(levels_db) / 20), _TURNS).reshape(-1, 1)
    return in_phase * np.where(lowered, factors, 1)


def fit_gain_curve(weights: Complex, power: Real, response: Complex) -> tuple[GainPoint, ...]:
    """Fit the readings of `gain_patterns`. Levels too weak to measure are left out."""
    level = np.abs(weights) / np.abs(weights).max(axis=1, keepdims=True)
    lowered = (level < 0.99) & (level > 0)
    asked_db = np.round(20 * np.log10(np.where(lowered, level, 1).min(axis=1)), 2)
    full, weak = (weights * ~lowered) @ response, (weights * lowered) @ response
    points = []
    for level_db in np.unique(asked_db[asked_db < 0])[::-1].tolist():
        rows = asked_db == level_db
        if rows.sum() > 3 and (ratio := _ratio(full[rows], weak[rows], np.sqrt(power[rows]))):
            made_db, phase_deg = level_db + 20 * np.log10(abs(ratio)), np.angle(ratio, deg=True)
            points.append(
                GainPoint(
                    asked_db=level_db, made_db=round(made_db, 2), phase_deg=round(phase_deg, 1)
                )
            )
    return tuple(points)


def _ratio(full: Complex, weak: Complex, amplitude: Real) -> complex | None:
    """The weak half's real signal over its intended one, or None if that is too uncertain."""

    def errors(values: Real) -> Real:
        return (
            np.abs(values[2] * full + complex(*values[:2]) * weak) - amplitude
        ) / amplitude.max()

    fit = least_squares(errors, [1, 0, 1])
    ratio = complex(*fit.x[:2]) / fit.x[2]
    variance = (
        2 * fit.cost / (len(amplitude) - 3) * np.trace(np.linalg.pinv(fit.jac.T @ fit.jac)[:2, :2])
    )
    return (
        ratio
        if 0 < np.sqrt(variance / 2 + 1e-12) < _MAX_STD * abs(ratio) and 0.1 < abs(ratio) < 10
        else None
    )

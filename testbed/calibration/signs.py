"""Finds channels whose phase code turns the signal the wrong way."""

import numpy as np
from numpy.typing import NDArray

from testbed.calibration.elements import ElementFit, fit_elements
from testbed.core.interfaces import Complex, Real

Mask = NDArray[np.bool_]
_GOOD_RESIDUAL = 0.04
_ROUNDS = 30


def as_wired(weights: Complex, reversed_: Mask) -> Complex:
    """Return the weights that the array really applies, given which channels are reversed."""
    return np.where(reversed_, weights.conj(), weights)


def fit_with_signs(weights: Complex, power: Real, reversed_: Mask) -> tuple[ElementFit, Mask]:
    """Fit the elements, and return the fit with the channels whose phase runs backwards.

    `reversed_` is what is known so far. It changes only if that explains the readings much better.
    """
    fit = fit_elements(as_wired(weights, reversed_), power)
    while fit.residual > _GOOD_RESIDUAL:
        trials = [
            reversed_ ^ flips for flips in _suspects(as_wired(weights, reversed_), power, fit)
        ]
        fits = [(fit_elements(as_wired(weights, trial), power), trial) for trial in trials]
        better, signs = min(fits, key=lambda each: each[0].residual)
        if better.residual > 0.8 * fit.residual:
            break
        fit, reversed_ = better, signs
    return fit, reversed_


def _suspects(weights: Complex, power: Real, fit: ElementFit) -> list[Mask]:
    """Guess at reversed channels, by fitting each with both signs at once."""
    both, count = np.hstack([weights, weights.conj()]), weights.shape[1]
    inverse, field = np.linalg.pinv(both), weights @ fit.response
    for _ in range(_ROUNDS):
        parts = inverse @ (np.sqrt(power) * np.exp(1j * np.angle(field)))
        field = both @ parts
    lean = np.abs(parts[count:]) - np.abs(parts[:count])
    return [lean > 0, *(np.arange(count) == each for each in lean.argsort()[-2:])]

"""The methods of measuring the elements at one angle: which weights to try, and how to fit them."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from testbed.calibration.elements import ElementFit, fit_elements, refit_elements
from testbed.core.interfaces import Complex, Real

READINGS_PER_ELEMENT = 6
_ROTATIONS = 8
_NULL_STATES = 128


class Method(NamedTuple):
    """A function that chooses the weights to try, and one that fits the powers read with them."""

    patterns: Callable[[int, np.random.Generator], Complex]
    estimate: Callable[[Complex, Real], ElementFit]


def coded_patterns(elements: int, rng: np.random.Generator, count: int | None = None) -> Complex:
    """Return rows of weights with random phases: `count` of them, or six for each element."""
    count = count or max(READINGS_PER_ELEMENT * elements, 24)
    patterns = np.exp(2j * np.pi * rng.random((count, elements)))
    if elements < 4:  # so few can trade their gains unnoticed unless some are turned off
        rows = np.arange(0, count, 3)
        patterns[rows, rows // 3 % elements] = 0
    return patterns


def _rotating_patterns(elements: int, rng: np.random.Generator) -> Complex:
    patterns = np.ones((elements, _ROTATIONS, elements), complex)
    turns = np.exp(2j * np.pi * np.arange(_ROTATIONS) / _ROTATIONS)
    patterns[np.arange(elements), :, np.arange(elements)] = turns
    return patterns.reshape(-1, elements)


def rotating_response(power: Real) -> Complex:
    """Find the elements' responses by the rotating-element method.

    Its equation has two roots. This takes the one in which the rotating element is weaker than the
    sum of the others.
    """
    harmonics = np.fft.fft(power.reshape(-1, _ROTATIONS), norm="forward")
    mean, beat = harmonics[:, 0].real, harmonics[:, 1]
    others = np.sqrt((mean + np.sqrt((mean**2 - 4 * np.abs(beat) ** 2).clip(min=0))) / 2)
    own = beat / others
    return own * np.exp(-1j * np.angle(others + own))


def _null_patterns(elements: int, rng: np.random.Generator) -> Complex:
    pairs = np.zeros((elements - 1, _NULL_STATES, elements), complex)
    for first, rows in enumerate(pairs):
        rows[:, first] = 1
        rows[:, first + 1] = np.exp(2j * np.pi * np.arange(_NULL_STATES) / _NULL_STATES)
    return np.concatenate([np.eye(elements), pairs.reshape(-1, elements)])


def null_response(power: Real) -> Complex:
    """Find the elements' responses from the phase at which each cancels the one before it."""
    elements = (len(power) + _NULL_STATES) // (_NULL_STATES + 1)
    nulls = power[elements:].reshape(-1, _NULL_STATES).argmin(axis=1)
    steps = np.pi - 2 * np.pi * nulls / _NULL_STATES
    return np.sqrt(power[:elements]) * np.exp(1j * np.concatenate([[0], steps.cumsum()]))


def _with_error_bars(respond: Callable[[Real], Complex]) -> Callable[[Complex, Real], ElementFit]:
    """Give a baseline method error bars: its distance from a full fit of the same readings."""

    def estimate(weights: Complex, power: Real) -> ElementFit:
        response = respond(power)
        full = refit_elements(weights, power, response)
        aligned = full.response * np.exp(1j * np.angle(np.vdot(full.response, response)))
        phase_std_deg = np.hypot(full.phase_std_deg, np.angle(response * aligned.conj(), deg=True))
        std = np.hypot(full.response_std, np.abs(response - aligned))
        return ElementFit(response, phase_std_deg, std, full.residual)

    return estimate


METHODS = {
    "coded": Method(coded_patterns, fit_elements),
    "rotating": Method(_rotating_patterns, _with_error_bars(rotating_response)),
    "null": Method(_null_patterns, _with_error_bars(null_response)),
}

"""Finds each element's complex response from powers of known combinations of them.

Readings' amplitudes have nearly Gaussian noise, so the likeliest fit is least squares on them.
That has local minima: many starts are projected towards the readings, and the best are refined.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from testbed.core.errors import bad_value
from testbed.core.interfaces import Complex, Real

_STARTS = 32
_ROUNDS = 120
_REFINED = 4
_NEWTON_STEPS = 40
# The shares of a mean reading's variance that may come from level jitter, and not from noise.
_JITTER_SHARES = (0, 0.15, 0.3, 0.5, 0.7, 0.9)
_SIGNIFICANT = 9.0  # three standard deviations, squared


@dataclass(frozen=True)
class ElementFit:
    """Each element's complex response at one angle, with its standard deviations.

    The responses are known only up to a common phase, so phase errors are about their weighted
    mean.
    """

    response: Complex
    phase_std_deg: Real
    response_std: Real
    residual: float  # RMS, as a share of the RMS amplitude


def fit_elements(weights: ArrayLike, power: ArrayLike) -> ElementFit:
    """Find each element's complex response from the powers received with known weights.

    `weights` is M x N, and `power` holds the M linear powers of `weights @ response`. Six readings
    for each element, with random phases, are enough. A constant noise floor in the powers is found
    and removed.
    """
    matrix, amplitude = _checked(weights, power)
    return _best_fit(matrix, amplitude, _starts(matrix, amplitude))


def refit_elements(weights: Complex, power: Real, start: Complex) -> ElementFit:
    """Fit as `fit_elements` does, starting from a response that is already nearly right."""
    return _best_fit(*_checked(weights, power), [start.astype(complex)])


def _checked(weights: ArrayLike, power: ArrayLike) -> tuple[Complex, Real]:
    matrix, powers = np.asarray(weights, complex), np.asarray(power, float)
    if matrix.ndim != 2 or powers.shape != matrix.shape[:1] or not matrix.size:
        remedy = f"give one row of weights for each power, whose shape is {powers.shape}"
        raise bad_value("fit_elements", "the shape of weights", matrix.shape, remedy)
    if len(matrix) < 2 * matrix.shape[1] + 2:
        remedy = (
            f"{matrix.shape[1]} elements need {2 * matrix.shape[1] + 2}, and do well with 6 each"
        )
        raise bad_value("fit_elements", "the number of readings", len(matrix), remedy)
    if not (np.isfinite(matrix).all() and matrix.any()):
        raise bad_value("fit_elements", "weights", "not finite, or all 0", "give complex weights")
    # Subtracting a noise floor can leave a few powers just below 0.
    if not (np.isfinite(powers).all() and powers.mean() > 0 and powers.min() > -powers.mean()):
        raise bad_value(
            "fit_elements", "the least power", float(powers.min()), "give linear powers, not dB"
        )
    return matrix, np.sqrt(powers.clip(min=0))


def _starts(weights: Complex, amplitude: Real) -> list[Complex]:
    """The best few of many alternating projections, one of them from a spectral estimate."""
    rng, count = np.random.default_rng(0), weights.shape[1]
    unit = np.sqrt(np.mean(amplitude**2))
    matrix = (weights / np.abs(weights).max()).astype(np.complex64)
    inverse, target = np.linalg.pinv(matrix), (amplitude / unit).astype(np.float32)[:, None]
    emphasis = 1 - 1 / (target**2 + 0.2)
    spectral = np.linalg.eigh((matrix.conj() * emphasis).T @ matrix)[1][:, -1]
    guesses = (
        rng.normal(size=(count, _STARTS)) + 1j * rng.normal(size=(count, _STARTS))
    ) / count**0.5
    guesses[:, : _STARTS // 2] *= np.linspace(0, 1, _STARTS // 2)
    guesses[:, : _STARTS // 2] += spectral[:, None]
    field = matrix @ guesses.astype(np.complex64)
    for round_ in range(_ROUNDS):
        matched = field * (target / (np.abs(field) + 1e-12))
        if round_ < _ROUNDS * 3 // 4:  # reflections climb out of the minima that projections keep
            field = 0.9 * (field + matrix @ (inverse @ (2 * matched - field))) - 0.8 * matched
        else:
            field = matrix @ (inverse @ matched)
    costs = ((np.abs(field) - target) ** 2).sum(axis=0)
    found = (inverse @ field).T[costs.argsort()].astype(complex) * unit / np.abs(weights).max()
    distinct = [found[0]]
    for each in found[1:]:
        if len(distinct) < _REFINED and all(_likeness(each, other) < 0.98 for other in distinct):
            distinct.append(each)
    return distinct


def _likeness(one: Complex, other: Complex) -> float:
    return abs(np.vdot(one, other)) / (np.linalg.norm(one) * np.linalg.norm(other) + 1e-300)


@dataclass(frozen=True)
class _Solution:
    response: Complex
    floor: float
    cost: float
    errors: Real
    jacobian: Real  # weighted, by real parts, imaginary parts and then any floor


def _best_fit(weights: Complex, amplitude: Real, starts: list[Complex]) -> ElementFit:
    unit, weight_unit = np.sqrt(np.mean(amplitude**2)), np.abs(weights).max()
    weights, amplitude = weights / weight_unit, amplitude / unit
    trust: Real = np.ones(len(amplitude))
    solutions = [
        _newton(weights, amplitude, trust, each * weight_unit / unit, None) for each in starts
    ]
    best, *rivals = sorted(solutions, key=lambda solution: solution.cost)
    spare = len(amplitude) - 2 * weights.shape[1] + 1
    rivals = [each for each in rivals if each.cost < best.cost * (1 + _SIGNIFICANT / spare) + 1e-18]
    floored = _newton(weights, amplitude, trust, best.response, 0.5 * amplitude.min() ** 2)
    has_floor = floored.cost * (1 + _SIGNIFICANT / spare) < best.cost
    best = floored if has_floor else best
    residual = float(np.sqrt(np.mean(best.errors**2)))
    trust = _trust(best, amplitude)
    best = _newton(weights, amplitude, trust, best.response, best.floor if has_floor else None)
    phase_std, std = _uncertainty(best, spare - has_floor)
    for rival in rivals:  # the readings cannot tell these from the best
        aligned = rival.response * np.exp(1j * np.angle(np.vdot(rival.response, best.response)))
        std = np.maximum(std, np.abs(aligned - best.response) / 2)
        phase_std = np.maximum(phase_std, np.abs(np.angle(aligned * best.response.conj())) / 2)
    scale = unit / weight_unit
    return ElementFit(
        best.response * scale, np.degrees(phase_std).clip(max=180), std * scale, residual
    )


def _newton(
    weights: Complex, amplitude: Real, trust: Real, response: Complex, floor: float | None
) -> _Solution:
    count = len(response)

    def at(response: Complex, level: float) -> _Solution:
        field = weights @ response
        model = np.sqrt(np.abs(field) ** 2 + level + 1e-24)
        slopes = weights * (field.conj() / model)[:, None]
        columns = [slopes.real, -slopes.imag] + ([] if floor is None else [0.5 / model[:, None]])
        errors = (amplitude - model) * trust
        return _Solution(
            response, level, errors @ errors, errors, np.hstack(columns) * trust[:, None]
        )

    now, damping = at(response, floor or 0), 1e-6
    for _ in range(_NEWTON_STEPS):
        curvature = now.jacobian.T @ now.jacobian
        ridge = damping * np.trace(curvature[: 2 * count, : 2 * count]) / count + 1e-30
        step = np.linalg.solve(
            curvature + ridge * np.eye(len(curvature)), now.jacobian.T @ now.errors
        )
        moved = now.response + step[:count] + 1j * step[count : 2 * count]
        trial = at(moved, max(now.floor + step[2 * count :].sum(), 0))
        settled = abs(now.cost - trial.cost) <= 1e-5 * now.cost + 1e-28
        now, damping = (
            (trial, max(damping / 10, 1e-9)) if trial.cost < now.cost else (now, damping * 30)
        )
        if settled:
            break
    return now


def _trust(solution: _Solution, amplitude: Real) -> Real:
    """One over each reading's noise, with as much level jitter as the errors make likeliest."""
    power, errors = (amplitude - solution.errors) ** 2, solution.errors

    def unlikelihood(share: float) -> float:
        variance = 1 - share + share * power
        scaled = solution.jacobian / np.sqrt(variance)[:, None]
        curvature = scaled.T @ scaled
        curvature += 1e-6 * np.trace(curvature) / len(curvature) * np.eye(len(curvature))
        step = np.linalg.solve(curvature, scaled.T @ (errors / np.sqrt(variance)))
        left = errors / np.sqrt(variance) - scaled @ step
        spare = len(errors) - len(curvature) + 1
        # Restricted likelihood, which allows for the errors that the fit has absorbed.
        absorbed = np.linalg.slogdet(curvature)[1] - np.log(np.trace(curvature))
        penalty = 2 if share else 0
        return spare * np.log(left @ left + 1e-300) + np.log(variance).sum() + absorbed + penalty

    share = min(_JITTER_SHARES, key=unlikelihood)
    return 1 / np.sqrt(1 - share + share * power)


def _uncertainty(solution: _Solution, spare: int) -> tuple[Real, Real]:
    """Standard deviations of each phase, in radians, and of each response."""
    response, count = solution.response, len(solution.response)
    curvature = solution.jacobian.T @ solution.jacobian
    turn = np.zeros(len(curvature))
    turn[: 2 * count] = np.concatenate([-response.imag, response.real]) / np.linalg.norm(response)
    size = np.trace(curvature[: 2 * count, : 2 * count]) / count
    # A common turn changes no reading: pin it, and then take its variance out again.
    pinned = curvature + size * (np.outer(turn, turn) + 1e-12 * np.eye(len(turn)))
    variance = solution.cost / spare * (1 + 2.5 / spare) + 1e-12  # widened as Student's t is
    covariance = (np.linalg.inv(pinned) - np.outer(turn, turn) / size) * variance
    real, imag = np.split(covariance.diagonal()[: 2 * count], 2)
    mixed, power = covariance.diagonal(count)[:count], np.abs(response) ** 2 + 1e-30
    across = (
        real * response.imag**2
        + imag * response.real**2
        - 2 * mixed * response.real * response.imag
    )
    phase_std = np.where(power > 1e-20, np.sqrt(across.clip(min=0)) / power, np.pi)
    return phase_std, np.sqrt((real + imag).clip(min=0))

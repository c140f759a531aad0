"""Separates the channels' own errors from geometry, coupling, the room and miswiring.

A channel's error stays with it as the array turns, and everything else changes with the angle.
"""

from dataclasses import dataclass, replace

import numpy as np
from scipy.optimize import least_squares, linear_sum_assignment

from testbed.calibration.model import Echo, Range, coupling_matrix
from testbed.calibration.signs import Mask
from testbed.core.interfaces import Complex, Index, Real

MIN_ANGLES = 4  # to fit more than the channels' errors
_ORIENTATIONS_DEG = np.arange(-20, 20.1, 1.0)
_MAX_ECHOES = 5
_DEAD_DB = -20


@dataclass(frozen=True)
class ArrayModel:
    """All that is fitted apart from the channels' errors: wiring, orientation, coupling, echoes.

    Channel n leads to `elements[n]`. If `conjugated` is set, every phase runs backwards.
    """

    elements: Index
    conjugated: bool = False
    orientation_deg: float = 0
    coupling: tuple[complex, ...] = ()
    echoes: tuple[Echo, ...] = ()

    def field(self, range_: Range, turns_deg: Real) -> Complex:
        """Return what each channel would receive if it had no error, as turns x channels."""
        turned = turns_deg + self.orientation_deg
        return range_.field(turned, self.echoes, self.coupling)[:, self.elements]


@dataclass(frozen=True)
class ArrayFit:
    """The fitted model, each channel's error with its standard deviation, and which are dead."""

    model: ArrayModel
    errors: Complex
    error_std: Real
    dead: Mask


def fit_array(range_: Range, turns_deg: Real, responses: Complex, response_std: Real) -> ArrayFit:
    """Fit the channels' errors and the model to the responses measured at several turns.

    `responses` and their standard deviations are turns x channels. Each row may have its own
    complex scale.
    """
    norms = np.linalg.norm(responses, axis=1, keepdims=True)
    fitter = _Fitter(range_, turns_deg, responses / norms, response_std / norms)
    model = ArrayModel(np.arange(responses.shape[1]))
    if len(turns_deg) >= MIN_ANGLES:
        model = fitter.with_room(fitter.best_wiring(model))
        rewired = fitter.rewired(model)  # echoes may have hidden a swap, or suggested one
        if not np.array_equal(rewired.elements, model.elements):
            model = min(model, fitter.with_room(rewired), key=fitter.cost)
    return fitter.finish(model)


def _mirrored(model: ArrayModel) -> ArrayModel:
    """Move the last echo to the other side. On a ring, coupling can make up the difference."""
    *others, (offset_deg, amplitude) = model.echoes
    return replace(model, echoes=(*others, Echo(-offset_deg, -amplitude)))


class _Fitter:
    def __init__(self, range_: Range, turns_deg: Real, responses: Complex, std: Real) -> None:
        self._range = range_
        self._turns_deg = turns_deg
        self._responses = responses
        self._std = std
        angles, count = responses.shape
        self._spare = 2 * (angles - 1) * (count - 1)  # the degrees of freedom left to the model
        self._noise = float(np.sum(std**2) / angles * (1 - 1 / angles))

    def solve(self, model: ArrayModel) -> tuple[Complex, Complex, Complex]:
        """The channels' errors, and the responses and field, with the rows scaled to agree."""
        field = model.field(self._range, self._turns_deg)
        field /= np.linalg.norm(field) / np.sqrt(len(field))
        responses = self._responses.conj() if model.conjugated else self._responses
        exposure = np.sum(np.abs(field) ** 2, axis=0)
        # With the errors eliminated, the best scale for each row is an eigenvector.
        overlap = responses * field.conj() / np.sqrt(exposure)
        scales = np.linalg.eigh(overlap.conj() @ overlap.T)[1][:, -1]
        responses = responses * (scales * np.exp(-1j * np.angle(scales[0])))[:, None]
        return np.sum(responses * field.conj(), axis=0) / exposure, responses, field

    def misfit(self, model: ArrayModel) -> Complex:
        errors, responses, field = self.solve(model)
        return responses - errors * field

    def cost(self, model: ArrayModel) -> float:
        return float(np.sum(np.abs(self.misfit(model)) ** 2))

    def best_wiring(self, plain: ArrayModel) -> ArrayModel:
        def oriented(model: ArrayModel) -> ArrayModel:
            trials = (replace(model, orientation_deg=each) for each in _ORIENTATIONS_DEG)
            return min(trials, key=self.cost)

        # On a ring, conjugation looks like swapping all opposite elements, so it is settled first.
        model = min(
            (oriented(replace(plain, conjugated=each)) for each in (False, True)), key=self.cost
        )
        mirrored = replace(model, elements=self._mirror_image(), conjugated=False)
        if self.cost(mirrored := oriented(mirrored)) < 0.5 * self.cost(model):
            model = mirrored
        return oriented(self.rewired(model))

    def rewired(self, model: ArrayModel) -> ArrayModel:
        """Give each channel the element whose signal it follows best, if that is much better."""
        _, responses, field = self.solve(model)
        field = field[:, model.elements.argsort()]
        explained = np.abs(responses.T @ field.conj()) ** 2 / np.sum(np.abs(field) ** 2, axis=0)
        # Favour the intended wiring a little, so that a dead channel keeps its element.
        explained += 0.02 * explained.max() * np.eye(len(explained))
        trial = replace(model, elements=linear_sum_assignment(explained, maximize=True)[1])
        return self.rewired(trial) if self.cost(trial) < 0.8 * self.cost(model) else model

    def with_room(self, wired: ArrayModel) -> ArrayModel:
        """Fit orientation and coupling, then add echoes for as long as each explains much."""
        coupled = len(self._range.neighbours) if self._spare >= 20 else 0
        model = self._refined(replace(wired, coupling=(0j,) * coupled, echoes=()))
        while len(model.echoes) < _MAX_ECHOES and 3 * (self._unknowns(model) + 3) <= self._spare:
            if (cost := self.cost(model)) < 1.3 * self._noise:
                break
            trial = self._refined(replace(model, echoes=(*model.echoes, self._next_echo(model))))
            if self.cost(trial) > cost * (1 - max(0.1, 16 / self._spare)):
                break
            model = min(trial, self._refined(_mirrored(trial)), key=self._penalised)
        return model

    def _penalised(self, model: ArrayModel) -> float:
        return self.cost(model) + float(np.sum(np.abs(self._sizes(model)) ** 2))

    def _sizes(self, model: ArrayModel) -> Complex:
        """A penalty on large echoes and coupling, which could otherwise cancel each other."""
        coupling = [each * 5**far for far, each in enumerate(model.coupling)]
        amounts = np.array([*coupling, *(echo.amplitude for echo in model.echoes)], complex)
        return amounts * np.sqrt(30 * self._noise / self._spare + 1e-8)

    def finish(self, model: ArrayModel) -> ArrayFit:
        errors, _, field = self.solve(model)
        exposure = np.sum(np.abs(field) ** 2, axis=0)
        from_noise = np.sum((self._std * np.abs(field)) ** 2, axis=0) / len(field) / exposure**2
        spare = self._spare - self._unknowns(model)
        # The error bars grow with the misfit, and with the number of unknowns that were fitted.
        from_misfit = (
            2 * self.cost(model) / exposure * self._spare**2 / spare**3 if spare > 0 else 0
        )
        seen = np.abs(errors[exposure > 0.1 * exposure.max()])
        dead = np.abs(errors) < 10 ** (_DEAD_DB / 20) * np.percentile(seen, 75)
        return ArrayFit(model, errors, np.sqrt(np.maximum(from_noise, from_misfit)), dead)

    def _mirror_image(self) -> Index:
        """The wiring of an array whose elements were numbered clockwise."""
        positions = self._range.geometry.positions
        return linear_sum_assignment(
            np.linalg.norm(positions[:, None] * [1, -1, 1] - positions, axis=-1)
        )[1]

    def _unknowns(self, model: ArrayModel) -> int:
        return (
            (len(self._turns_deg) >= MIN_ANGLES) + 2 * len(model.coupling) + 3 * len(model.echoes)
        )

    def _next_echo(self, model: ArrayModel) -> Echo:
        errors, responses, field = self.solve(model)
        offsets_deg = np.arange(-180, 180, min(3, 45 / len(errors)))
        # One within the main lobe would only trade with the orientation.
        offsets_deg = offsets_deg[np.abs(offsets_deg) > min(200 / len(errors), 25)]
        turned = self._turns_deg + model.orientation_deg
        coupling = coupling_matrix(self._range.neighbours, model.coupling)[:, model.elements]
        scale = np.linalg.norm(field) / np.linalg.norm(model.field(self._range, self._turns_deg))
        echoes = self._range.echo(turned, offsets_deg[:, None]) @ coupling * (scale * errors)
        echoes = echoes.reshape(len(offsets_deg), -1)
        amplitudes = echoes.conj() @ (responses - errors * field).ravel()
        energies = np.sum(np.abs(echoes) ** 2, axis=1)
        best = int((np.abs(amplitudes) ** 2 / energies).argmax())
        return Echo(float(offsets_deg[best]), complex(amplitudes[best] / energies[best]))

    def _refined(self, model: ArrayModel) -> ArrayModel:
        coupled, angles = len(model.coupling), 1 + len(model.echoes)

        def unpacked(values: Real) -> ArrayModel:
            amounts = (values[angles::2] + 1j * values[angles + 1 :: 2]).tolist()
            echoes = tuple(map(Echo, np.degrees(values[1:angles]).tolist(), amounts[coupled:]))
            orientation_deg = float(np.degrees(values[0]))
            return replace(
                model,
                orientation_deg=orientation_deg,
                coupling=tuple(amounts[:coupled]),
                echoes=echoes,
            )

        def errors(values: Real) -> Real:
            trial = unpacked(values)
            return np.concatenate([self.misfit(trial).ravel(), self._sizes(trial)]).view(float)

        turns = np.radians([model.orientation_deg, *(echo.offset_deg for echo in model.echoes)])
        amounts = np.array([*model.coupling, *(echo.amplitude for echo in model.echoes)], complex)

        def slopes(values: Real) -> Real:
            # Element responses are single precision, which the default step would drown in.
            steps, here = 1e-4 * np.eye(len(values)), errors(values)
            return np.stack([errors(values + step) - here for step in steps], axis=1) / 1e-4

        start = np.concatenate([turns, amounts.view(float)])
        return unpacked(least_squares(errors, start, slopes, ftol=1e-3, max_nfev=25).x)

"""Fits a calibration's readings, and decides whether the result can be trusted."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from testbed.calibration.array_fit import MIN_ANGLES, ArrayFit, ArrayModel, fit_array
from testbed.calibration.elements import ElementFit
from testbed.calibration.gain_curve import fit_gain_curve
from testbed.calibration.methods import METHODS
from testbed.calibration.model import Range, mismatch_db
from testbed.calibration.readings import Readings
from testbed.calibration.recipe import Recipe
from testbed.calibration.routine import precision_deg
from testbed.calibration.signs import Mask, as_wired, fit_with_signs
from testbed.calibration.table import Channel, GainPoint, Phasor
from testbed.core.events import Use
from testbed.core.interfaces import Real

_SEEN_COSINE = 0.35  # further off a patch's face than this, its pattern is not known well enough
_UNOBSERVED_STD_DEG = 20
_MAX_ECHO_DB = -4.0
_MAX_ORIENTATION_DEG = 10
_ROOM = "put absorber over the reflecting surfaces, bring the probe closer or narrow its beam"


@dataclass(frozen=True)
class Solution:
    """The fitted entries of a table, and the reasons not to trust them, if there are any."""

    fields: dict[str, Any]
    failures: list[str]


def solve(readings: Readings, range_: Range, recipe: Recipe, connectors: list[str]) -> Solution:
    """Fit the elements at each angle, then the whole array, and then its gain curve."""
    fits, reversed_ = _fit_each_angle(readings, recipe.method, len(connectors))
    angles_deg = readings.angles_deg("fit")
    responses = np.array([fits["fit", angle].response for angle in angles_deg])
    deviations = np.array([fits["fit", angle].response_std for angle in angles_deg])
    turns_deg = np.array(angles_deg)
    array = fit_array(range_, turns_deg, responses, deviations)
    model = array.model
    channels = _channels(array, range_, turns_deg, reversed_, connectors)
    losses_db = {key: _loss_db(array, range_, key[1], fit) for key, fit in fits.items()}
    checks_db = [loss for (use, _), loss in losses_db.items() if use == "check"]
    curve: tuple[GainPoint, ...] = ()
    for angle in set(readings.angles_deg("gain")) & set(angles_deg):
        weights, power = readings.at("gain", angle)
        curve = fit_gain_curve(as_wired(weights, reversed_), power, fits["fit", angle].response)
    fields = {
        "angles_deg": angles_deg,
        "orientation_deg": round(model.orientation_deg, 2)
        if len(angles_deg) >= MIN_ANGLES
        else None,
        "check_loss_db": round(max(checks_db), 3) if checks_db else None,
        "coupling": [Phasor.fields_of(each) for each in model.coupling],
        "echoes": [
            {
                "offset_deg": round((echo.offset_deg + 180) % 360 - 180, 2),
                **Phasor.fields_of(echo.amplitude),
            }
            for echo in model.echoes
        ],
        "gain_curve": curve,
        "channels": channels,
    }
    failures = _imprecise(fits, recipe) or _room_failures(
        array, range_, turns_deg, max(losses_db.values()), recipe
    )
    failures = failures or _stacked_failures(model, range_, connectors)
    if not any(channel.state == "ok" for channel in channels):
        failures.append("no element was seen: check probe_azimuth_deg, and that the probe is heard")
    return Solution(fields, failures)


def _fit_each_angle(
    readings: Readings, method: str, elements: int
) -> tuple[dict[tuple[Use, float], ElementFit], Mask]:
    keys = [key for key in readings.batches if key[0] in ("fit", "check")]
    reversed_ = np.zeros(elements, bool)
    if method != "coded":
        return {key: METHODS[method].estimate(*readings.at(*key)) for key in keys}, reversed_
    fits: dict[tuple[Use, float], tuple[ElementFit, Mask]] = {}
    for _ in range(2):  # a patch shows its sign only once it faces the probe
        for key in keys:
            if key not in fits or not np.array_equal(fits[key][1], reversed_):
                fits[key] = _, reversed_ = fit_with_signs(*readings.at(*key), reversed_)
    # Reversing every sign conjugates the response and changes no power, so take the fewer.
    flip = 2 * reversed_.sum() > elements
    chosen = {
        key: replace(fit, response=fit.response.conj()) if flip else fit
        for key, (fit, _) in fits.items()
    }
    return chosen, reversed_ ^ flip


def _loss_db(array: ArrayFit, range_: Range, angle_deg: float, fit: ElementFit) -> float:
    expected = array.errors * array.model.field(range_, np.array([angle_deg]))[0]
    measured = fit.response.conj() if array.model.conjugated else fit.response
    return max(float(mismatch_db(measured, expected)), 0)


def _channels(
    array: ArrayFit, range_: Range, turns_deg: Real, reversed_: Mask, connectors: list[str]
) -> list[Channel]:
    model = array.model
    errors = array.errors
    faced = range_.faces_probe(turns_deg + model.orientation_deg)[model.elements] >= _SEEN_COSINE
    std = array.error_std / np.sqrt(2) / (np.abs(errors) + 1e-30)
    ok = faced & ~array.dead & (np.degrees(std) < _UNOBSERVED_STD_DEG)
    # Only a channel that would have stood well clear of the noise is called dead.
    dead = faced & array.dead & (array.error_std < 0.2 * np.abs(errors[faced]).max(initial=0))
    if ok.any():
        mean = np.exp(np.log(np.abs(errors[ok])).mean() + 1j * np.angle(errors[ok].sum()))
        errors = errors / mean
    channels = []
    for number, connector in enumerate(connectors):
        entry: dict[str, Any] = {"state": "dead" if dead[number] else "unobserved"}
        if ok[number]:
            entry = {
                "state": "ok",
                "phase_sign": -1 if reversed_[number] != model.conjugated else 1,
                "gain_std_db": round(float(20 * np.log10(1 + std[number])), 3),
                "phase_std_deg": round(float(np.degrees(std[number])), 2),
                **Phasor.fields_of(complex(errors[number])),
            }
        channels.append(Channel(connector=connector, element=int(model.elements[number]), **entry))
    return channels


def _imprecise(fits: dict[tuple[Use, float], ElementFit], recipe: Recipe) -> list[str]:
    (_, angle_deg), worst = max(fits.items(), key=lambda each: precision_deg(each[1]))
    if recipe.method != "coded" or precision_deg(worst) <= recipe.precision_deg:
        return []
    return [
        f"at {angle_deg:g} degrees the phases are known to {precision_deg(worst):.1f} degrees, "
        f"not {recipe.precision_deg:g}: keep people still, raise the signal or take more readings"
    ]


def _room_failures(
    array: ArrayFit, range_: Range, turns_deg: Real, worst_db: float, recipe: Recipe
) -> list[str]:
    failures = []
    echo_db = _echoes_db(array.model, range_, turns_deg)
    if echo_db > _MAX_ECHO_DB:
        failures.append(f"the room's echoes are {echo_db:+.1f} dB against the direct path: {_ROOM}")
    elif (risk_db := _coupling_risk_db(array.model, range_)) > recipe.max_loss_db:
        failures.append(
            f"an echo from beside the probe cannot be told from coupling, which may cost "
            f"{risk_db:.1f} dB: {_ROOM}"
        )
    if abs(array.model.orientation_deg) > _MAX_ORIENTATION_DEG:
        failures.append(
            f"the probe seems to be {array.model.orientation_deg:+.0f} degrees from where the "
            f"bench says: measure probe_azimuth_deg again, and check that the array really "
            f"turned; then {_ROOM}"
        )
    # The angles that were measured are only a sample, so they are held to half of the limit.
    if worst_db > recipe.max_loss_db / 2:
        failures.append(
            f"the fit misses what was measured by {worst_db:.2f} dB, so beams may lose over "
            f"{recipe.max_loss_db:g} dB: check probe_azimuth_deg, the array's geometry and that it "
            f"really turned; then {_ROOM}"
        )
    return failures


def _stacked_failures(model: ArrayModel, range_: Range, connectors: list[str]) -> list[str]:
    """Turning in azimuth cannot tell apart elements that are above each other.

    So some miswiring of a panel can be seen but not corrected: a guess could be wrong at every
    elevation but the probe's.
    """
    positions = range_.geometry.positions
    column_of = np.unique(positions[:, :2].round(2) + 0.0, axis=0, return_inverse=True)[1].ravel()
    if column_of.max() + 1 == len(positions):
        return []
    moved = np.flatnonzero(model.elements != np.arange(len(positions)))
    arrivals = np.bincount(column_of[model.elements[moved]], minlength=1)
    across = positions[:, :2] - positions[:, :2].mean(axis=0)
    is_mirrored = len(moved) and np.allclose(across[model.elements], -across, atol=0.01)
    if model.conjugated or is_mirrored:
        return [
            "the panel's beams turn the wrong way: either board.phase_sign is wrong, or "
            "board.chips numbers each row from right to left; trace the cables to tell which, "
            "because changing the other would turn the beams upside down"
        ]
    if arrivals.max() > 1:
        return [
            f"{', '.join(connectors[channel] for channel in moved)} lead to other columns than "
            "board.chips says, and their rows cannot be told: number the elements row by row from "
            "the bottom, and from left to right as seen from in front"
        ]
    return []


def _echoes_db(model: ArrayModel, range_: Range, turns_deg: Real) -> float:
    """The power of all the echoes against that of the direct path."""
    powers = np.array([abs(echo.amplitude) ** 2 for echo in model.echoes])
    faces = range_.geometry.faces
    if faces is not None and np.allclose(faces, faces[0]):
        # A panel hardly hears what comes from behind it, so only what it does hear counts.
        direct = np.linalg.norm(range_.direct(turns_deg))
        heard = [np.linalg.norm(range_.echo(turns_deg, each.offset_deg)) for each in model.echoes]
        powers *= np.minimum(np.array(heard) / direct, 1) ** 2
    return float(10 * np.log10(powers.sum() + 1e-9))


def _coupling_risk_db(model: ArrayModel, range_: Range) -> float:
    """What beams would lose if echoes from one or two elements round a ring were coupling."""
    radii = np.linalg.norm(range_.geometry.positions, axis=1)
    if not model.coupling or np.ptp(radii) > 0.05 * radii.max():
        return 0
    ambiguous = max(abs(model.coupling[-1]) ** 2 - abs(model.coupling[0]) ** 2 / 4, 0)
    ambiguous *= len(model.coupling) > 1
    for offset_deg, amplitude in model.echoes:
        elements_round = abs((offset_deg + 180) % 360 - 180) * len(radii) / 360
        miss = min(abs(elements_round - 1), abs(elements_round - 2))
        ambiguous += abs(amplitude) ** 2 * np.exp(-((miss / 0.35) ** 2))
    return float(10 * np.log10(1 + 2 * ambiguous))

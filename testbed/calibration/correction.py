"""Turns the weights that an ideal array would need into those for the array as it is."""

import numpy as np

from testbed.calibration.model import coupling_matrix, neighbours_of
from testbed.calibration.signs import as_wired
from testbed.calibration.table import CalibrationTable
from testbed.core.array_config import Array
from testbed.core.interfaces import Complex, CorrectionAim
from testbed.phy.arrays import Geometry, peak_norm, unit_norm

_MOST_BOOST = 2  # of a weak channel, in amplitude. More would turn all the others down too far


def correction_for(array: Array) -> CorrectionAim:
    """Choose how a codebook is corrected. A user's own weights may hold tapers and nulls."""
    return "shape" if array.codebook_file else "gain"


def corrected(
    table: CalibrationTable, geometry: Geometry, ideal: Complex, aim: CorrectionAim = "gain"
) -> Complex:
    """Apply a calibration table to ideal weights, and return beams x channels.

    The `aim` is the most gain in each beam's direction, or the very shape of the ideal pattern.
    """
    coupling = coupling_matrix(neighbours_of(geometry), [each.value for each in table.coupling])
    weights = (_for_shape if aim == "shape" else _for_gain)(table, coupling, ideal)
    reversed_ = np.array([channel.phase_sign < 0 for channel in table.channels])
    return unit_norm(_through_gain_curve(table, as_wired(weights, reversed_)))


def _for_gain(table: CalibrationTable, coupling: Complex, ideal: Complex) -> Complex:
    """A receiver gives weak channels less weight. A transmitter would only lose their power."""
    elements, errors = [channel.element for channel in table.channels], table.errors()
    coupled = (ideal @ coupling.conj())[:, elements]
    weights = coupled * errors.conj()
    if table.direction == "rx":
        return weights
    # Of the taper with and without coupling, each beam takes whichever radiates more its way.
    tapers = np.abs(peak_norm(np.array([ideal[:, elements], coupled]) * (errors != 0)))
    better = np.sum(tapers * np.abs(weights), axis=2).argmax(axis=0)
    return tapers[better, np.arange(len(ideal))] * np.exp(1j * np.angle(weights))


def _for_shape(table: CalibrationTable, coupling: Complex, ideal: Complex) -> Complex:
    """Undo the coupling and each channel's error, so that the elements act as was asked."""
    elements, errors = [channel.element for channel in table.channels], table.errors()
    gains = np.abs(errors)
    least = np.median(gains[gains > 0]) / _MOST_BOOST
    inverse = np.exp(-1j * np.angle(errors)) * (gains > 0) / np.maximum(gains, least)
    return np.linalg.solve(coupling.T, ideal.T).T[:, elements] * inverse


def _through_gain_curve(table: CalibrationTable, weights: Complex) -> Complex:
    if not table.gain_curve:
        return weights
    points = sorted((each.asked_db, each.made_db, each.phase_deg) for each in table.gain_curve)
    lowest = np.array(points[0]) - [600, 600, 0]  # below the curve, a dB asked is a dB made
    asked_db, made_db, phase_deg = np.array([lowest, *points, (0, 0, 0)]).T
    level = np.abs(weights) / (np.abs(weights).max(axis=1, keepdims=True) + 1e-30)
    needed_db = np.interp(20 * np.log10(level + 1e-20), np.maximum.accumulate(made_db), asked_db)
    shift = np.radians(np.interp(needed_db, asked_db, phase_deg))
    return 10 ** (needed_db / 20) * np.exp(1j * (np.angle(weights) - shift))

"""Synthetic arrays and power readings, and the truth to score a calibration by."""

import numpy as np

from testbed.calibration.correction import corrected
from testbed.phy.arrays import Geometry, peak_norm, quantise
from testbed.phy.codebook import Codebook
from testbed.sim.imperfections import array_errors, through_gain_stage

SAMPLES = 127  # in a reading, each at 0 dB SNR an element


def random_array(rng, elements):
    return 10 ** (rng.normal(0, 1.5, elements) / 20) * np.exp(2j * np.pi * rng.random(elements))


def quantised(weights):
    return np.abs(weights) * np.exp(
        2j * np.pi * np.round(np.angle(weights) / (2 * np.pi) * 128) / 128
    )


def powers(rng, weights, response, impaired=False, floor=0):
    """Impaired readings have 0.2 dB of level jitter and 2 degrees of error in each shifter."""
    count = len(weights)
    if impaired:
        weights = weights * np.exp(1j * np.radians(rng.normal(0, 2, weights.shape)))
        weights = weights * 10 ** (rng.normal(0, 0.2, (count, 1)) / 20)
    noise = (rng.normal(size=count) + 1j * rng.normal(size=count)) / np.sqrt(2 * SAMPLES)
    return np.abs(weights @ response + noise) ** 2 + floor


def phase_errors_deg(estimate, truth):
    return np.angle(estimate * truth.conj() * np.vdot(estimate, truth), deg=True)


def cramer_rao_deg(weights, truth):
    """The RMS over elements of the bound on their phases, about their power-weighted mean."""
    field = weights @ truth
    slopes = weights * truth * (field.conj() / np.abs(field))[:, None]
    jacobian = np.hstack([-slopes.imag, slopes.real])
    bound = np.linalg.pinv(2 * SAMPLES * jacobian.T @ jacobian, 1e-10)[: len(truth), : len(truth)]
    about_mean = np.eye(len(truth)) - np.abs(truth) ** 2 / np.sum(np.abs(truth) ** 2)
    return np.degrees(np.sqrt(np.mean(np.diag(about_mean @ bound @ about_mean.T))))


def gain_lost_db(estimate, truth):
    """Of a phase-only beam, against one that knows the truth."""
    return -20 * np.log10(abs(np.exp(-1j * np.angle(estimate)) @ truth) / np.abs(truth).sum())


def talon_responses(data):
    """A 60 GHz array measured by D. Steinmetzer et al. (CoNEXT 2017), one row a direction."""
    table = np.genfromtxt(data / "arrays/talon_array_factor.csv", delimiter=",", skip_header=1)[
        :, 1:
    ]
    responses = np.ascontiguousarray(table[np.isfinite(table).all(axis=1)]).view(complex)
    return responses / np.sqrt(np.mean(np.abs(responses) ** 2, axis=1, keepdims=True))


def beam_losses_db(bench, node, table, wired=lambda weights: weights):
    """How far each corrected beam is below the best that its true array allows at equal power."""
    array = bench.station(node).array
    geometry = Geometry.of(array, bench.signal.carrier_hz)
    codebook = Codebook.of(array, bench.signal.carrier_hz)
    truth = geometry.response(*codebook.directions_deg.T) @ array_errors(bench, node)
    asked = corrected(table, geometry, codebook.weights)
    made = wired(through_gain_stage(peak_norm(quantise(asked, array)), bench.sim))
    norms = np.linalg.norm(made, axis=1) * np.linalg.norm(truth, axis=1)
    return -20 * np.log10(np.abs(np.sum(made * truth, axis=1)) / norms)

"""Calibration from synthetic readings: accuracy against the bound and baselines, and coverage."""

import os
import time
from pathlib import Path

import numpy as np

from testbed.calibration import fit_elements
from testbed.calibration.methods import METHODS, coded_patterns, null_response, rotating_response
from tests.arrays import (
    cramer_rao_deg,
    gain_lost_db,
    phase_errors_deg,
    powers,
    quantised,
    random_array,
    talon_responses,
)
from tests.benchmarks.timing import table

TRIALS = 200


def rms(values):
    return float(np.sqrt(np.mean(np.square(values))))


def trials(rng, elements, impaired):
    found = {name: [] for name in ("fit", "bound", "covered", "time", "null", "rotating")}
    for _ in range(TRIALS):
        truth, weights = random_array(rng, elements), quantised(coded_patterns(elements, rng))
        power, started_s = powers(rng, weights, truth, impaired), time.perf_counter()
        fit = fit_elements(weights, power)
        found["time"].append(time.perf_counter() - started_s)
        errors_deg = phase_errors_deg(fit.response, truth)
        found["fit"].append(rms(errors_deg))
        found["covered"].append(np.mean(np.abs(errors_deg) < 1.96 * fit.phase_std_deg))
        found["bound"].append(cramer_rao_deg(weights, truth))
        for name, respond in (("null", null_response), ("rotating", rotating_response)):
            power = powers(rng, METHODS[name].patterns(elements, rng), truth, impaired)
            found[name].append(rms(phase_errors_deg(respond(power), truth)))
    return found


def phase_table():
    rng = np.random.default_rng(32)
    ideal, impaired = ([trials(rng, n, each) for n in (8, 16, 64)] for each in (False, True))
    rows = {
        "Our fit, 6N readings": [f"{rms(each['fit']):.2f}" for each in ideal],
        "Against the Cramer-Rao bound": [f"{rms(e['fit']) / rms(e['bound']):.2f}x" for e in ideal],
        "Our fit, impaired (median)": [f"{np.median(each['fit']):.2f}" for each in impaired],
        "Its worst trial, impaired or not": [
            f"{max(a['fit'] + b['fit']):.1f}" for a, b in zip(ideal, impaired, strict=True)
        ],
        "Null search, 129N - 128 readings": [f"{rms(each['null']):.1f}" for each in ideal],
        "Rotating element, 8N readings (median)": [
            f"{np.median(e['rotating']):.1f}" for e in ideal
        ],
        "95% intervals that hold the truth": [f"{np.mean(each['covered']):.1%}" for each in ideal],
        "The same, impaired": [f"{np.mean(each['covered']):.1%}" for each in impaired],
        "Slowest fit (s)": [
            f"{max(a['time'] + b['time']):.2f}" for a, b in zip(ideal, impaired, strict=True)
        ],
    }
    return table(["", "N = 8", "N = 16", "N = 64"], [[name, *row] for name, row in rows.items()])


def talon_table():
    if not (folder := os.environ.get("TESTBED_DATA")):
        return ""
    rng, lost_db = np.random.default_rng(37), []
    for truth in talon_responses(Path(folder)):
        weights = quantised(coded_patterns(32, rng))
        fit = fit_elements(weights, powers(rng, weights, truth, impaired=True))
        lost_db.append(gain_lost_db(fit.response, truth))
    figures = [len(lost_db), *(f"{each(lost_db):.3f}" for each in (np.median, np.max))]
    return table(["Directions", "Median loss (dB)", "Worst loss (dB)"], [figures])

import numpy as np
import pytest

from testbed.calibration import fit_elements
from testbed.calibration.methods import METHODS, coded_patterns
from testbed.core.errors import InputError
from tests.arrays import (
    cramer_rao_deg,
    gain_lost_db,
    phase_errors_deg,
    powers,
    quantised,
    random_array,
    talon_responses,
)


def trials(rng, elements, count, **impairments):
    for _ in range(count):
        truth, weights = random_array(rng, elements), quantised(coded_patterns(elements, rng))
        fit = fit_elements(weights, powers(rng, weights, truth, **impairments))
        yield (
            phase_errors_deg(fit.response, truth),
            fit.phase_std_deg,
            cramer_rao_deg(weights, truth),
        )


def rms(values):
    return np.sqrt(np.mean(np.square(values), axis=-1))


@pytest.mark.parametrize(("elements", "count"), [(8, 100), (16, 50), (64, 8)])
@pytest.mark.parametrize("impaired", [False, True])
def test_six_readings_an_element_reach_the_bound_with_honest_error_bars(
    rng, elements, count, impaired
):
    errors, stds, bounds = map(
        np.array, zip(*trials(rng, elements, count, impaired=impaired), strict=True)
    )
    assert np.median(rms(errors)) < 2 if impaired else rms(rms(errors)) < 1.15 * rms(bounds)
    assert rms(errors).max() < 10
    assert 0.9 <= np.mean(np.abs(errors) < 1.96 * stds) <= 0.99


@pytest.mark.parametrize("elements", [2, 3])
def test_the_smallest_arrays_are_not_ambiguous(rng, elements):
    assert max(rms(errors) for errors, *_ in trials(rng, elements, 30)) < 4


def test_a_noise_floor_is_found_and_removed(rng):
    assert max(rms(errors) for errors, *_ in trials(rng, 16, 10, floor=1)) < 1.5


@pytest.mark.parametrize("scale", [1e-9, 1, 1e9])
def test_noiseless_readings_give_the_response_at_any_scale(rng, scale):
    truth, weights = scale * random_array(rng, 8), 0.1 * coded_patterns(8, rng)
    fit = fit_elements(weights, np.abs(weights @ truth) ** 2)
    assert np.abs(fit.response) == pytest.approx(np.abs(truth), rel=1e-5)
    assert np.abs(phase_errors_deg(fit.response, truth)).max() < 1e-3


def test_an_element_with_no_signal_has_no_phase_to_speak_of(rng):
    truth, weights = random_array(rng, 8) * (np.arange(8) != 2), coded_patterns(8, rng)
    weights[:, 5] = 0
    std_deg = fit_elements(weights, powers(rng, weights, truth)).phase_std_deg
    assert min(std_deg[[2, 5]]) > 20
    assert max(np.delete(std_deg, [2, 5])) < 2


def test_weights_that_cannot_tell_a_phase_from_its_opposite_give_wide_error_bars(rng):
    truth, weights = random_array(rng, 8), rng.choice([1.0, -1.0], (64, 8))
    assert np.median(fit_elements(weights, powers(rng, weights, truth)).phase_std_deg) > 15


def test_measured_talon_elements(rng, data):
    for truth in talon_responses(data)[::15]:
        weights = quantised(coded_patterns(32, rng))
        assert len(weights) == 192
        assert (
            gain_lost_db(fit_elements(weights, powers(rng, weights, truth)).response, truth) < 0.2
        )


@pytest.mark.parametrize(("method", "within_deg"), [("rotating", 0.01), ("null", 5)])
def test_the_baselines_are_right_without_noise(rng, method, within_deg):
    truth = np.abs(random_array(rng, 8)) * np.exp(1j * rng.uniform(-1, 1, 8))
    weights = METHODS[method].patterns(8, rng)
    fit = METHODS[method].estimate(weights, np.abs(weights @ truth) ** 2)
    assert np.abs(phase_errors_deg(fit.response, truth)).max() < within_deg


@pytest.mark.parametrize(
    ("rows", "power", "words"),
    [
        (48, np.ones(47), "shape of weights"),
        (9, np.ones(9), "need 18"),
        (48, np.full(48, -30), "not dB"),
        (48, np.full(48, np.nan), "nan"),
    ],
)
def test_wrong_arguments_are_named(rng, rows, power, words):
    with pytest.raises(InputError, match=words):
        fit_elements(coded_patterns(8, rng, rows), power)

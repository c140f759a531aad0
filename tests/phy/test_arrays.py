import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import j0

from testbed.core.array_config import Array
from testbed.phy.arrays import Geometry, quantise
from testbed.phy.budget import noise_dbm, path_loss_db, required_snr_db, spectral_efficiency
from testbed.phy.codebook import Codebook

AZIMUTHS = np.arange(0, 360, 0.5)


def test_a_large_rings_pattern_is_the_bessel_function():
    ring = Geometry.of(Array(elements=64, radius_m=0.02), 28e9)
    ka = 2 * np.pi * 0.02 * 28e9 / 299_792_458
    pattern = np.abs(ring.response(AZIMUTHS) @ ring.steer(0)) / 8
    np.testing.assert_allclose(
        pattern, np.abs(j0(2 * ka * np.sin(np.radians(AZIMUTHS) / 2))), atol=1e-4
    )


@given(st.integers(1, 64), st.floats(0, 360), st.floats(-90, 90))
def test_steering_gives_the_full_array_gain(elements, azimuth, elevation):
    ring = Geometry.of(Array(elements=elements), 10e9)
    gain_db = ring.gain_db(ring.steer(azimuth, elevation), azimuth, elevation)
    assert gain_db == pytest.approx(10 * np.log10(elements), abs=1e-3)


def test_azimuth_runs_counter_clockwise_and_a_nearer_element_leads():
    pair = Geometry.of(Array(positions_m=[(0, 0, 0), (0, 0.0075, 0)]), 299_792_458 / 0.03)
    np.testing.assert_allclose(pair.response(90), [1, 1j], atol=1e-6)


def test_a_near_source_is_seen_by_each_elements_own_distance():
    ring = Geometry.of(Array(elements=16), 10e9)
    own = np.linalg.norm(np.array([0, 9, 0]) - ring.positions, axis=1)
    np.testing.assert_allclose(
        ring.response(90, 0, 9), 9 / own * np.exp(2j * np.pi * (9 - own)), atol=1e-5
    )


def test_patches_face_outward_and_radiate_unit_power():
    ring = Geometry.of(Array(elements=4, element="patch"), 10e9)
    assert np.abs(ring.response(90)).argmax() == 1
    elevation, azimuth = np.meshgrid(np.degrees(np.arcsin(np.linspace(-1, 1, 201))), AZIMUTHS)
    assert np.mean(np.abs(ring.response(azimuth, elevation)) ** 2) == pytest.approx(1, abs=0.05)


@given(st.integers(1, 8), st.integers(0, 1000))
def test_quantised_weights_sit_on_the_grid_within_half_a_step(bits, seed):
    rng = np.random.default_rng(seed)
    wanted = rng.uniform(0.1, 1, 8) * np.exp(2j * np.pi * rng.random(8))
    made = quantise(wanted, Array(phase_bits=bits))
    phase_codes = np.angle(made) / (2 * np.pi) * 2**bits
    gain_codes = 20 * np.log10(np.abs(made) / np.abs(made).max()) / 0.5
    np.testing.assert_allclose(phase_codes, phase_codes.round(), atol=1e-3)
    np.testing.assert_allclose(gain_codes, gain_codes.round(), atol=1e-3)
    assert np.abs(np.angle(made / wanted)).max() <= np.pi / 2**bits + 1e-5
    assert np.linalg.norm(made) == pytest.approx(1, abs=1e-5)


@pytest.mark.parametrize("element", ["isotropic", "patch"])
def test_each_stage_of_a_cascade_covers_its_sectors_and_gains_on_the_last(element):
    array = Array(elements=16, element=element, codebook="cascaded")
    codebook, ring = Codebook.of(array, 28e9), Geometry.of(array, 28e9)
    assert [len(stage) for stage in codebook.stages] == [4, 8, 16, 32]
    assert codebook.stages[-1] == range(32)
    weakest_db = []
    for stage in codebook.stages:
        gain_db = ring.gain_db(codebook.weights[stage], AZIMUTHS)
        own_sector = np.round(AZIMUTHS / 360 * len(stage)).astype(int) % len(stage)
        assert np.mean(gain_db.argmax(axis=0) == own_sector) > 0.97
        assert np.ptp(gain_db.max(axis=0)) < 3
        weakest_db.append(gain_db.max(axis=0).min())
    assert weakest_db == sorted(weakest_db)


def test_a_codebooks_id_follows_its_beams_and_nothing_else():
    base = Codebook.of(Array(), 28e9).id
    assert base == Codebook.of(Array(codebook="cascaded", beams=16), 10e9).id
    changes = ({"beams": 12}, {"radius_m": 0.02}, {"element": "patch"}, {"elevation_deg": 10})
    assert all(Codebook.of(Array(**change), 28e9).id != base for change in changes)


def test_the_papers_link_budget():
    line_of_sight_db = path_loss_db(250, 28e9, 5, 2.6)
    assert line_of_sight_db == pytest.approx(119.5, abs=0.06)
    assert path_loss_db(250, 28e9, 5, 4) == pytest.approx(143.3, abs=0.06)
    snr_db = 30 + 20 * np.log10(64) - line_of_sight_db - noise_dbm(800e6, 0)
    assert snr_db == pytest.approx(31.5, abs=0.06)
    assert required_snr_db(2, 2) == pytest.approx(6.77, abs=0.005)
    assert spectral_efficiency(6.7712, 2, 10) == pytest.approx(2, abs=1e-4)
    assert spectral_efficiency(60, 2, 10) == 10

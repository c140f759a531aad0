"""Patterns from weights, from directions alone and from measurements."""

import copy
import os
import tracemalloc
from pathlib import Path

import numpy as np
import pytest

import testbed
from testbed.bench.schemes import SchemeFactory
from testbed.core.array_config import Array
from testbed.core.bench_file import change_bench
from testbed.phy.arrays import Geometry
from testbed.phy.beam_patterns import COARSE_LOSS_DB
from testbed.phy.codebook import Codebook
from testbed.phy.layout import Beams
from testbed.phy.patterns import Patterns
from testbed.recovery.schemes.adjacent import Adjacent
from tests.benches import bench_with
from tests.plugins import install_the_how_to

PANEL = Array(columns=8, element="patch")
TALON = Path(os.environ.get("TESTBED_DATA", "absent"), "arrays", "talon_array_factor.csv")


def of(array):
    return Codebook.of(array, 28e9)


def decibels(ratio):
    return 10 * np.log10(ratio + 1e-12)


def measured(folder, gain_db, azimuth_deg, settings=None, **more):
    np.savez(folder / "patterns.npz", gain_db=gain_db, azimuth_deg=azimuth_deg, **more)
    return Array(patterns=folder / "patterns.npz", **settings or {})


def test_overlap_is_a_beams_mean_gain_on_anothers_paths():
    array = Array(rows=3, columns=4, azimuths_deg=[-40, 0, 30], elevations_deg=[-10, 20])
    patterns, geometry = of(array).patterns, Geometry.of(array, 28e9)
    gains = 10 ** (geometry.gain_db(of(array).weights, *patterns.directions_deg.T) / 10)
    np.testing.assert_allclose(patterns.gains, gains, rtol=1e-4, atol=1e-6)
    cells = (gains / gains.max(axis=0)) ** 8 * patterns.prior * gains.max(axis=0)
    mean = gains @ cells.T
    np.testing.assert_allclose(patterns.overlap, (mean / mean.diagonal()).clip(0, 1), rtol=1e-3)


def test_many_beams_at_many_elevations_take_bounded_memory(monkeypatch):
    monkeypatch.setattr("testbed.phy.patterns._MOST_GAINS", 2**21)
    monkeypatch.setattr("testbed.phy.patterns._BLOCK", 2**16)
    geometry = Geometry.of(Array(rows=4, columns=4), 28e9)
    beams_deg = np.random.default_rng(0).uniform(-60, 60, (160, 2))
    tracemalloc.start()
    patterns = Patterns.of(geometry, geometry.steer(*beams_deg.T), beams_deg)
    assert patterns.overlap.shape == (160, 160)
    peak_bytes = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert 2**20 < patterns.gains.size <= 2**21
    assert peak_bytes < 2.5 * 4 * 2**21


@pytest.mark.parametrize("array", [{"codebook": "cascaded"}, {"beamwidth_deg": 30}])
def test_schemes_share_patterns_that_none_can_change(array):
    factory = SchemeFactory.of(bench_with({"ms.array": array}))
    one, other = (factory.context(Adjacent, {}).codebooks.ms for _ in range(2))
    assert one.patterns is other.patterns is copy.deepcopy(other.patterns)
    assert one.patterns.overlap.shape == (16, 16)
    for name in ("gains", "prior", "directions_deg", "overlap", "peak_db"):
        with pytest.raises(ValueError, match="WRITEABLE"):
            getattr(one.patterns, name).flags.writeable = True


def test_directions_alone_are_nearer_a_real_panel_than_a_ring_is():
    sector = {"beams": 16, "span_deg": 120, "facing_deg": 0}
    truth, lobes, ring = (
        of(each).patterns.overlap
        for each in (PANEL, Array(patterns="directions", **sector), Array(**sector))
    )
    assert np.abs(lobes - truth).mean() < 0.05 < 0.15 < np.abs(ring - truth).mean()


def test_a_width_is_between_the_half_power_points():
    codebook = of(Array(azimuths_deg=[-30, 0, 45], beamwidth_deg=20))
    level_db = decibels(codebook.gains([45, 35, 55, 180])[2])
    np.testing.assert_allclose(level_db[1:] - level_db[0], [-3, -3, -20], atol=0.01)


def test_a_grid_of_directions_leaves_no_holes_along_either_axis():
    angles = {"azimuths_deg": list(range(-40, 41, 5)), "elevations_deg": [-30, 0, 30]}
    codebook = of(Array(patterns="directions", **angles))
    best_db = decibels(codebook.gains([0, 2.5, 0], [0, 0, 15]).max(axis=0))
    np.testing.assert_allclose(best_db[1:] - best_db[0], -1.5, atol=0.4)


def test_a_table_may_list_each_beams_direction():
    angles = {"azimuths_deg": [0, 0, 20], "elevations_deg": [0, 15, 0]}
    codebook = of(Array(beams=3, beamwidth_deg=18, **angles))
    assert codebook.gains([0, 0, 20], [0, 15, 0]).argmax(axis=0).tolist() == [0, 1, 2]
    assert codebook.neighbours == [[1, 2], [0], [0]]


@pytest.mark.parametrize(
    ("driver", "array", "patterns"),
    [
        ("switch", {}, "directions"),
        ("switch", {"span_deg": 120}, "directions"),
        ("switch", {"columns": 8}, None),
        ("line", {"span_deg": 120}, None),
        ("adar1000", {"span_deg": 120}, None),
        ("on-another-computer", {"span_deg": 120}, "directions"),
        ("on-another-computer", {}, None),
    ],
)
def test_stored_beams_with_no_elements_go_by_their_directions(
    tmp_path, monkeypatch, driver, array, patterns
):
    install_the_how_to(tmp_path, monkeypatch)
    bench = bench_with({"bs.board.driver": driver, "bs.array": array})
    assert bench.bs.array.patterns == patterns
    assert of(bench.bs.array).fingerprint == of(Array(**array)).fingerprint  # models still fit
    assert change_bench(bench, {"bs.array.elements": 8}).bs.array.patterns is None


@pytest.mark.parametrize("reference_db", [-90, 25])
def test_a_measured_sector_with_gaps_gives_what_the_weights_do(tmp_path, reference_db):
    rng, truth = np.random.default_rng(1), of(PANEL)
    order, azimuths = rng.permutation(16), np.arange(-80, 81, 2.5)
    gain_db = decibels(truth.gains(azimuths))[order] + rng.normal(reference_db, 0.3, (16, 65))
    gain_db[rng.random(gain_db.shape) < 0.15] = np.nan
    array = measured(tmp_path, gain_db, azimuths % 360)
    codebook, place = of(array), order.argsort()
    assert np.abs(codebook.azimuth_deg - truth.azimuth_deg[order]).max() < 5
    assert codebook.neighbours[place[5]] == sorted(place[[4, 6]])
    overlap = codebook.patterns.overlap[np.ix_(place, place)]
    assert np.abs(overlap - truth.patterns.overlap).mean() < 0.01
    np.testing.assert_allclose(codebook.patterns.peak_db[place], truth.patterns.peak_db, atol=0.6)
    assert decibels(codebook.gains(180) / codebook.patterns.gains.max()).max() < -19.9
    assert 3 <= len(Beams.of(array, 28e9).coarse[0]) <= 8


@pytest.mark.parametrize("has_only_cuts", [False, True])
def test_elevations_are_measured_whole_or_as_two_cuts(tmp_path, has_only_cuts):
    angles = {"azimuths_deg": [-20, 0, 20], "elevations_deg": [-10, 10]}
    truth = of(Array(rows=6, columns=6, element="patch", **angles))
    azimuths, elevations = np.meshgrid(np.arange(-90, 91, 2), np.arange(-40, 41, 5))
    gain_db = decibels(truth.gains(azimuths, elevations)).reshape(6, *azimuths.shape)
    if has_only_cuts:
        for beam, (azimuth, elevation) in enumerate(truth.directions_deg):
            gain_db[beam, (azimuths != azimuth) & (elevations != elevation)] = np.nan
    codebook = of(measured(tmp_path, gain_db, azimuths[0], elevation_deg=elevations[:, 0]))
    np.testing.assert_allclose(codebook.directions_deg, truth.directions_deg, atol=2)
    assert codebook.neighbours == truth.neighbours
    assert np.abs(codebook.patterns.overlap - truth.patterns.overlap).max() < 0.05


def test_the_benchs_directions_come_before_the_measured_ones(tmp_path):
    gain_db = decibels(of(PANEL).gains(azimuths := np.arange(-90, 91, 3)))[[2, 8, 12]]
    codebook = of(measured(tmp_path, gain_db, azimuths, {"azimuths_deg": [-40, 5, 30]}))
    assert codebook.azimuth_deg.tolist() == [-40, 5, 30]


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({"beams": 12}, "it has 16 beams and the array has 12"),
        ({"codebook": "cascaded"}, "have no wide beams"),
        ({"beamwidth_deg": 10}, "only for patterns"),
        ({"azimuths_deg": list(range(8)), "elevations_deg": [0, 20]}, "it has one elevation"),
    ],
)
def test_patterns_that_do_not_fit_the_array_are_refused(tmp_path, settings, words):
    azimuths = np.arange(-90, 91, 10)
    file = measured(tmp_path, decibels(of(PANEL).gains(azimuths)), azimuths).patterns.file
    with pytest.raises(testbed.InputError, match=words):
        bench_with({"ms.array": {"patterns": file, **settings}})


@pytest.mark.skipif(not TALON.exists(), reason="TESTBED_DATA does not hold the Talon's response")
def test_a_real_arrays_irregular_beams_are_covered_by_each_coarse_set(tmp_path):
    table = np.genfromtxt(TALON, delimiter=",", skip_header=1)
    azimuths, response = table[:, 0], table[:, 1::2] + 1j * table[:, 2::2]
    whole = np.flatnonzero(np.isfinite(response).all(axis=1))
    aims = whole[np.linspace(20, len(whole) - 20, 34).astype(int)]
    weights = 1j ** -np.rint(np.angle(response[aims]) / (np.pi / 2))  # two bits, as it has
    gain_db = 20 * np.log10(np.abs(weights @ response.T))
    assert np.isnan(gain_db).any()
    array = measured(tmp_path, gain_db, azimuths)
    gain_db, peaks_db = gain_db[:, whole], gain_db[:, whole].max(axis=1, keepdims=True)
    is_in_front = np.abs(azimuths[aims]) < 60  # beams that are aimed further peak elsewhere
    assert np.median(np.abs(of(array).azimuth_deg - azimuths[aims])[is_in_front]) < 2
    is_served = (gain_db > peaks_db - 3).any(axis=0)
    for coarse in Beams.of(array, 28e9).coarse:
        loss_db = (gain_db.max(axis=0) - gain_db[coarse].max(axis=0))[is_served]
        assert len(coarse) < 17
        assert np.percentile(loss_db, 98) < COARSE_LOSS_DB

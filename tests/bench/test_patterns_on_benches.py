"""Benches whose arrays are known by their patterns."""

import numpy as np
import pytest

import testbed
from testbed.bench.backends.replay_sources import open_source
from testbed.core.bench_file import change_bench
from testbed.phy.codebook import Codebook
from testbed.predictor.setup import Setup
from tests.benches import FROZEN, path_gain, trace_arrays, trace_bench

AZIMUTHS = np.arange(-90, 91, 5)
AIMS = [40, -40, 0, 20, -20]


def vendors_file(file, aims=AIMS, noise_db=0):
    gain_db = np.maximum(-12 * ((AZIMUTHS[:, None] - aims) / 25) ** 2, -18) - 50
    gain_db += np.random.default_rng(0).normal(0, noise_db, gain_db.shape)
    header = ",".join(["azimuth", *(f"beam{beam}" for beam in range(len(aims)))])
    np.savetxt(file, np.column_stack([AZIMUTHS, gain_db]), delimiter=",", header=header)
    return file


def test_the_simulator_plays_the_patterns_and_the_run_keeps_them(tmp_path):
    file = vendors_file(tmp_path / "vendor.csv")
    arrays = trace_arrays([path_gain(25)] * 40, aod_deg=(25,), aoa_deg=(-90,))
    changes = {"bs.array.patterns": file, "ms.array.beams": 4, "ms.array.beamwidth_deg": 70}
    bench = trace_bench(tmp_path, arrays, changes)
    best = testbed.sweep(bench, out=tmp_path / "run")["best"]
    assert (best["bs"], best["ms"]) == (3, 3)
    file.unlink()
    run = testbed.open_run(tmp_path / "run")
    assert [row["azimuth_deg"] for row in run.rows("beams")][:5] == AIMS
    swept_db, replayed_db = next(run.sweeps())[2], open_source(run.bench, None).maps.at(0)
    np.testing.assert_allclose(swept_db[[0, 2, 3], 3], replayed_db[[0, 2, 3], 3], atol=1.5)
    assert replayed_db[3, 3] - replayed_db[0, 3] == pytest.approx(3.84, abs=0.3)


def test_a_model_fits_a_new_measurement_of_its_beams_but_not_other_beams(tmp_path):
    def setup(*arguments):
        file = vendors_file(tmp_path / "vendor.csv", *arguments)
        return Setup.of(testbed.load_bench("uca8", {"ms.array.patterns": file}), None)

    trained = Setup.model_validate_json(setup().model_dump_json())
    trained.require("model", setup(AIMS, 1), "bench", "train again")
    unmeasured = Setup.of(testbed.load_bench("uca8", {"ms.array.beams": 5}), None)
    unmeasured.require("model", trained, "bench", "train again")
    with pytest.raises(testbed.InputError, match=r"ms\.array\.patterns .* other beams"):
        trained.require("model", setup(sorted(AIMS)), "bench", "train again")


def test_a_pattern_run_of_all_beams_serves_as_the_patterns(tmp_path):
    changes = {"ms.array.beams": 18, "sim.room.wall_loss_db": 60, "sim.room.reflectors": []}
    changes |= {"sim.phase_error_deg": 0, "sim.gain_error_db": 0, "bs.array.beams": 4}
    bench = testbed.load_bench("uca8", changes)
    testbed.pattern(bench, "ms", beams="all", step_deg=12, out=tmp_path / "run")
    measured = change_bench(bench, {"ms.array.patterns": tmp_path / "run"})
    ours, ideal = (
        Codebook.of(each.ms.array, bench.signal.carrier_hz) for each in (measured, bench)
    )
    assert np.abs((ours.azimuth_deg - ideal.azimuth_deg + 180) % 360 - 180).max() < 3
    assert np.abs(ours.patterns.overlap - ideal.patterns.overlap).mean() < 0.03
    assert ours.neighbours == ideal.neighbours
    np.testing.assert_array_equal(ours.weights, ideal.weights)


@pytest.mark.parametrize(
    ("name", "words"), [("pattern-1", "--beams all"), ("run-1", "the run's command is 'run'")]
)
def test_another_run_is_refused_as_patterns(name, words):
    with pytest.raises(testbed.InputError, match=words):
        testbed.load_bench("uca8", {"ms.array.patterns": FROZEN / name})


def test_a_stored_runs_patterns_mean_what_they_did():
    bench = testbed.open_run(FROZEN / "sweep-3-patterns").bench
    gain_db = bench.bs.array.pattern_file.gain_db
    assert gain_db[:, 0, 60].tolist() == [-19, -8, 0]  # at 30 degrees
    assert np.isfinite(gain_db).sum() == 12
    assert (bench.ms.array.patterns, bench.ms.array.beamwidth_deg) == ("directions", 80)

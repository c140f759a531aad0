"""Files that earlier releases wrote. They are never regenerated: a new format adds new ones."""

import pytest

import testbed
from testbed.calibration.table import load_table
from testbed.report.digest import Digest
from tests.arrays import beam_losses_db
from tests.benches import FROZEN

AS_BUILT = {"sim.phase_error_deg": 100, "sim.room.wall_loss_db": 40, "sim.full_power_dbm": 25}


def within(later, stored):
    """`later`, without the settings that have been added since `stored` was written."""
    if isinstance(stored, dict):
        return {key: within(later[key], value) for key, value in stored.items()}
    return later


def test_bench_version_1_means_what_it_did():
    stored = testbed.open_run(FROZEN / "run-1").manifest.bench
    loaded = testbed.load_bench(FROZEN / "bench-1.toml").model_dump(mode="json")
    assert within(loaded, stored) == stored


def test_run_version_1_opens_whole_and_trains(tmp_path):
    run = testbed.open_run(FROZEN / "run-1")
    assert len(list(run.readings())) == run.manifest.result["probes"]
    assert Digest(run).scores.schemes() == run.manifest.result["schemes"]
    assert testbed.train(run.folder, tmp_path / "model", steps=2)["examples"] > 0


def test_run_version_1_keeps_its_timing():
    run = testbed.open_run(FROZEN / "run-1-timed")
    assert Digest(run).timings.schemes() == run.manifest.result["timing"] != {}


def test_model_version_1_still_recovers(tmp_path):
    bench, model = testbed.load_bench(FROZEN / "bench-1.toml"), FROZEN / "run-1/model.safetensors"
    scores = testbed.run(bench, model=model, out=tmp_path)["schemes"]["lstm"]
    assert scores["events"] > 0
    assert scores["mean_probes"] < 8


def test_table_version_1_still_corrects_its_array():
    bench = testbed.load_bench(FROZEN / "bench-1.toml", AS_BUILT)
    table = load_table(FROZEN / "calibration-1/table.toml", bench, "ms")
    assert beam_losses_db(bench, "ms", table).max() < 0.1


@pytest.mark.parametrize("readings", ["calibration-1", "calibration-1/readings.csv"])
def test_calibration_readings_version_1_fit_again(tmp_path, readings):
    bench = testbed.load_bench(FROZEN / "bench-1.toml", AS_BUILT)
    testbed.calibrate(bench, "ms", readings=FROZEN / readings, out=tmp_path)
    assert beam_losses_db(bench, "ms", load_table(tmp_path / "table.toml", bench, "ms")).max() < 0.1

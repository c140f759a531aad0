"""Files that earlier releases wrote. They are never regenerated: a new format adds new ones."""

import json
import shutil

import pytest
import safetensors.numpy

import testbed
from testbed.calibration.table import load_table
from testbed.core.bench_file import change_bench
from testbed.predictor.sweep_log import read_sweep_log
from testbed.report.digest import Digest
from testbed.report.follower import follow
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
    for name, stored in run.manifest.result["schemes"].items():
        for key in ("events", "mean_probes", "outcomes", "probes_per_trigger", "total_probes"):
            assert run.scores()[name][key] == stored[key]
    assert testbed.train(run.folder, tmp_path / "model", steps=2)["examples"] > 0


def test_run_version_1_keeps_its_timing():
    run = testbed.open_run(FROZEN / "run-1-timed")
    assert Digest(run).timings.schemes() == run.manifest.result["timing"] != {}


def test_model_version_1_still_recovers(tmp_path):
    bench, model = testbed.load_bench(FROZEN / "bench-1.toml"), FROZEN / "run-1/model.safetensors"
    scores = testbed.run(bench, model=model, budget=0, out=tmp_path)["schemes"]["lstm"]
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


def test_comparison_version_1_is_charged_for_its_time(tmp_path):
    run = testbed.open_run(FROZEN / "compare-1")
    for name, score in run.scores().items():
        stored = run.manifest.result["schemes"][name]
        down_s = score["triggers"] * (0.2 / 2 + score["probes_per_trigger"] * 200e-6)
        assert score["outage"] == pytest.approx(stored["outage"] + down_s / 10, rel=0.01)
        assert score["mean_se"] < stored["mean_se"]
    assert next(follow(run.folder, 0)).state()["mean_se"] == score["mean_se"]
    assert "charged no time" in testbed.write_report(run.folder, tmp_path / "r.html").read_text()


def test_a_campaign_of_version_1_runs_is_scored_the_new_way(tmp_path):
    shutil.copytree(FROZEN / "run-1", tmp_path / "trials/old-5")
    record = {"format_version": 1, "name": "old", "command": "run", "trials": {"old-5": {}}}
    (tmp_path / "campaign.json").write_text(json.dumps(record))
    lstm = next(testbed.open_campaign(tmp_path).rows())
    assert lstm["outage"] == testbed.open_run(FROZEN / "run-1").scores()["lstm"]["outage"]


def test_run_version_2_scores_as_it_did():
    run = testbed.open_run(FROZEN / "run-2")
    assert len(list(run.readings())) == run.manifest.result["probes"]
    for name, score in run.rescored.board.schemes().items():
        for key in ("outage", "mean_se", "triggers", "background_probes_per_s", "probe_s"):
            assert score[key] == pytest.approx(run.manifest.result["schemes"][name][key])


def test_model_and_table_version_2_still_work_together(tmp_path):
    changes = AS_BUILT | {"ms.calibration.table": FROZEN / "run-2/table.toml"}
    bench = testbed.load_bench(FROZEN / "bench-1.toml", changes)
    table = load_table(FROZEN / "run-2/table.toml", bench, "ms")
    assert beam_losses_db(bench, "ms", table).max() < 0.1
    bench = change_bench(bench, {"sim.full_power_dbm": 19, "sim.room.wall_loss_db": 7})
    result = testbed.run(
        bench, schemes="lstm", model=FROZEN / "run-2/model.safetensors", out=tmp_path
    )
    assert result["schemes"]["lstm"]["triggers"] > 0


@pytest.mark.parametrize(
    ("name", "words"),
    [
        ("check-1", "still matches"),
        ("pattern-1", "Polar plots"),
        ("sweep-1-emulated", "/lab/ms-table.toml"),
    ],
)
def test_runs_of_version_1_on_boards_are_reported_without_their_tables(tmp_path, name, words):
    page = testbed.write_report(FROZEN / name, tmp_path / "report.html").read_text()
    assert ("Emulated" in page, words in page) == (True, True)
    assert testbed.export(FROZEN / name, out=tmp_path / "export")["files"]


def test_an_interrupted_calibration_of_version_1_resumes(tmp_path):
    bench, cut = testbed.load_bench("uca8"), FROZEN / "calibration-1-aborted"
    result = testbed.calibrate(bench, "ms", resume=cut, out=tmp_path)
    before, after = (
        [event for event in testbed.open_run(folder).events() if event.kind == "powers"]
        for folder in (cut, tmp_path)
    )
    assert (len(before), after[:2], result["problems"]) == (2, before, [])


def test_exported_sweep_logs_of_version_1_agree():
    (table,), (arrays,) = (
        read_sweep_log(FROZEN / f"export-1/sweeps.{ending}") for ending in ("csv", "npz")
    )
    assert arrays.shape == (12, 16, 16)
    assert table == pytest.approx(arrays, abs=0.01)


def test_a_trigger_recording_of_version_1_holds_the_bss_cell():
    assert testbed.detect(FROZEN / "iq-1/trigger-000001.sigmf-meta")["cells"][0]["pci"] == 1


def test_run_version_3_opens_without_its_codebook_file_or_its_scheme(tmp_path):
    run = testbed.open_run(FROZEN / "script-3")
    measured = [row for row in run.rows() if row["purpose"] == "script"]
    assert [row["turntable_deg"] for row in measured] == [0, -10, -10]
    assert (measured[-1]["ms"], measured[-1]["ms_deg"]) == (-1, 170)
    assert [row["snr_db"] for row in run.rows("records")] == [row["snr_db"] for row in measured[:2]]
    assert sum(row["node"] == "ms" for row in run.rows("beams")) == 4
    assert all((run.folder / row["file"]).exists() for row in run.rows("captures"))
    assert run.rescored.board.schemes()["Raster"]["mean_se"] == run.scores()["Raster"]["mean_se"]
    assert len(testbed.export(run.folder, formats="csv", out=tmp_path / "out")["files"]) >= 7


def test_model_version_3_is_carried_on_with_every_sighting(tmp_path):
    bench = testbed.load_bench(FROZEN / "bench-1.toml", {"experiment.hold_s": 1})
    stored = safetensors.numpy.load_file(model := FROZEN / "model-3.safetensors")
    testbed.run(bench, schemes="lstm", model=model, out=tmp_path)
    kept = safetensors.numpy.load_file(tmp_path / "updated.safetensors")
    before, after = ({*map(tuple, each["place.sightings"].tolist())} for each in (stored, kept))
    assert len(before) > 10
    assert before <= after

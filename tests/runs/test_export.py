import csv
import json
import shutil

import numpy as np
import pandas
import pytest
import sigmf
from scipy.io import loadmat

import testbed
from testbed.core.events import Triggered
from testbed.phy.burst_meter import CAPTURE
from testbed.phy.tracking import Tracker
from testbed.predictor.sweep_log import read_sweep_log
from tests.benches import FROZEN, small_bench_file


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    folder = tmp_path_factory.mktemp("export")
    changes = {"experiment.keep_iq": 3, "name": "=1+1", "notes": ' @SUM(A1), "é"\n-2'}
    bench = testbed.load_bench(small_bench_file(folder), changes)
    testbed.run(bench, schemes="adjacent", out=folder / "run")
    testbed.export(folder / "run")
    return testbed.open_run(folder / "run")


def test_pandas_csv_and_matlab_hold_the_same_readings(run):
    frame, readings = pandas.DataFrame(run.rows()), list(run.readings())
    assert len(frame) == run.manifest.result["probes"]
    expected_db = [np.nan if each.snr_db is None else each.snr_db for each in readings]
    assert np.isnan(expected_db).any()
    np.testing.assert_array_equal(frame.snr_db, expected_db)
    pandas.testing.assert_frame_equal(pandas.read_csv(run.folder / "export/readings.csv"), frame)
    stored = loadmat(run.folder / "export/run.mat", simplify_cells=True)["readings"]
    np.testing.assert_array_equal(stored["snr_db"], expected_db)
    assert [each.strip() for each in stored["status"]] == list(frame.status)


def test_triggers_agree_with_the_scores_and_only_recoveries_have_times(run):
    triggers = pandas.DataFrame(run.rows("triggers"))
    held = triggers.query("mode == 2 and outcome == 'recovered'")
    assert held.probes.mean() == pytest.approx(
        run.manifest.result["schemes"]["adjacent"]["mean_probes"]
    )
    assert held.wall_s.mean() == pytest.approx(
        run.manifest.result["timing"]["adjacent"]["mean_wall_s"], rel=1e-3
    )
    assert (triggers.wall_s.notna() == (triggers.outcome == "recovered")).all()


def test_both_sweep_logs_read_back_as_the_sweeps(run):
    packed, text = (read_sweep_log(run.folder / f"export/sweeps.{end}") for end in ("npz", "csv"))
    np.testing.assert_allclose(np.concatenate(text), np.concatenate(packed), atol=1e-4)
    assert testbed.forecast(run.folder / "export/sweeps.npz", steps=1)["methods"]["markov"]["1"][
        "n"
    ]
    first = list(run.readings())[: 16 * 8]
    np.testing.assert_allclose(
        packed[0][0].ravel(), [max(each.level_db, -10) for each in first], atol=1e-4
    )


def test_names_and_notes_stay_text(run):
    with (run.folder / "export/about.csv").open(encoding="utf-8", newline="") as file:
        (about,) = csv.DictReader(file)
    assert (about["name"], about["notes"]) == ("'=1+1", '\' @SUM(A1), "é"\n-2')
    assert next(run.rows("about"))["name"] == "=1+1"


def test_each_trigger_has_a_valid_recording_of_what_was_measured(run):
    triggers = [event for event in run.events() if isinstance(event, Triggered)]
    files = sorted(run.folder.glob("iq/*.sigmf-meta"))
    assert len(files) == len(triggers) > 3
    for file, trigger in zip(files, triggers, strict=True):
        recording = sigmf.fromfile(file)
        recording.validate()
        notes = recording.get_annotations()
        failing = [note for note in notes if note["core:label"] == "monitor"][-1]
        assert (failing["testbed:bs"], failing["testbed:ms"]) == trigger.pair
        assert 0 <= trigger.time_s - failing["testbed:time_s"] < 1e-3
        assert notes[-1]["core:label"] in ("search", "sweep")
        assert len(notes) <= 6
    tracker = Tracker(run.bench.signal.cell_id, run.bench.signal.max_cfo_subcarriers)
    snr_db = tracker.measure(recording.read_samples().reshape(-1, CAPTURE))[0].snr_db
    assert snr_db == pytest.approx(notes[0]["testbed:snr_db"], abs=1.5)


@pytest.mark.parametrize(
    ("frozen", "tables"),
    [
        ("run-1", {"readings", "triggers", "scores", "differences", "outages", "sweeps"}),
        ("calibration-1", {"powers"}),
    ],
)
def test_runs_of_the_first_release_export(tmp_path, frozen, tables):
    testbed.export(FROZEN / frozen, out=tmp_path)
    assert {file.stem for file in tmp_path.iterdir()} == {"about", "beams", "run", *tables}


def test_nothing_of_a_users_is_overwritten(run, tmp_path):
    (tmp_path / "readings.csv").write_text("mine")
    with pytest.raises(testbed.InputError, match="never overwritten"):
        testbed.export(run.folder, out=tmp_path)
    with pytest.raises(testbed.InputError, match="never overwritten"):
        testbed.write_report(run.folder, tmp_path / "readings.csv")
    with pytest.raises(testbed.InputError, match="did you mean mat"):
        testbed.export(run.folder, formats="CSV, matlab")


def test_a_later_format_is_refused_before_anything_is_written(tmp_path):
    folder = shutil.copytree(FROZEN / "run-1", tmp_path / "run")
    (folder / "manifest.json").write_text(json.dumps({"format_version": 99}))
    with pytest.raises(testbed.InputError, match="format_version is 99"):
        testbed.export(folder)
    assert not (folder / "export").exists()

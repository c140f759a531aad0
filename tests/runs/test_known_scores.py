"""The scores that rest on a scene's truth, against scenes whose answers can be worked out."""

from itertools import count

import numpy as np
import pytest

import testbed
from testbed.bench.backends import truth
from testbed.core import stopwatch
from testbed.core.events import PhaseStarted
from testbed.recovery.timings import Timings
from testbed.runs.scores import Scoreboard
from tests.benches import cli_here, path_gain, trace_arrays, trace_bench

SMALL = {"bs.array.elements": 8, "ms.array.elements": 4, "experiment.learn_s": 0}
STEP_S, PAIRS = 0.1, 16 * 8
FIRST, SECOND = (4, 4), (10, 1)  # the pairs that point along the two paths


def scene(folder, levels_db, changes=None):
    """Each row has the two paths' SNRs in one step."""
    gains = path_gain(np.array(levels_db, float), 32)
    arrays = trace_arrays(gains, (90, 225), (180, 45), step_s=STEP_S)
    changes = SMALL | {"experiment.monitor_s": STEP_S} | (changes or {})
    return trace_bench(folder, arrays, changes)


class Other(testbed.Scheme):
    """Goes straight to the other path."""

    def search(self, failed, usable_db, misses):
        yield [SECOND if failed == FIRST else FIRST]


class Watchful(Other):
    """Reads the other path at every step."""

    def look_around(self, serving, readings):
        yield [SECOND if serving.pair == FIRST else FIRST]


# The first path is blocked, then both are for 0.5 s, and at last the first is back and stronger.
STORY = [[20, -20]] * 5 + [[-20, 12]] * 5 + [[-20, -20]] * 5 + [[-20, 12]] * 5 + [[15, 12]] * 10


def test_a_replay_sets_apart_what_no_scheme_could_help(tmp_path):
    bench = scene(tmp_path, STORY)
    result = testbed.compare(bench, schemes=[Other, Watchful], probe_s=1e-3, out=tmp_path / "run")
    other, watchful = result["schemes"].values()
    assert other["outage"] - other["avoidable_outage"] == pytest.approx(0.5 / 3)
    assert other["avoidable_outage"] == pytest.approx((STEP_S / 2 + 2e-3) / 3)
    assert (other["triggers"], other["search_probes"], other["moves"]) == (1, 1, 0)
    assert other["probing_overhead"] == pytest.approx(2e-3 / 3)  # the probe, and the check
    assert other["trigger_to_link_s"] == pytest.approx(1e-3)
    assert other["top1_accuracy"] == other["within_1db_accuracy"] == 15 / 25
    assert other["mean_gap_db"] == pytest.approx(3 * 10 / 25, abs=0.1)
    assert other["p95_gap_db"] == pytest.approx(3, abs=0.2)
    assert other["probes_saved"] == pytest.approx(1 - (PAIRS + 24 + 2) / (25 * PAIRS))
    assert (watchful["moves"], watchful["top1_accuracy"], watchful["mean_gap_db"]) == (1, 1, 0)
    probes = watchful["total_probes"] - PAIRS - 24
    assert watchful["probing_overhead"] == pytest.approx(probes * 1e-3 / 3)
    (row, _) = testbed.open_run(result["run"]).rows("scores")
    assert (row["top1_accuracy"], row["avoidable_outage"]) == (0.6, other["avoidable_outage"])


def test_top_k_counts_the_five_strongest_pairs(tmp_path):
    levels_db = [[-20, 12]] * 10 + [[12.2, 12]] * 10 + [[30, 12]] * 10
    result = testbed.compare(scene(tmp_path, levels_db), schemes=Other, out=tmp_path / "run")
    score = result["schemes"]["Other"]
    assert score["triggers"] == 0
    shares = [score[f"{name}_accuracy"] for name in ("top1", "within_1db", "top_k")]
    assert shares == pytest.approx([1 / 3, 2 / 3, 2 / 3])


def test_steps_spent_searching_count_as_wrong(tmp_path):
    bench = scene(tmp_path, [[20, -20]] * 10 + [[-20, 20]] * 20)
    result = testbed.compare(bench, schemes="exhaustive", probe_s=5e-3, out=tmp_path / "run")
    score = result["schemes"]["exhaustive"]
    searching = int((score["search_probes"] + 1) * 5e-3 / STEP_S)
    assert searching >= 6
    assert score["top_k_accuracy"] == pytest.approx(1 - searching / 30)
    assert score["p95_gap_db"] > 14


def test_keeping_the_maps_changes_no_result(tmp_path, monkeypatch):
    bench, results = scene(tmp_path, STORY), []
    for room in (0, 4000, 2**20):
        monkeypatch.setattr(truth, "_KEPT_BYTES", room)
        result = testbed.compare(bench, schemes="iterative", out=tmp_path / str(room))
        results.append(result["schemes"]["iterative"] | {"mean_wall_s": 0})
    assert results[0] == results[1] == results[2]
    assert results[0]["search_probes"] > 0


def test_a_simulated_run_knows_when_no_pair_was_usable_and_its_events_do_not(tmp_path):
    bench, board = scene(tmp_path, STORY), Scoreboard(scene(tmp_path, STORY))
    score = testbed.run(bench, schemes=Other, out=tmp_path / "run", on_event=board)["schemes"][
        "Other"
    ]
    pathless_s = (score["outage"] - score["avoidable_outage"]) * score["scored_s"]
    assert pathless_s == pytest.approx(0.5)
    assert score["triggers"] == 2
    unaided = board.schemes()["Other"]
    assert unaided["avoidable_outage"] is None
    assert score["trigger_to_link_s"] < 0.002 < 0.25 < unaided["trigger_to_link_s"]


def test_the_command_prints_the_measures_and_takes_a_budget(tmp_path):
    scene(tmp_path, np.array(STORY * 2) - 10)
    arguments = "compare", "trace.npz", "--scheme", f"{__name__}:Watchful", "--sweeps", 0
    done = cli_here(*arguments, "--budget", 5, "--out", "run", cwd=tmp_path)
    assert "Top-1 (%)" in done.stdout, done.stderr
    assert "Nothing was learnt beforehand" in done.stdout
    assert (
        3 < testbed.open_run(tmp_path / "run").scores()["Watchful"]["background_probes_per_s"] <= 5
    )
    for budget in "-1", "nan":
        done = cli_here(*arguments, "--budget", budget, cwd=tmp_path)
        assert (done.returncode, "compare: --budget is" in done.stderr) == (2, True), done.stderr


def test_later_decisions_are_timed_apart_from_the_first(monkeypatch):
    monkeypatch.setattr(stopwatch, "perf_counter", (float(each**2) for each in count()).__next__)
    watch, timings = stopwatch.Stopwatch(), Timings()
    watch.start()
    watch.lap("capture")
    watch.trigger()
    for stage in ["decision", "capture"] * 3 + ["decision"]:
        watch.lap(stage)
    timings(PhaseStarted(mode=2, scheme="mine", time_s=0, end_s=1))
    timings(watch.timed(0, probes=3))
    timing = timings.schemes()["mine"]
    assert (timing["decision_s"], timing["later_decision_s"]) == (3 + 7 + 11 + 15, (7 + 11) / 2)

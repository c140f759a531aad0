"""Scores against sums and statistics that share no code with them."""

import json
from contextlib import ExitStack

import numpy as np
import pytest
from scipy import stats

import testbed
from testbed.bench.turns import take_turns
from testbed.core.bench_file import change_bench
from testbed.core.clock import WallClock
from testbed.core.events import (
    EpisodeEnded,
    EpisodeStarted,
    Established,
    Fault,
    PhaseStarted,
    Probes,
    Resolved,
    Triggered,
)
from testbed.core.readings import Pair, Reading
from testbed.runs import intervals
from testbed.runs.scores import LEADING, Scoreboard
from tests.benches import (
    FROZEN,
    IDEAL,
    bench_with,
    cli_here,
    path_gain,
    trace_arrays,
)

PAIR = Pair(0, 0)


def outage_by_hand(folder, step_s):
    """From the journal's lines: each trigger's half step and search, each pause and each skip."""
    down_s, total_s, scheme = {}, {}, None
    events = [json.loads(line) for line in (folder / "events.jsonl").read_text().splitlines()]
    has_ends = any(event["kind"] == "ended" for event in events)
    for event in events:
        kind = event["kind"]
        if kind == "established":
            up_s = event["time_s"]
        if kind == "phase":
            scheme, end_s = event["scheme"] if event["mode"] == 2 else "", event["end_s"]
        elif kind == "episode":
            failed_s = started_s = None
        elif kind == "established" and started_s is None:
            started_s = event["time_s"]
            total_s[scheme] = total_s.get(scheme, 0) + (0 if has_ends else end_s - started_s)
        elif kind == "trigger":
            failed_s = max(event["time_s"] - step_s / 2, up_s)  # it cannot fail before it is up
        elif kind == "paused" or (kind == "skipped" and failed_s is None):
            lost_s = event["took_s"] if kind == "paused" else event["end_s"] - event["time_s"]
            down_s[scheme] = down_s.get(scheme, 0) + lost_s
        elif kind in ("established", "ended") and failed_s is not None:
            down_s[scheme] = down_s.get(scheme, 0) + event["time_s"] - failed_s
            failed_s = None
        if kind == "ended":
            total_s[scheme] += event["time_s"] - started_s
    return {name: down_s[name] / total_s[name] for name in total_s if name}


def two_paths_in_turn(folder):
    """Each is blocked in turn for 0.4 s, and once both are."""
    gains = path_gain(20, 16) * np.resize([[1, 0.01], [0.01, 1]], (200, 2))
    gains[5] *= 0.01
    arrays = trace_arrays(gains, (90, 225), (180, 45), step_s=0.4) | {"carrier_hz": 10e9}
    np.savez(folder / "trace.npz", **arrays)
    changes = {
        "sim": {"trace": {"file": folder / "trace.npz"}, "full_power_dbm": 20},
        "trigger": {"threshold_se": 5},
        "experiment": {"learn_s": 0, "hold_s": 3.1, "monitor_s": 0.05},
        **{f"{node}.array.elements": 4 for node in ("bs", "ms")},
        **{f"{node}.board": {} for node in ("bs", "ms")},
    }
    return testbed.load_bench("uca8", changes | IDEAL)


@pytest.mark.parametrize("backend", ["sim", "emulated", "hardware", "replay"])
def test_outage_agrees_with_a_sum_over_the_journal(tmp_path, backend):
    bench, options = (
        two_paths_in_turn(tmp_path),
        {"schemes": "adjacent,backup", "out": tmp_path / "run"},
    )
    with ExitStack() as stack:
        if backend == "hardware":
            bench = stack.enter_context(testbed.EmulatedBoards(bench, WallClock())).bench
        elif backend == "emulated":
            bench = change_bench(bench, {"backend": backend})
        result = (testbed.compare if backend == "replay" else testbed.run)(bench, **options)
    by_hand, run = outage_by_hand(tmp_path / "run", 0.05), testbed.open_run(tmp_path / "run")
    assert result["backend"] == backend
    for name, score in result["schemes"].items():
        assert score["triggers"] >= 3
        assert score["probe_s"] > 199e-6
        assert score["outage"] == pytest.approx(by_hand[name], rel=0.05)
        assert run.rescored.board.schemes()[name]["outage"] == pytest.approx(score["outage"])
    turns = [event.scheme for event in run.events() if isinstance(event, PhaseStarted)]
    assert turns == ["adjacent", "backup"] + ["backup", "adjacent"] * (backend == "hardware")


def test_a_run_of_version_1_is_scored_from_its_events():
    run = testbed.open_run(FROZEN / "run-1")
    for name, outage in outage_by_hand(run.folder, 0.2).items():
        assert run.scores()[name]["outage"] == pytest.approx(outage, rel=0.05)
        assert outage > run.manifest.result["schemes"][name]["outage"]


def scored(*events, end_s=10.0):
    """A link at 20 dB from time 0, read every 0.05 s, with `events` in their places."""
    opening = Established(time_s=0, pair=PAIR, snr_db=20)
    board = Scoreboard(bench_with())
    board(PhaseStarted(mode=2, scheme="any", time_s=0, end_s=end_s))
    for event in (EpisodeStarted(time_s=0), opening, *events, EpisodeEnded(time_s=end_s)):
        board(event)
    return board.schemes()["any"]


def reading(time_s, snr_db=20.0):
    return Probes.of("monitor", [Reading(PAIR, time_s, "detected", snr_db)])


def trigger(time_s, outcome, probes):
    back_s = time_s + probes * 200e-6
    return [
        reading(time_s, 2.0),
        Triggered(time_s=time_s, pair=PAIR, threshold_db=6.77, usable_db=7.77),
        Resolved(time_s=back_s, outcome=outcome, probes=probes, air_s=0, probing_s=probes * 200e-6),
        Established(time_s=back_s, pair=PAIR, snr_db=20),
    ]


def test_every_trigger_counts():
    score = scored(*trigger(1, "recovered", 5), *trigger(3, "reconnected", 995))
    assert (score["triggers"], score["probes_per_trigger"]) == (2, 500)
    assert (score["events"], score["mean_probes"]) == (1, 5)
    assert score["outage"] == pytest.approx((2 * 0.025 + 1000 * 200e-6) / 10)
    assert score["mean_se"] == pytest.approx(np.log2(1 + 10**1.8) * (1 - score["outage"]))
    assert (score["outages"], score["longest_outage_s"]) == (2, pytest.approx(0.224))
    assert score["probe_s"] == pytest.approx(200e-6)


def test_the_time_that_a_bench_is_away_is_outage():
    score = scored(reading(1), Fault(time_s=2, message="gone"), reading(3.05))
    assert (score["triggers"], score["outage"]) == (0, pytest.approx(0.2))


def test_the_leading_scores_lead_what_a_command_prints(tmp_path):
    done = cli_here("compare", FROZEN / "bench-1.toml", "--schemes", "adjacent", "--out", tmp_path)
    assert "over all triggers. A probe takes 200 us." in done.stdout
    titles = "outage (%)", "net bit/s/Hz", "triggers  ", "probes a trigger", "successful recoveries"
    for text in (
        done.stdout,
        (tmp_path / "report.html").read_text().lower().replace("</th>", "  "),
    ):
        places = [text.lower().index(title.lower()) for title in titles]
        assert places == sorted(places)
    assert list(next(testbed.open_run(tmp_path).rows("scores")))[1:5] == list(LEADING)


@pytest.mark.parametrize(("count", "has_intervals"), [(5, False), (30, True)])
def test_one_episode_has_intervals_if_it_has_enough_events(count, has_intervals):
    times_s = np.sort(np.random.default_rng(0).choice(np.arange(1, 99), count, replace=False)) / 10
    score = scored(*(each for at_s in times_s.tolist() for each in trigger(at_s, "recovered", 1)))
    assert bool(score["intervals"]) == has_intervals
    if has_intervals:
        low, high = score["intervals"]["outage"]
        assert low < score["outage"] < high
        wilson = stats.binomtest(count, count).proportion_ci(method="wilson")
        assert score["intervals"]["first_probe_rate"] == pytest.approx(list(wilson), abs=1e-4)


@pytest.mark.parametrize("repeats", [1, 2], ids=["independent", "each block like the last"])
def test_a_paired_difference_is_students_over_the_blocks_that_are_independent(rng, repeats):
    scene = rng.uniform(0, 5, 7)
    one, other = scene + rng.normal(0.3, 0.1, 7), scene + rng.normal(0, 0.1, 7)
    expected = stats.ttest_rel(one / 15, other / 15).confidence_interval()
    parts = [(each.repeat(repeats), np.full(7 * repeats, 15.0)) for each in (one, other)]
    assert intervals.difference_interval(*parts) == pytest.approx(list(expected))


def test_intervals_hold_the_long_run_value_over_20_seeds_of_the_demos_room(tmp_path):
    """Replayed, and shorter than the demo. `make bench-recovery` does it in full."""
    timing = {"experiment.learn_s": 0, "experiment.hold_s": 45}
    scores = [
        testbed.compare(
            testbed.load_bench("room", timing),
            schemes="adjacent",
            seed=seed,
            out=tmp_path / str(seed),
        )["schemes"]["adjacent"]
        for seed in range(20)
    ]
    for key in ("outage", "mean_se", "triggers"):
        long_run = np.mean([score[key] for score in scores])
        ends = [score["intervals"][key] for score in scores]
        assert sum(low <= long_run <= high for low, high in ends) >= 17, key


def test_two_copies_of_one_scheme_show_no_difference_and_two_schemes_do(tmp_path):
    timing = {"experiment.learn_s": 0, "experiment.hold_s": 25, "bs.array.beams": 16}
    result = testbed.run(
        testbed.load_bench("room", timing), schemes="adjacent,adjacent,exhaustive", out=tmp_path
    )
    ends = {
        (row["scheme"], row["score"]): row["interval"]
        for row in result["differences"]
        if row["baseline"] == "adjacent"
    }
    assert all(ends["adjacent#2", key][0] <= 0 <= ends["adjacent#2", key][1] for key in LEADING)
    assert ends["exhaustive", "probes_per_trigger"][0] > 0


@pytest.mark.parametrize(("changes", "count"), [({}, 30), ({"rail": {}}, 12)])
def test_turns_favour_no_scheme_in_a_room_that_drifts(changes, count):
    turns = take_turns(bench_with(changes), ["a", "b", "c"], 100)
    middles_s = np.cumsum([length_s for _, length_s in turns]) - turns[0][1] / 2
    assert len(turns) == count
    for name in "abc":
        own = [at for at, (each, _) in enumerate(turns) if each == name]
        assert sum(turns[at][1] for at in own) == pytest.approx(100)
        assert middles_s[own].mean() == pytest.approx(150)

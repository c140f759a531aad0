import json
from pathlib import Path

import numpy as np
import pytest

import testbed
from testbed.bench.backends import replay
from testbed.bench.backends.replay_prober import Replay
from testbed.core.events import Probes
from testbed.recovery.registry import BUILT_IN
from testbed.runs.scores import LEADING
from tests.benches import (
    ROOT,
    SMALL,
    cli_here,
    cli_json_here,
    path_gain,
    small_bench_file,
    trace_arrays,
    trace_bench,
)

QUICK = {"experiment.paper_epochs": 2, "experiment.learn_s": 30, "experiment.hold_s": 14}


@pytest.fixture
def bench(tmp_path):
    return testbed.load_bench(small_bench_file(tmp_path), QUICK)


def test_the_canyon_gives_an_independent_implementations_figures(tmp_path):
    """That one had exact readings, 401 failures on the best pair, and 4.24 bit/s/Hz before time."""
    result = testbed.compare(ROOT / "examples/canyon.npz", schemes="oracle", out=tmp_path)
    score = result["schemes"]["oracle"]
    assert result["ceiling_se"] == pytest.approx(5.00, abs=0.005)
    assert score["triggers"] == pytest.approx(401, rel=0.05)
    assert 4.24 * (1 - 401 * 0.05 / 1000) - 0.06 < score["mean_se"] < 4.24
    assert score["energy_j"] == pytest.approx(score["mean_air_s"] * (16 * 103.4 + 103) / 1000)


def test_probes_cost_time_so_exhaustive_search_carries_least(tmp_path):
    bench = testbed.load_bench("room", {"experiment.learn_s": 0, "experiment.hold_s": 40})
    usual, slow = (
        testbed.compare(
            bench, schemes="exhaustive,adjacent,oracle", probe_s=each, out=tmp_path / name
        )
        for name, each in (("usual", None), ("slow", 4e-3))
    )
    exhaustive, adjacent, oracle = usual["schemes"].values()
    assert (usual["probe_s"], exhaustive["probe_s"], slow["probe_s"]) == (200e-6, 200e-6, 4e-3)
    assert exhaustive["outage"] > adjacent["outage"] > oracle["outage"] > 0
    assert exhaustive["mean_se"] < oracle["mean_se"] < usual["ceiling_se"]
    assert slow["schemes"]["adjacent"]["outage"] > adjacent["outage"] + 0.01


def test_every_scheme_is_scored_and_one_seed_gives_one_result(bench, tmp_path):
    first, second = (
        testbed.compare(bench, schemes=list(BUILT_IN), out=tmp_path / name)["schemes"]
        for name in "ab"
    )
    assert list(first) == list(BUILT_IN)
    for name, score in first.items():
        assert score["triggers"] > 0, name
        assert [score[key] for key in LEADING] == [second[name][key] for key in LEADING], name
    assert first["oracle"]["probes_per_trigger"] < first["exhaustive"]["probes_per_trigger"]
    assert (
        first["adjacent"]["background_probes_per_s"]
        == 0
        < first["backup"]["background_probes_per_s"]
    )
    assert first["aggregation"]["probes_with_upkeep"] > first["aggregation"]["mean_probes"]
    assert "Below the best pair" in testbed.write_report(tmp_path / "a").read_text()


def probes_of(bench, schemes, out):
    """Each Mode II's probes, in order."""
    events = []
    sweeps = 0 if schemes == "lstm" else None  # its probes on the earlier walks are not reported
    testbed.compare(bench, schemes=schemes, sweeps=sweeps, out=out, on_event=events.append)
    return [event for event in events if isinstance(event, Probes)]


@pytest.mark.parametrize("name", list(BUILT_IN))
def test_no_scheme_but_the_oracle_reads_what_it_did_not_probe(name, bench, tmp_path, monkeypatch):
    honest, probed = probes_of(bench, name, tmp_path / "honest"), {}
    for event in honest:
        for reading in event.readings():
            step = int(reading.time_s / bench.experiment.monitor_s + 1e-6)
            probed.setdefault(step, set()).add(reading.pair)

    class Poisoned(Replay):
        """Whatever was not probed the first time is now stronger than anything that was."""

        def __init__(self, bench, maps, emit):
            super().__init__(bench, maps, emit)
            true_at = maps.at

            def at(step):
                truth = true_at(step)
                if truth[:16, :8].max() < self._usable_db:
                    return truth  # such a step is passed over, and has to stay so
                levels_db = np.full_like(truth, 90)
                for pair in probed.get(step, ()):
                    levels_db[pair] = truth[pair]
                return levels_db

            maps.at = at

    monkeypatch.setattr(replay, "Replay", Poisoned)
    assert (probes_of(bench, name, tmp_path / "poisoned") == honest) == (name != "oracle")


def test_a_recorded_run_can_be_compared_from_the_command_line(tmp_path):
    file = small_bench_file(tmp_path, SMALL.replace("learn_s = 12", "learn_s = 50"))
    testbed.run(testbed.load_bench(file), schemes="adjacent", out=tmp_path / "run")
    result = cli_json_here("compare", "run", "--schemes", "Adjacent, table", cwd=tmp_path)
    assert (result["backend"], result["origin"]) == ("replay", "simulated")
    assert result["schemes"]["table"]["events"] > 0
    assert (tmp_path / result["report"]).exists()
    manifest = json.loads(Path(tmp_path, result["run"], "manifest.json").read_text())
    assert manifest["result"]["schemes"] == result["schemes"]


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["compare", "room", "--schemes", "ltsm"], "lstm"),
        (["compare", "missing.npz"], "missing.npz"),
        (["compare", ROOT / "tests/frozen/run-1"], "whole sweeps"),
        (["run", "room", "--scheme", "oracle"], "testbed compare"),
        (["run", "room", "--scheme", "iterative"], "cascaded"),
    ],
)
def test_what_cannot_be_compared_is_refused_before_anything_is_written(arguments, words, tmp_path):
    done = cli_here(*arguments, cwd=tmp_path)
    assert (done.returncode, list(tmp_path.iterdir())) == (2, [])
    assert words in done.stderr


def test_the_rivals_also_run_live(tmp_path):
    # With a budget, `backup` would leave each pair before it failed.
    changes = {"bs.array.codebook": "cascaded", "experiment.background_probes_per_s": 0}
    bench = testbed.load_bench(small_bench_file(tmp_path), changes)
    names = "iterative,backup,aggregation,table,access"
    for name, score in testbed.run(bench, schemes=names, out=tmp_path / "run")["schemes"].items():
        assert score["events"] > 0, name
    assert "aggregation" in testbed.write_report(tmp_path / "run").read_text()


def test_a_link_just_above_the_threshold_is_up_in_a_replay_as_it_is_live(tmp_path):
    arrays = trace_arrays([path_gain(20)] * 2 + [path_gain(7.5)] * 10)
    bench = trace_bench(tmp_path, arrays, {"experiment.learn_s": 0})
    replayed = testbed.compare(bench, schemes="adjacent", out=tmp_path / "replayed")
    score = replayed["schemes"]["adjacent"]
    assert (score["outage"], score["mean_se"]) == (
        0,
        pytest.approx(replayed["ceiling_se"], rel=0.05),
    )


def test_schemes_may_be_named_one_at_a_time(tmp_path):
    arguments = "--scheme", "adjacent", "--schemes", "backup,last-good", "--json"
    done = cli_here("compare", small_bench_file(tmp_path), *arguments, cwd=tmp_path)
    assert list(json.loads(done.stdout)["schemes"]) == ["adjacent", "backup", "last-good"]

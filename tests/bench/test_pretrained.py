"""Schemes that run with no Mode I, and keep what they learn of a place."""

import json

import numpy as np
import pytest
import safetensors.numpy

import testbed
from testbed.bench.lineup import line_up
from testbed.bench.models import model_paths
from testbed.core.events import PhaseStarted, Progress
from testbed.runs.scores import LEADING
from tests.benches import FROZEN, cli_here, path_gain, trace_arrays, trace_bench
from tests.recovery.own import quick_bench, quick_bench_file

NAME = f"{__name__}:Habit"


class Habit(testbed.Scheme):
    """Tries first the pairs that have served longest. Its model says what it has seen."""

    is_pretrained = True

    def __init__(self):
        self.served = np.zeros(self.context.grid)
        self.sweeps = np.zeros(1)

    def train(self, examples):
        return {"served": self.served, "sweeps": np.array([len(examples)])}

    def load(self, model):
        self.served, self.sweeps = model["served"].copy(), model["sweeps"]

    def updated_model(self):
        return {"served": self.served, "sweeps": self.sweeps}

    def observe(self, readings, purpose):
        if purpose == "monitor":
            self.served[readings[0].pair] += 1

    def search(self, failed, usable_db, misses):
        known = sorted(map(tuple, np.argwhere(self.served)), key=lambda pair: -self.served[pair])
        return self.singly(failed, known, self.around(failed))


def seen(folder, kind):
    """The monitor readings and the sweeps behind a model."""
    model = safetensors.numpy.load_file(folder / f"{kind}-Habit.safetensors")
    return model["served"].sum(), model["sweeps"].item()


def phases(folder):
    events = testbed.open_run(folder).events()
    return [(each.mode, each.time_s) for each in events if isinstance(each, PhaseStarted)]


def leading(result):
    return [result["schemes"]["Habit"][key] for key in LEADING]


@pytest.fixture
def walks(tmp_path):
    """Four episodes of 1.2 s, in which two paths are blocked in turn."""
    gains = path_gain(14, 32) * np.array([[1, 0.01], [0.01, 1]] * 12)
    arrays = trace_arrays(gains, (90, 270), (180, 45), step_s=0.2, episodes=np.arange(24) // 6)
    return trace_bench(tmp_path, arrays, {"bs.array.elements": 8, "ms.array.elements": 4})


def test_a_comparison_learns_from_own_probes_and_its_model_repeats_it(walks, tmp_path):
    events = []
    own = testbed.compare(walks, schemes=Habit, out=tmp_path / "own", on_event=events.append)
    assert own["learnt"] == {"Habit": {"from": "own_probes", "held_s": 3.6}}
    assert (own["examples"], phases(tmp_path / "own")) == (0, [(2, pytest.approx(3.6))])
    assert min(each.time_s for each in testbed.open_run(own["run"]).readings()) >= 3.6
    assert max(each.share for each in events if isinstance(each, Progress)) > 0.9
    assert (seen(tmp_path / "own", "model"), seen(tmp_path / "own", "updated")) == (
        (69, 0),
        (92, 0),
    )

    again = testbed.compare(walks, schemes=Habit, model=own["run"], out=tmp_path / "again")
    assert (again["learnt"]["Habit"], leading(again)) == ({"from": "model"}, leading(own))
    assert again["schemes"]["Habit"]["below_best_db"] == own["schemes"]["Habit"]["below_best_db"]
    assert seen(tmp_path / "again", "updated") == (92, 0)

    new = testbed.compare(walks, schemes=Habit, sweeps=0, out=tmp_path / "new")
    assert (new["learnt"]["Habit"], new["model"]) == ({"from": "nothing"}, None)
    assert (phases(tmp_path / "new"), new["ceiling_se"]) == (phases(own["run"]), own["ceiling_se"])
    assert seen(tmp_path / "new", "updated") == (23, 0)
    assert leading(new)[3] > leading(own)[3]


def test_it_gets_sweeps_in_a_comparison_only_when_they_are_asked_for(walks, tmp_path):
    usual = testbed.compare(walks, schemes=[Habit, "table"], out=tmp_path / "usual")
    assert usual["learnt"]["table"] == {"from": "sweeps", "sweeps": 15}
    assert seen(tmp_path / "usual", "model") == (69, 0)
    few = testbed.compare(walks, schemes=Habit, sweeps=3, out=tmp_path / "few")
    assert few["learnt"]["Habit"] == {"from": "sweeps", "sweeps": 3}
    assert seen(tmp_path / "few", "model") == (0, 3)


def test_with_no_sweeps_the_schemes_that_need_them_sit_out_or_are_refused(walks, tmp_path):
    ran = testbed.compare(walks, sweeps=0, out=tmp_path / "usual")["schemes"]
    assert {"adjacent", "oracle"} <= set(ran)
    assert not {"table", "sweep-lstm"} & set(ran)
    for command in testbed.compare, testbed.run:
        with pytest.raises(testbed.InputError, match="--sweeps is 0; table learns from Mode I"):
            command(walks, schemes="table", sweeps=0, out=tmp_path / "refused")
        with pytest.raises(testbed.InputError, match="--sweeps is -1"):
            command(walks, sweeps=-1, out=tmp_path / "refused")
    assert not (tmp_path / "refused").exists()


def test_runs_chain_from_the_first_second(tmp_path):
    file = quick_bench_file(tmp_path)
    file.write_text(file.read_text().replace("hold_s = 5", "hold_s = 1"))
    common = "run", file, "--scheme", NAME, "--sweeps", 0
    done = cli_here(*common, "--out", "first run", cwd=tmp_path)
    assert "Habit learnt here, give the next run --model 'first run'" in done.stdout, done.stderr
    assert phases(tmp_path / "first run") == [(2, 0)]
    done = cli_here(*common, "--model", "first run", "--out", "second", "--json", cwd=tmp_path)
    assert json.loads(done.stdout)["kept"] == {"Habit": "second/updated-Habit.safetensors"}
    readings, _ = seen(tmp_path / "first run", "updated")
    assert seen(tmp_path / "second", "updated")[0] > 1.5 * readings > 0


def test_mode_one_adds_to_it_and_the_next_run_takes_its_latest_state(walks, tmp_path):
    bench = walks.model_copy(update={"backend": "replay"})
    result = testbed.run(bench, schemes=[Habit, "table"], sweeps=4, out=tmp_path / "run")
    assert result["learnt"]["Habit"] == {"from": "sweeps", "sweeps": 4}
    assert result["learning"]["triggers"] == 4  # of the five in its first episode
    assert seen(tmp_path / "run", "updated") == (23, 4)
    names = [path.stem for path in model_paths(tmp_path / "run")]
    assert names == ["model-table", "updated-Habit"]


def test_a_mode_one_with_no_failure_does_not_stop_it(tmp_path):
    bench = trace_bench(tmp_path, trace_arrays([path_gain(20)] * 20), {"backend": "replay"})
    result = testbed.run(bench, schemes=Habit, out=tmp_path / "run")
    assert [mode for mode, _ in phases(tmp_path / "run")] == [1, 2]
    assert (result["learnt"]["Habit"], leading(result)[0]) == ({"from": "nothing"}, 0)


def test_what_it_learnt_outlives_an_interrupted_run(walks, tmp_path):
    def interrupt(event):
        if event.kind == "established" and event.time_s > 0.1:
            raise KeyboardInterrupt

    bench = walks.model_copy(update={"backend": "replay"})
    with pytest.raises(KeyboardInterrupt):
        testbed.run(bench, schemes=Habit, sweeps=0, out=tmp_path / "run", on_event=interrupt)
    assert model_paths(tmp_path / "run") == [tmp_path / "run/updated-Habit.safetensors"]
    assert seen(tmp_path / "run", "updated") == (4, 0)


def test_a_campaign_takes_sweeps_and_other_sweeps_make_other_trials(tmp_path):
    quick_bench_file(tmp_path)
    plan = f'bench = "bench.toml"\ncommand = "compare"\nschemes = ["{NAME}"]\nseeds = 1\n'
    learnt = set()
    for more in "", "sweeps = 0":
        (tmp_path / "plan.toml").write_text(plan + more)
        result = testbed.run_campaign(tmp_path / "plan.toml", out=tmp_path / "out", jobs=1)
        assert (result["ok"], result["resumed"]) == (True, 0)
    for trial in (tmp_path / "out/trials").glob("*-0"):
        learnt.add(testbed.open_run(trial).manifest.result["learnt"]["Habit"]["from"])
    assert learnt == {"own_probes", "nothing"}


def test_a_scripts_holds_start_at_once_and_carry_on(tmp_path):
    with testbed.open_bench(quick_bench({"backend": "replay"}), out=tmp_path) as live:
        for _ in range(3):
            live.hold(Habit, 1)
    assert phases(tmp_path) == [(2, 0), (2, 1), (2, 2)]
    (latest,) = model_paths(tmp_path)
    assert safetensors.numpy.load_file(latest)["served"].sum() > 2.5 * seen(tmp_path, "updated")[0]


@pytest.mark.parametrize("run", ["run-1", "run-2"])
def test_an_earlier_releases_lstm_model_serves_both_lstms(run):
    lineup = line_up("lstm,sweep-lstm", quick_bench().experiment, "", "", model=FROZEN / run)
    assert [each.model.path for each in lineup.entrants] == [FROZEN / run / "model.safetensors"] * 2

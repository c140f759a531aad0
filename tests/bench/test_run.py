"""The whole loop through IQ and ZMQ."""

import time

import numpy as np
import pytest

import testbed
from testbed.core.events import Established, Fault, PhaseStarted, Probes, Triggered
from testbed.predictor.examples import examples_in
from tests.benches import ROOT, path_gain, small_bench_file, trace_arrays, trace_bench


def taking_turns(folder, changes=None):
    """Two paths, far apart at both ends, of which each is blocked in turn for 0.2 s."""
    gains = path_gain(12) * np.array([[1, 0.01], [0.01, 1]] * 40)
    arrays = trace_arrays(gains, (90, 270), (180, 45), step_s=0.2, episodes=np.arange(80) // 10)
    return trace_bench(folder, arrays, {"experiment.training_steps": 60, **(changes or {})})


def test_lstm_beats_adjacent_and_a_model_trained_from_the_run_does_as_well(tmp_path):
    bench = taking_turns(tmp_path)
    result = testbed.run(bench, schemes="lstm,adjacent", out=tmp_path / "recorded")
    lstm, adjacent = result["schemes"]["lstm"], result["schemes"]["adjacent"]
    assert result["learning"]["events"] == 6 * 9
    assert min(lstm["events"], adjacent["events"]) >= 2 * 9
    assert lstm["mean_probes"] < 6 < 15 < adjacent["mean_probes"]
    assert lstm["probes_per_trigger"] < 6
    assert lstm["outage"] < adjacent["outage"]
    run = testbed.open_run(result["run"])
    assert len(list(run.readings())) == result["probes"]
    assert len(list(examples_in(run.events(), run.bench.grid))) == 6 * 9  # none from Mode II

    events = []  # a model is tried only on the part of the scene that it has not seen
    model = testbed.train([tmp_path / "recorded"], tmp_path / "model.safetensors")["model"]
    result = testbed.run(bench, model=model, out=tmp_path / "run", on_event=events.append)
    assert [(e.mode, e.time_s) for e in events if isinstance(e, PhaseStarted)] == [(2, 12)]
    assert result["schemes"]["lstm"]["mean_probes"] < 6
    with pytest.raises(testbed.InputError, match="never overwritten"):
        testbed.train(tmp_path / "recorded", model)


def test_a_bs_that_muted_is_a_fault_and_never_blockage(tmp_path):
    arrays = trace_arrays([path_gain(20)] * 20)
    changes = {"link.silence_s": 0.5, "experiment.learn_s": 0}
    events = []

    def stall_once(event):
        events.append(event)
        if isinstance(event, Probes) and round(event.time_s[0], 3) == 1:
            time.sleep(1)

    bench = trace_bench(tmp_path, arrays, changes)
    testbed.run(bench, schemes="adjacent", out=tmp_path / "run", on_event=stall_once)
    kinds = [type(event) for event in events]
    assert Fault in kinds
    assert (kinds.count(Triggered), kinds.count(Established)) == (0, 1)


def test_one_seed_gives_one_run_training_included(tmp_path):
    timing = {"experiment.learn_s": 8, "experiment.hold_s": 4}
    bench = testbed.load_bench(small_bench_file(tmp_path), timing)
    for name in "ab":
        testbed.run(bench, out=tmp_path / name)
    for file in ("events.jsonl", "model.safetensors"):
        assert (tmp_path / "a" / file).read_bytes() == (tmp_path / "b" / file).read_bytes()


def test_a_link_that_never_fails_teaches_nothing_and_says_so(tmp_path):
    bench = trace_bench(tmp_path, trace_arrays([path_gain(20)] * 20))
    with pytest.raises(testbed.TestbedError, match="recorded no failure"):
        testbed.run(bench, schemes="sweep-lstm", out=tmp_path / "run")
    with pytest.raises(testbed.InputError, match="recorded no failure"):
        testbed.train(tmp_path / "run", tmp_path / "model")


@pytest.mark.parametrize("name", ["paper", "uca8", "uca16", ROOT / "examples/canyon.toml"])
def test_every_shipped_bench_establishes_a_link(tmp_path, name):
    bench, events = (
        testbed.load_bench(name, {"experiment.learn_s": 0, "experiment.hold_s": 0.3}),
        [],
    )
    testbed.run(bench, schemes="adjacent", out=tmp_path / "run", on_event=events.append)
    assert any(isinstance(event, Established) for event in events)

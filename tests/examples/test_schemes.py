import testbed
from testbed.bench.schemes import SchemeFactory
from testbed.core.events import ignore
from testbed.recovery.guard import guarded
from testbed.recovery.registry import find_scheme
from tests.benches import ROOT
from tests.recovery.own import quick_bench
from tests.recovery.scripted import Scripted

GRU, BANDIT = f"{ROOT}/examples/gru.py:Gru", f"{ROOT}/examples/bandit.py:Bandit"


def test_the_gru_learns_from_a_recorded_run_and_holds_the_link(tmp_path):
    bench, steps = quick_bench({"experiment.learn_s": 8}), []
    recorded = testbed.run(bench, schemes="adjacent", out=tmp_path / "recorded")["run"]
    model = tmp_path / "gru.safetensors"
    testbed.train(recorded, model, scheme=GRU, options={"epochs": 30}, on_event=steps.append)
    assert steps[-1].loss < 0.7 * steps[0].loss
    held = testbed.run(bench, schemes=GRU, model=model, out=tmp_path / "held")
    assert held["schemes"]["Gru"]["events"] > 0


def test_the_bandit_learns_where_the_way_out_is():
    code, factory = find_scheme(BANDIT), SchemeFactory.of(quick_bench())
    script = {0.5 * at: {((1, 1), (3, 2))[at % 2]: 15} for at in range(7)}
    with guarded(code, factory.context(code.scheme, code.scheme.defaults), ignore) as bandit:
        run = Scripted(script, bandit, end_s=3.5, grid=factory.layout.grid)
    probes = [count for _, count in run.outcomes()]
    assert probes[0] > 10
    assert probes[2:] == [1] * 4

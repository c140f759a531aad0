"""Files that earlier releases wrote. They are never regenerated: a new format adds new ones."""

import testbed
from testbed.report.digest import Digest
from tests.benches import FROZEN


def test_bench_version_1_means_what_it_did():
    stored = testbed.open_run(FROZEN / "run-1").manifest.bench
    assert testbed.load_bench(FROZEN / "bench-1.toml").model_dump(mode="json") == stored


def test_run_version_1_opens_whole_and_trains(tmp_path):
    run = testbed.open_run(FROZEN / "run-1")
    assert len(list(run.readings())) == run.manifest.result["probes"]
    assert Digest(run).scores.schemes() == run.manifest.result["schemes"]
    assert testbed.train(run.folder, tmp_path / "model", steps=2)["examples"] > 0


def test_model_version_1_still_recovers(tmp_path):
    bench, model = testbed.load_bench(FROZEN / "bench-1.toml"), FROZEN / "run-1/model.safetensors"
    scores = testbed.run(bench, model=model, out=tmp_path)["schemes"]["lstm"]
    assert scores["events"] > 0
    assert scores["mean_probes"] < 8

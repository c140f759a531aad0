"""Users' schemes in campaigns, and the folders that name them."""

import shutil
import sys

import pytest
from typer.testing import CliRunner

import testbed
from testbed.campaign.plan import read_trials
from testbed.campaign.trial import run_trial
from testbed.cli.main import app
from tests.recovery.own import RASTER, quick_bench_file, scheme_file

PLAN = """
bench = "bench.toml"
command = "compare"
schemes = ["Mine.py:Raster"]
seeds = 1
[grid]
experiment.options.Step = [1, 3]
"""


def plan(folder, text=PLAN, scheme=RASTER):
    folder.mkdir(exist_ok=True)
    quick_bench_file(folder)
    scheme_file(folder, scheme)
    (folder / "plan.toml").write_text(text)
    return folder / "plan.toml"


def probes(folder):
    rows = testbed.open_campaign(folder).rows()
    return {row["experiment.options.Step"]: row["probes_per_trigger"] for row in rows}


def test_a_grid_varies_an_option_and_an_edit_but_not_a_move_makes_new_trials(tmp_path):
    out = tmp_path / "out"
    assert testbed.run_campaign(plan(tmp_path / "a"), out=out, jobs=1)["ok"]
    before = probes(out)
    assert before[1] != before[3]
    moved = shutil.copytree(tmp_path / "a", tmp_path / "b") / "plan.toml"
    assert testbed.run_campaign(moved, out=out, jobs=1)["resumed"] == 2
    planned = read_trials(moved)[0]
    scheme_file(moved.parent, RASTER.replace("failed.ms", "0"))
    assert testbed.run_campaign(moved, out=out, jobs=1)["resumed"] == 0
    assert probes(out) != before
    shutil.rmtree(out / "trials" / planned.name)
    assert "was edited after the campaign began" in run_trial(planned, out)[1]


def test_a_misspelt_option_or_name_is_refused_before_any_trial(tmp_path):
    for old, new, words in (
        ("Step", "Stpe", "did you mean Step"),
        ("Mine.py:Raster", "lsmt", "lstm"),
    ):
        with pytest.raises(testbed.InputError, match=f"plan.toml: .*{words}"):
            testbed.run_campaign(plan(tmp_path, PLAN.replace(old, new)), out=tmp_path / "out")
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize("workers", ["local", "dask"])
def test_workers_run_a_file_and_a_notebooks_class_and_outlive_their_faults(workers, tmp_path):
    from distributed import LocalCluster

    faults = """
        if self.context.options["Step"] == 7: raise SystemExit
        if self.context.options["Step"] == 8: __import__("time").sleep(600)
        if self.context.options["Step"] == 9: __import__("os")._exit(1)
        for bs"""
    steps = [9, 7, 8, 1, 3] if workers == "local" else [7, 8, 1, 3]
    text = PLAN.replace("[1, 3]", f"{steps}\nexperiment.scheme_timeout_s = [1]")
    file = plan(tmp_path, text, RASTER.replace("\n        for bs", faults))
    notebook = {"__name__": "__main__"}
    exec(RASTER.replace("Raster", "Cell"), notebook)
    given = {"schemes": [notebook["Cell"], f"{tmp_path}/Mine.py:Raster"], "out": tmp_path / "out"}
    if workers == "local":
        result = testbed.run_campaign(file, jobs=2, **given)
    else:
        loopback = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
        with LocalCluster(n_workers=1, threads_per_worker=1, **loopback) as cluster:
            result = testbed.run_campaign(file, dask=cluster.scheduler_address, **given)
    exited, hung, *died = sorted(result["failures"].values())
    assert ["its process died" in each for each in died] == [True] * steps.count(9)
    assert "Mine.py:8: the scheme Raster called sys.exit" in exited
    assert "Mine.py:9: the scheme Raster hung" in hung
    rows = list(testbed.open_campaign(tmp_path / "out").rows())
    assert [row["scheme"] for row in rows] == ["Cell", "Raster"] * 2
    assert rows[0]["outage"] == rows[1]["outage"] != rows[2]["outage"] == rows[3]["outage"]


def test_reading_a_run_or_a_campaign_never_imports_the_code_that_it_names(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    text = 'bench = "bench.toml"\nseeds = 1\nsettings.experiment.schemes = ["Mine.py:Raster"]'
    assert testbed.run_campaign(plan(tmp_path, text), out="out", jobs=1)["ok"]
    (run,) = tmp_path.glob("out/trials/[!.]*")
    assert testbed.open_run(run).bench.experiment.schemes == (f"{tmp_path}/Mine.py:Raster",)
    scheme_file(tmp_path, f"open({str(tmp_path / 'imported')!r}, 'w').close()\n{RASTER}")
    monkeypatch.setattr(sys, "path", [*sys.path, str(tmp_path)])
    assert list(testbed.open_run(run).scores()) == ["Raster"]
    assert testbed.open_campaign("out").summary()
    assert len(testbed.load_examples(run))
    for words in (["report", run], ["report", "out"], ["export", run], ["watch", run]):
        assert CliRunner().invoke(app, list(map(str, words)), catch_exceptions=False).exit_code == 0
    testbed.train(run, "model", scheme="table")
    assert not (tmp_path / "imported").exists()
    testbed.run_campaign("plan.toml", out="out", jobs=1)
    assert (tmp_path / "imported").exists()  # so the marker does work

"""SIGKILL at a random moment. An event counts as acknowledged once `on_event` has seen it."""

import random
import shutil
import subprocess
import sys
import time

import pytest

import testbed
from testbed.bench.models import open_model
from testbed.calibration.table import load_table
from testbed.campaign.results import is_campaign
from tests.benches import FROZEN, SMALL
from tests.endurance.size import IS_FULL

KILLS = 13 if IS_FULL else 1  # for each command
CHILD = """
import sys, testbed
def tell(event):
    print(event.kind, getattr(event, "share", ""), flush=True)
bench = testbed.load_bench("bench.toml")
call = getattr(testbed, sys.argv[1])
print("ready", flush=True)
call({})
"""
CALLS = {
    "run": "bench, schemes='lstm', out='out', on_event=tell",
    "calibrate": "bench, 'ms', table='new.toml', out='out', on_event=tell",
    "train": "'earlier', 'new.safetensors', steps=40, on_event=tell",
    "run_campaign": "'plan.toml', out='out', jobs=2, on_event=tell",
}
BENCH = SMALL.replace("learn_s = 12", "learn_s = 8").replace("hold_s = 6", "hold_s = 3")
QUIET = "[sim.room]\nwall_loss_db = 40\n"
PLAN = 'bench = "bench.toml"\ncommand = "sweep"\nseeds = 6\n'


def lab(folder, command):
    shutil.copytree(FROZEN / "run-1", folder / "earlier")
    shutil.copy(FROZEN / "calibration-1/table.toml", folder / "earlier")
    (folder / "bench.toml").write_text(BENCH + QUIET * (command == "calibrate"))
    (folder / "plan.toml").write_text(PLAN)
    return folder


def killed_after(seconds, command, folder):
    """What it acknowledged, how long it ran, and whether the kill found it alive."""
    script = [sys.executable, "-c", CHILD.format(CALLS[command]), command]
    with (
        (folder / "told").open("w") as told,
        subprocess.Popen(script, cwd=folder, stdout=told, stderr=subprocess.PIPE) as child,
    ):
        while not (folder / "told").stat().st_size and child.poll() is None:
            time.sleep(0.005)
        started_s = time.monotonic()
        try:
            assert child.wait(seconds) == 0, child.stderr.read()
        except subprocess.TimeoutExpired:
            child.kill()
        ran_s = time.monotonic() - started_s
        child.communicate(timeout=60)  # every process that it started shares this pipe
    lines = (folder / "told").read_text().split("\n")[1:-1]
    return [line.split() for line in lines], ran_s, child.returncode != 0


def contents(folder):
    return {file: file.read_bytes() for file in folder.rglob("*") if file.is_file()}


def check_run(folder, told):
    if not told and not (folder / "out/manifest.json").exists():
        return None
    run = testbed.open_run(folder / "out")
    kinds = [kind for kind, *_ in told]
    journalled = [kind for kind in kinds if kind != "timed"]
    assert [event.kind for event in run.events()][: len(journalled)] == journalled
    assert len(list(run.timings())) >= kinds.count("timed")
    assert run.status() in ("killed", "completed")
    testbed.export(run.folder)
    for model in run.folder.glob("*.safetensors"):
        assert open_model(model).arrays()
    return run


def check_calibration(folder, told):
    run, bench = check_run(folder, told), testbed.load_bench(folder / "bench.toml")
    if ["aimed"] in told:
        table = testbed.calibrate(bench, "ms", resume=run.folder, out=folder / "resumed")["table"]
        load_table(folder / table, bench, "ms")
    for table in (*folder.glob("new.toml"), *folder.glob("out/table.toml")):
        load_table(table, bench, "ms")


def check_training(folder, told):
    for model in folder.glob("new.safetensors"):
        assert open_model(model).arrays()


def check_campaign(folder, told):
    told = [words for words in told if words[:1] == ["progress"]]  # orphaned workers print too
    acknowledged = round(6 * float(told[-1][1])) if told else 0
    done = {}
    if told or is_campaign(folder / "out"):
        names = [row["trial"] for row in testbed.open_campaign(folder / "out").rows()]
        done = {name: contents(folder / "out/trials" / name) for name in names}
    result = testbed.run_campaign(folder / "plan.toml", out=folder / "out", jobs=1)
    assert result["ok"]
    assert result["resumed"] == len(done) >= acknowledged
    assert done == {name: contents(folder / "out/trials" / name) for name in done}


CHECKS = dict(
    zip(CALLS, (check_run, check_calibration, check_training, check_campaign), strict=True)
)


@pytest.mark.parametrize("command", CALLS)
def test_a_kill_loses_nothing_acknowledged_and_damages_nothing_earlier(tmp_path, command):
    rng, kills, longest_s = random.Random(command), 0, 20 if IS_FULL else 3
    for attempt in range(5 * KILLS + 3):
        folder = lab(tmp_path / str(attempt), command)
        earlier = contents(folder / "earlier")
        told, ran_s, was_killed = killed_after(rng.uniform(0, longest_s), command, folder)
        assert contents(folder / "earlier") == earlier
        if not was_killed:
            longest_s = ran_s
            continue
        CHECKS[command](folder, told)
        print(f"{command}: killed after {ran_s:.2f} s and {len(told)} events")
        if (kills := kills + 1) == KILLS:
            break
    assert kills == KILLS

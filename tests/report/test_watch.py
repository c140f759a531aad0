import io
import json
import os
import shutil
import signal
import subprocess
import sys

import pytest
from rich.console import Console

import testbed
from testbed.core.events import Fault, Triggered
from testbed.report import follower as following
from testbed.report.screen import screen
from testbed.runs.writer import RunWriter
from tests.benches import FROZEN, bench_with, cli_json, small_bench_file


def drawn(follower, width=80, height=24, plain=False):
    console = Console(file=io.StringIO(), width=width, height=height)
    console.print(screen(follower, width, height, plain))
    return console.file.getvalue()


def test_it_shows_the_link_as_the_run_saw_it():
    *_, follower = following.follow(FROZEN / "run-1", 0)
    name, score = list(follower.run.manifest.result["schemes"].items())[-1]
    state, text = follower.state(), drawn(follower)
    assert (state["recoveries"], state["mean_probes"]) == (score["events"], score["mean_probes"])
    for words in (f"Mode II: {name}", "simulated (sim backend)", "threshold 6.8 dB", "Sweep at"):
        assert words in text
    assert "BS {bs}, MS {ms}".format(**state["serving"]) in text
    assert len(text.splitlines()) <= 24
    assert drawn(follower, 20, 5, plain=True)


def test_it_keeps_up_with_a_live_run_and_its_relative_threshold(tmp_path):
    seen = []

    def look(event):
        if isinstance(event, Triggered):
            follower = following.Follower(tmp_path / "run")
            follower.catch_up()
            seen.append((follower.status, follower.state()["threshold_db"], event.threshold_db))

    changes = {"trigger.drop_db": 4, "experiment.learn_s": 0}
    bench = testbed.load_bench(small_bench_file(tmp_path), changes)
    testbed.run(bench, schemes="adjacent", out=tmp_path / "run", on_event=look)
    assert max(threshold_db for _, _, threshold_db in seen) > 8
    assert all(
        status == "running" and abs(shown_db - real_db) < 0.06 for status, shown_db, real_db in seen
    )


def test_a_frozen_viewer_does_not_hold_the_run_up(tmp_path):
    terminal, far_end = os.openpty()
    command = [sys.executable, "-m", "testbed", "watch", tmp_path]
    with subprocess.Popen(command, stdout=far_end, env=os.environ | {"TERM": "xterm"}) as viewer:
        frozen = []

        def freeze(event):
            if event.kind == "established" and not frozen:
                while b"Mode" not in b"".join(frozen):
                    frozen.append(os.read(terminal, 4096))
                viewer.send_signal(signal.SIGSTOP)

        bench = testbed.load_bench(
            small_bench_file(tmp_path), {"experiment.learn_s": 0, "link.silence_s": 60}
        )
        try:
            result = testbed.run(bench, schemes="adjacent", out=tmp_path / "run", on_event=freeze)
        finally:
            viewer.kill()
    os.close(terminal)
    os.close(far_end)
    assert frozen
    assert result["faults"] == 0


def test_a_killed_run_is_told_from_a_live_one(tmp_path):
    folder = shutil.copytree(FROZEN / "run-1", tmp_path / "run")
    manifest = json.loads((folder / "manifest.json").read_text())
    (folder / "manifest.json").write_text(json.dumps(manifest | {"status": "running"}))
    assert cli_json("watch", tmp_path)["status"] == "killed"


def test_names_and_messages_cannot_command_the_terminal(tmp_path):
    with RunWriter(tmp_path, "run", bench_with({"name": "[red]a\x1b[2J"})) as journal:
        journal(Fault(time_s=1, message="[/b] \x1b]0;x\x07"))
    text = drawn(next(following.follow(tmp_path, 0)))
    assert "[red]a" in text
    assert "[/b]" in text
    assert "\x1b" not in text


def test_a_folder_with_no_run_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(following, "_PATIENCE_S", 0)
    with pytest.raises(testbed.InputError, match="holds no run"):
        next(following.follow(tmp_path / "absent", 0))

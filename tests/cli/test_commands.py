"""The commands, from their arguments to their output and exit status."""

import json
import signal
import subprocess
import sys
from pathlib import Path

import pytest

import testbed
from tests.benches import (
    SMALL,
    cli,
    cli_here,
    cli_json,
    cli_json_here,
    cli_process,
    small_bench_file,
    wait_for,
)
from tests.signals import one_block

ENDLESS = SMALL.replace("learn_s = 12", "learn_s = 100000")


def has_probes(folder):
    file = folder / "events.jsonl"
    return file.exists() and file.stat().st_size > 30_000


def test_a_first_visit(tmp_path):
    cli_json("init", "uca8", "mine.toml", cwd=tmp_path)
    swept = cli_json("sweep", "mine.toml", "--repeat", 2, "--seed", 3, cwd=tmp_path)
    assert swept["probes"] == 512
    assert swept["best"]["snr_db"] > 10
    assert 0 < swept["air_s"] != swept["wall_s"]
    assert testbed.open_run(tmp_path / swept["run"]).manifest.seed == 3
    assert (tmp_path / cli_json("report", swept["run"], cwd=tmp_path)["report"]).exists()


def test_record_train_and_run_on_the_model(tmp_path):
    bench = small_bench_file(tmp_path)
    recorded = cli_here("run", bench, "--scheme", "Adjacent", "--out", tmp_path / "first")
    assert "Mode I: exhaustive: 100%" in recorded.stderr
    assert "mean probes" in recorded.stdout
    model = cli_json_here("train", tmp_path / "first", "--out", tmp_path / "models/m")["model"]
    result = cli_json_here("run", bench, "--model", model, "--out", tmp_path / "second")
    assert {"events", "mean_probes", "first_probe_rate", "mean_se"} <= set(
        result["schemes"]["lstm"]
    )
    assert Path(result["report"]).exists()


def test_detect(rng, tmp_path):
    one_block(rng, 20_000, 321, 5000, 10).tofile(tmp_path / "x.cf32")
    (cell,) = cli_json("detect", tmp_path / "x.cf32", "--rate-hz", "7.68e6")["cells"]
    assert (cell["pci"], cell["pss_start"]) == (321, 5000)


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["sweep", "absent.toml"], "absent.toml: No such file or directory; give a bench file"),
        (["sweep", "wrong.toml"], "wrong.toml: bs.tx_gain_db is 3; allowed -89.75 to 0"),
        (["sweep", "room", "--repeat", "0"], "--repeat is 0"),
        (["sweep", "room", "--seed", "-1"], "seed is -1"),
        (["sweep", "room", "--out", "."], "never overwritten"),
        (["run", "room", "--scheme", "ajacent"], "did you mean adjacent?"),
        (["run", "room", "--model", "wrong.toml"], "wrong.toml: cannot be read"),
        (["demo", "--backend", "real"], "backend is 'real'"),
        (["detect", "wrong.toml"], "wrong.toml: the ending is '.toml'"),
        (["train", ".", "--out", "m"], "manifest.json: No such file"),
        (["report", "wrong.toml"], "manifest.json: Not a directory"),
        (["init", "room", "wrong.toml"], "never overwritten"),
        (["bs", "room", "--listen", "tcp://*:5570"], "make keys with `testbed keys DIR`"),
    ],
)
def test_bad_input_gets_one_message_and_status_2(tmp_path, arguments, words):
    (tmp_path / "wrong.toml").write_text("bs.tx_gain_db = 3")
    done = cli_here(*arguments, cwd=tmp_path)
    assert (done.returncode, done.stdout, done.stderr.count("\n")) == (2, "", 1)
    assert words in done.stderr
    assert [file.name for file in tmp_path.iterdir()] == ["wrong.toml"]


def test_a_process_that_is_given_bad_input_prints_nothing_but_the_message(tmp_path):
    done = cli("sweep", "absent.toml", cwd=tmp_path)
    assert (done.returncode, done.stdout, done.stderr.count("\n")) == (2, "", 1)


@pytest.mark.parametrize(
    ("sent", "status"),
    [(signal.SIGKILL, "running"), (signal.SIGTERM, "aborted"), (signal.SIGINT, "aborted")],
)
def test_a_stopped_run_opens_and_leaves_no_bs_behind(tmp_path, sent, status):
    with cli_process("run", small_bench_file(tmp_path, ENDLESS), "--out", tmp_path / "run") as ms:
        wait_for(lambda: has_probes(tmp_path / "run"))
        ms.send_signal(sent)
        _, errors = ms.communicate(timeout=30)  # the BS shares this pipe, so it has ended too
    assert ms.returncode != 0
    assert "Traceback" not in errors
    run = testbed.open_run(tmp_path / "run")
    assert run.manifest.status == status
    assert len(list(run.readings())) > 128
    assert "SNR over time" in testbed.write_report(run.folder).read_text()


def test_the_bs_mutes_when_its_ms_is_killed_and_serves_the_next(tmp_path):
    with cli_process(
        "bs", small_bench_file(tmp_path), "--listen", "tcp://127.0.0.1:0", "--json"
    ) as bs:
        address = json.loads(bs.stdout.readline())["address"]
        bench = small_bench_file(
            tmp_path, ENDLESS.replace("[link]", f'[link]\naddress = "{address}"')
        )
        with cli_process("run", bench, "--out", tmp_path / "killed"):
            wait_for(lambda: has_probes(tmp_path / "killed"))
        assert cli_json("sweep", bench, "--out", tmp_path / "next")["best"]
        bs.terminate()
        log = [line.split(" ", 1)[1] for line in bs.communicate(timeout=30)[1].splitlines()]
    assert bs.returncode == 0
    assert log[-3:] == [
        "muting: nothing from the MS for 1.5 s",
        "transmitting for an MS",
        "muting: the MS left",
    ]


def test_help_imports_nothing_heavy():
    script = "import sys, testbed.cli.main; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert "typer" in loaded
    assert not {"numpy", "pydantic", "torch", "matplotlib", "zmq"} & set(loaded)

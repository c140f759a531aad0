"""Small benches, and ways to run a BS and the CLI beside a test."""

import io
import json
import queue
import subprocess
import sys
import threading
import time
from contextlib import chdir, contextmanager
from functools import partial
from pathlib import Path
from unittest import mock

import numpy as np
import pytest

import testbed
from testbed.cli.main import main
from testbed.core.bench_file import change_bench
from testbed.core.config import Bench

FROZEN = Path(__file__).parent / "frozen"
ROOT = Path(__file__).parent.parent
SMALL = """
[bs.array]
elements = 8
[ms.array]
elements = 4
[experiment]
learn_s = 12
hold_s = 6
training_steps = 20
[link]
timeout_s = 0.5
silence_s = 1.5
[sim]
full_power_dbm = 14
"""
IDEAL = {
    "sim.gain_error_db": 0,
    "sim.phase_error_deg": 0,
    "bs.array.phase_bits": 16,
    "ms.array.phase_bits": 16,
}


def bench_with(changes=None):
    return change_bench(Bench(), changes or {})


def small_bench_file(folder, text=SMALL):
    (folder / "bench.toml").write_text(text)
    return folder / "bench.toml"


def trace_arrays(gains, aod_deg=(90,), aoa_deg=(180,), step_s=0.1, episodes=None, delay_s=0.0):
    gain = np.array(gains, np.complex64).reshape(len(gains), -1)
    return {
        "carrier_hz": 28e9,
        "time_s": step_s * np.arange(len(gain)),
        "episode": np.zeros(len(gain), int) if episodes is None else np.array(episodes),
        "gain": gain,
        "delay_s": np.broadcast_to(delay_s, gain.shape),
        "aod_az_deg": np.broadcast_to(aod_deg, gain.shape),
        "aod_el_deg": np.zeros(gain.shape),
        "aoa_az_deg": np.broadcast_to(aoa_deg, gain.shape),
        "aoa_el_deg": np.zeros(gain.shape),
    }


def trace_bench(folder, arrays, changes=None):
    np.savez(folder / "trace.npz", **arrays)
    return bench_with({"sim.trace.file": folder / "trace.npz", **IDEAL, **(changes or {})})


def path_gain(snr_db, elements=64):
    """The amplitude that gives `snr_db` on the default bench: 0 dBm against -74.94 dBm of noise."""
    return 10 ** ((snr_db - 74.94) / 20) / np.sqrt(elements)


@contextmanager
def bs_thread(bench, listen="tcp://127.0.0.1:0"):
    ready, stop = queue.Queue(), threading.Event()
    thread = threading.Thread(target=testbed.serve_bs, args=(bench, listen, ready.put, stop))
    thread.start()
    try:
        yield ready.get(timeout=20)
    finally:
        stop.set()
        thread.join()


def cli(*arguments, cwd=None):
    command = [sys.executable, "-m", "testbed", *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, cwd=cwd, timeout=240)


def cli_here(*arguments, cwd=None):
    """As `cli`, but in this process, which saves up to three seconds of imports."""
    command, stdout, stderr = ["testbed", *map(str, arguments)], io.StringIO(), io.StringIO()
    with (
        chdir(cwd or "."),
        mock.patch.multiple(
            sys, argv=command, stdout=stdout, stderr=stderr, unraisablehook=sys.unraisablehook
        ),
        mock.patch("testbed.cli.main._ENDING", ()),  # the signals stay pytest's
        pytest.raises(SystemExit) as ended,
    ):
        main()
    status = ended.value.code or 0
    return subprocess.CompletedProcess(command, status, stdout.getvalue(), stderr.getvalue())


def cli_json(*arguments, cwd=None, run=cli):
    done = run(*arguments, "--json", cwd=cwd)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


cli_json_here = partial(cli_json, run=cli_here)


@contextmanager
def cli_process(*arguments):
    command = [sys.executable, "-m", "testbed", *map(str, arguments)]
    command = ["env", "--default-signal=HUP", *command]  # the tests may run under nohup
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen(command, text=True, **pipes) as process:
        try:
            yield process
        finally:
            process.kill()


def wait_for(condition, timeout_s=60):
    deadline = time.monotonic() + timeout_s
    while not condition():
        assert time.monotonic() < deadline, "timed out"
        time.sleep(0.02)

"""When a script's BS transmits, on emulated boards that outlive the script."""

import signal
import subprocess
import sys

import pytest

import testbed
from tests.benches import wait_for
from tests.boards import AMPLIFIED, BEST, STILL
from tests.commands import ON, saved

NOTEBOOK = """
import sys, testbed
live = testbed.open_bench(sys.argv[1], out=sys.argv[2])
live.steer(0, 8)
live.record("cell", snr_db=live.measure().snr_db)
print(flush=True)
sys.stdin.readline()
"""


@pytest.fixture
def boards():
    with testbed.EmulatedBoards(
        testbed.load_bench("uca8", AMPLIFIED | STILL | {"turntable.node": "ms"})
    ) as boards:
        yield boards


def test_a_pause_mutes_the_bs_and_the_next_call_goes_on_without_a_fault(boards, tmp_path):
    with testbed.open_bench(saved(boards, tmp_path, silence_s=0.8), out=tmp_path / "run") as live:
        assert boards.transmitting == []
        live.steer(bs_deg=0, ms_deg=180)
        before = live.measure()
        assert boards.transmitting == ON
        wait_for(lambda: not boards.transmitting)
        assert live.measure().snr_db == pytest.approx(before.snr_db, abs=1)
        live.wait(1.2)
        assert boards.transmitting == ON
        live.move("turntable", -2)
        assert boards.transmitting == []
        assert live.measure().snr_db == pytest.approx(before.snr_db, abs=1)
    assert boards.transmitting == []
    assert list(testbed.open_run(live.folder).rows("faults")) == []


def test_an_interrupted_cell_silences_the_bs_and_leaves_the_bench_usable(boards, tmp_path):
    was_on = []

    def interrupt(event):
        if event.kind == "probes" and not was_on:
            was_on.extend(boards.transmitting)
            raise KeyboardInterrupt

    bench = saved(boards, tmp_path, silence_s=60)
    with testbed.open_bench(bench, out=tmp_path / "run", on_event=interrupt) as live:
        with pytest.raises(KeyboardInterrupt):
            live.sweep()
        assert (was_on, boards.transmitting) == (ON, [])
        assert live.probe([BEST])[0].snr_db > 15
        testbed.off(live.bench)
        with pytest.raises(testbed.TestbedError, match="testbed off"):
            live.measure()
        assert boards.transmitting == []


def test_an_interruption_while_the_bs_starts_silences_it(boards, tmp_path, mocker):
    was_on = []

    def interrupt(*_):
        was_on.extend(boards.transmitting)
        raise KeyboardInterrupt

    mocker.patch("testbed.nodes.remote_bs.RemoteBs._refuse_mismatch", interrupt)
    with testbed.open_bench(saved(boards, tmp_path, silence_s=60), out=tmp_path / "run") as live:
        with pytest.raises(KeyboardInterrupt):
            live.measure()
        assert (was_on, boards.transmitting) == (ON, [])


@pytest.mark.parametrize(("ending", "status"), [("kill", "killed"), ("exit", "aborted")])
def test_a_kernel_that_dies_leaves_silence_and_its_readings(boards, tmp_path, ending, status):
    bench = saved(boards, tmp_path, silence_s=60)  # so that it is not the pause that mutes
    command = [sys.executable, "-c", NOTEBOOK, bench, tmp_path / "run"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as kernel:
        kernel.stdout.readline()
        assert boards.transmitting == ON
        if ending == "kill":
            kernel.send_signal(signal.SIGKILL)
    assert kernel.returncode == (-signal.SIGKILL if ending == "kill" else 0)
    wait_for(lambda: not boards.transmitting)
    run = testbed.open_run(tmp_path / "run")
    (row,), (reading,) = run.rows("records"), run.readings()
    assert (run.status(), row["snr_db"]) == (status, reading.snr_db)


@pytest.mark.parametrize("backend", ["sim", "emulated"])
def test_an_interrupted_move_stops_the_motor(backend, tmp_path, mocker):
    bench = testbed.load_bench("uca8", STILL | {"backend": backend, "turntable.node": "ms"})
    with testbed.open_bench(bench, out=tmp_path) as live:
        watch = mocker.patch("testbed.bench.positioners._Progress.note")
        watch.side_effect = [None, None, KeyboardInterrupt]
        with pytest.raises(KeyboardInterrupt):
            live.move("turntable", -120)
        motor = live.session.positioners["turntable"]
        stopped_at = motor.position()
        live.wait(5)
        assert 0 < stopped_at == motor.position() < 20

"""`off`, and a node that is killed or frozen. How soon is in the benchmarks."""

import os
import signal

import pytest

import testbed
from testbed.core.bench_file import change_bench
from testbed.core.errors import SwitchedOffError
from testbed.core.events import Triggered
from tests.benches import cli_process, wait_for
from tests.boards import AMPLIFIED, QUICK, SERIAL, STILL, USB, Saboteur
from tests.commands import ON, child_of, remote_bs, saved, sweeping

# Nothing but a prompt mute can end these tests in time.
PATIENT = STILL | AMPLIFIED | {"link.silence_s": 1, "link.rejoin_s": 600}
RULES = {"ip": {}, "usb": USB | SERIAL}


@pytest.mark.parametrize(
    ("rule", "victim", "sent", "stalling"),
    [
        ("ip", "bs", signal.SIGKILL, "bs_radio"),
        ("usb", "bs", signal.SIGKILL, "bs_array"),
        ("ip", "bs", signal.SIGSTOP, "bs_array"),
        ("usb", "bs", signal.SIGSTOP, "bs_radio"),
        ("usb", "ms", signal.SIGSTOP, "bs_radio"),
    ],
)
def test_a_node_that_is_killed_or_frozen(emulate, tmp_path, rule, victim, sent, stalling):
    boards = emulate("uca8", PATIENT | RULES[rule])
    with sweeping(boards, saved(boards, tmp_path)) as ms:
        bs = child_of(ms.pid)
        os.kill(bs if victim == "bs" else ms.pid, sent)
        boards.inject(stalling, "stall", seconds=1.2)
        wait_for(lambda: boards.transmitting == [], timeout_s=12)
        ms.send_signal(signal.SIGCONT)
        ms.terminate()
        ms.wait(20)
    assert (boards.fired["stall"], boards.transmitting, boards.damage) == (1, [], [])


def test_a_bs_that_thaws_serves_its_ms_again(emulate, tmp_path):
    boards = emulate("uca8", PATIENT)
    with remote_bs(boards, tmp_path) as (bs, bench), sweeping(boards, bench):
        bs.send_signal(signal.SIGSTOP)
        wait_for(lambda: boards.transmitting == [], timeout_s=12)
        bs.send_signal(signal.SIGCONT)
        wait_for(lambda: boards.transmitting == ON)


def test_a_radio_that_stays_stalled_does_not_keep_the_amplifiers_on(emulate, tmp_path):
    boards = emulate("uca8", PATIENT | {"device_timeout_s": 60})
    with sweeping(boards, saved(boards, tmp_path)) as ms:
        ms.send_signal(signal.SIGSTOP)
        boards.inject("bs_radio", "stall", seconds=60)
        wait_for(lambda: boards.transmitting == ["bs_radio"], timeout_s=12)
        os.kill(child_of(bs := child_of(ms.pid)), signal.SIGKILL)
        os.kill(bs, signal.SIGKILL)
    assert boards.fired["stall"] == 1


@pytest.mark.parametrize(("rule", "stalling"), [("ip", "bs_array"), ("usb", "bs_radio")])
def test_off_aborts_a_command(emulate, tmp_path, rule, stalling):
    boards = emulate("uca8", PATIENT | RULES[rule] | {"link.silence_s": 4})
    with sweeping(boards, saved(boards, tmp_path)) as ms:
        boards.inject(stalling, "stall", seconds=1.2)
        assert testbed.off(boards.bench)["failures"] == []
        assert boards.transmitting == []
        assert "stopped by `testbed off`" in ms.communicate(timeout=20)[1]
    assert (ms.returncode, testbed.open_run(tmp_path / "run").status()) == (1, "aborted")
    assert (boards.fired["stall"], boards.transmitting, boards.damage) == (1, [], [])


@pytest.mark.parametrize("moment", ["probes", "ended"], ids=["in a phase", "between phases"])
def test_off_on_another_computer_aborts_a_run_and_the_bs_serves_the_next(
    emulate, tmp_path, mocker, moment
):
    boards = emulate("uca8", PATIENT | {"experiment.learn_s": 1, "experiment.hold_s": 600})
    mocker.patch("testbed.procedures.off.ask_to_stop")  # that works only on the same computer
    offs, watcher = [], Saboteur(lambda: None)

    def switch_off(event):
        watcher(event)
        if event.kind == moment and not offs:
            offs.append(testbed.off(boards.bench, node="bs"))

    with remote_bs(boards, tmp_path) as (_, file):
        bench = testbed.load_bench(file)
        with pytest.raises(SwitchedOffError):
            testbed.run(bench, schemes="adjacent", out=tmp_path / "run", on_event=switch_off)
        assert (offs[0]["ok"], watcher.of(Triggered)) == (True, [])
        assert testbed.open_run(tmp_path / "run").status() == "aborted"
        wait_for(lambda: boards.transmitting == [])
        assert testbed.off(boards.bench)["ok"]
        assert testbed.sweep(bench, out=tmp_path / "next")["best"]


def test_off_ends_a_whole_campaign(emulate, tmp_path):
    boards = emulate("uca8", PATIENT)
    saved(boards, tmp_path)
    (tmp_path / "plan.toml").write_text('bench = "live.toml"\ncommand = "run"\nseeds = 3\n')
    with cli_process("campaign", tmp_path / "plan.toml", "--out", tmp_path / "out") as campaign:
        wait_for(lambda: boards.transmitting == ON)
        assert testbed.off(boards.bench)["ok"]
        assert "stopped by `testbed off`" in campaign.communicate(timeout=20)[1]
    assert (len(list(tmp_path.glob("out/trials/*/manifest.json"))), boards.transmitting) == (1, [])


def test_off_between_two_trials_stops_the_second_before_it_transmits(emulate, tmp_path):
    boards, offs = emulate("uca8", PATIENT), []
    saved(boards, tmp_path)
    (tmp_path / "plan.toml").write_text('bench = "live.toml"\ncommand = "sweep"\nseeds = 3\n')

    def switch_off(progress):
        if progress.share:
            offs.append(testbed.off(boards.bench))

    with pytest.raises(SwitchedOffError):
        testbed.run_campaign(tmp_path / "plan.toml", out=tmp_path / "out", on_event=switch_off)
    runs = [
        testbed.open_run(each.parent) for each in sorted(tmp_path.glob("out/*/*/manifest.json"))
    ]
    assert [(run.status(), any(run.readings())) for run in runs] == [
        ("completed", True),
        ("aborted", False),
    ]


def test_a_bs_that_a_board_holds_up_mutes_its_radio_and_lives(emulate, tmp_path):
    boards = emulate("uca8", PATIENT | USB | {"device_timeout_s": 60})
    with remote_bs(boards, tmp_path) as (bs, bench), sweeping(boards, bench):
        boards.inject("bs_array", "stall", seconds=4)
        wait_for(lambda: boards.transmitting == ["bs_array"], timeout_s=3.9)
        wait_for(lambda: boards.transmitting == ON)
        assert (bs.poll(), boards.fired["stall"]) == (None, 1)


def test_a_blip_between_phases_is_a_fault_and_the_run_goes_on(emulate, tmp_path):
    boards = emulate("uca8", STILL | QUICK | {"experiment.learn_s": 1, "experiment.hold_s": 1})
    watcher = Saboteur(lambda: None)

    def blip(event):
        watcher(event)
        if event.kind == "ended" and not boards.fired:
            boards.inject("ms_array", "disconnect", seconds=0.2)

    result = testbed.run(boards.bench, schemes="adjacent", out=tmp_path, on_event=blip)
    assert (boards.fired["disconnect"], len(watcher.of()), result["faults"]) == (1, 1, 1)
    assert result["schemes"]["adjacent"]["triggers"] == 0


def test_doctor_on_usb_opens_a_radio_once_and_leaves_a_live_run_alone(emulate, tmp_path):
    boards = emulate("uca8", STILL | USB | {"sim.room.wall_loss_db": 40, "sim.room.reflectors": []})
    table = testbed.calibrate(boards.bench, "ms", recipe="one-angle", out=tmp_path / "cal")["table"]
    bench, checks = change_bench(boards.bench, {"ms.calibration.table": table}), []
    assert testbed.doctor(bench)["ok"]

    def examine():
        before = boards.ports["ms_array"].requests
        checks.extend(testbed.doctor(bench)["checks"])
        assert boards.ports["ms_array"].requests == before

    watcher = Saboteur(examine)
    testbed.sweep(bench, out=tmp_path / "run", on_event=watcher)
    failed = [check["detail"] for check in checks if not check["ok"]]
    assert ["in use by another testbed command" in each for each in failed] == [True, True]
    assert watcher.of() == []

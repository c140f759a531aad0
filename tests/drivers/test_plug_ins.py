"""Other packages' drivers, found by real entry points, on emulated boards."""

import os
import signal
import subprocess
import sys
from contextlib import closing
from dataclasses import replace
from functools import partial

import numpy as np
import pytest

import testbed
from testbed.bench import hardware
from testbed.core.bench_file import change_bench
from testbed.nodes.gain import Gain
from testbed.nodes.shared_settings import radio_settings
from tests.benches import bs_thread, wait_for
from tests.boards import BEST, STILL
from tests.commands import child_of, saved, sweeping
from tests.plugins import install, install_the_how_to
from tests.plugins.disguised import UpwardRadio

ENTRY_POINTS = {
    "testbed.radios": {
        "Upward": "tests.plugins.disguised:UpwardRadio",
        "broken": "needs_a_library:Radio",
        "plain": "tests.plugins.disguised:SixteenBeams",
    },
    "testbed.beamformers": {
        "stored": "tests.plugins.disguised:SixteenBeams",
        "made": "tests.plugins.disguised:sixteen_beams",
        "line": "tests.plugins.line_of_phases:LineOfPhases",
        "broken": "needs_a_library:Array",
    },
}
STORED = {"bs.board.driver": "stored", "ms.board.driver": "stored"}
PROBES = {f"{n}.calibration": {"probe_azimuth_deg": 0, "probe_distance_m": 4} for n in ("bs", "ms")}
NO_WEIGHTS = "array only selects stored beams"


@pytest.fixture
def boards(emulate, tmp_path, monkeypatch):
    (site := tmp_path / "site").mkdir()
    (site / "needs_a_library.py").write_text("import the_makers_library")
    install(site, monkeypatch, ENTRY_POINTS)
    return emulate("uca8", STILL | {"bs.board.amplifiers.supply_pin": "pa_supply"})


def upward(boards, changes=None):
    """The boards' bench, with plug-in radios at the same true gains."""
    radios = {"ms.rx_gain_db": boards.bench.ms.rx_gain_db + 20}
    for node in ("bs", "ms"):
        port = boards.uris[f"{node}_radio"].rpartition(":")[2]
        radios[f"{node}.radio"] = {"driver": "upward", "uri": f"port={port}"}
    return change_bench(change_bench(boards.bench, radios), changes or {})


def failures(bench):
    return [each["detail"] for each in testbed.doctor(bench)["checks"] if not each["ok"]]


def test_a_whole_bench_of_plug_ins_holds_a_link_and_its_run_opens_without_them(boards, tmp_path):
    bench = upward(boards, STORED | {"experiment.learn_s": 0, "experiment.hold_s": 0.3})
    assert failures(bench) == []
    result = testbed.run(bench, schemes="adjacent", out=tmp_path / "run")
    run = testbed.open_run(tmp_path / "run")
    best = max(run.readings(), key=lambda reading: reading.level_db)
    assert (best.pair, result["schemes"]["adjacent"]["outage"]) == (BEST, 0)
    assert run.devices()["bs_array"]["takes_weights"] == "no"
    assert next(run.events()).tx_gain_db == bench.bs.tx_gain_db
    assert boards.transmitting == []
    script = (
        "import sys, testbed; run = testbed.open_run(sys.argv[1]); list(run.rows()); "
        "print(run.bench.bs.radio.driver, 'tests.plugins.disguised' in sys.modules)"
    )
    printed = subprocess.check_output([sys.executable, "-c", script, run.folder], text=True)
    assert printed == "upward False\n"


def test_the_watchdog_and_off_silence_plug_ins(boards, tmp_path):
    boards.bench = upward(boards, STORED | {"link.rejoin_s": 600})
    with sweeping(boards, saved(boards, tmp_path)) as ms:
        assert boards.nodes["bs"].radio.chips[0].tx_gain_db == [boards.bench.bs.tx_gain_db]
        assert "in use by another testbed command" in failures(boards.bench)[0]
        ms.send_signal(signal.SIGSTOP)  # so that only the watchdog can act
        os.kill(child_of(ms.pid), signal.SIGKILL)
        wait_for(lambda: boards.transmitting == [], timeout_s=12)
        assert len(testbed.off(boards.bench)["silenced"]) == 4
        ms.send_signal(signal.SIGCONT)
        assert "stopped by `testbed off`" in ms.communicate(timeout=20)[1]
    assert (boards.transmitting, boards.damage) == ([], [])


def test_tx_gain_counts_down_from_full_power_and_is_capped(boards, mocker):
    bench = upward(boards, {"bs.tx_gain_db": -10})
    configure = mocker.spy(UpwardRadio, "configure")
    with closing(hardware.radio_of(bench, "bs")) as radio:
        with pytest.raises(testbed.InputError, match=r"-9; allowed -89 to max_tx_gain_db \(-10\)"):
            radio.configure(radio_settings(bench, -9))
        assert radio.configure(radio_settings(bench, -10)).gain_db == -10
    assert [call.args[1].gain_db for call in configure.call_args_list] == [79]


def test_a_radio_that_rounds_up_past_the_cap_does_not_transmit(boards, mocker):
    bench = upward(boards)
    mocker.patch.object(UpwardRadio, "configure", lambda _, asked: replace(asked, gain_db=80))
    with closing(hardware.radio_of(bench, "bs")) as radio:
        with pytest.raises(testbed.InputError, match="made it -9, which is above max_tx_gain_db"):
            radio.configure(radio_settings(bench, -10))
        with pytest.raises(RuntimeError, match="only once its gain has been set"):
            radio.transmit(np.zeros((1, 64), np.complex64))
    assert "bs_radio" not in boards.transmitting


def test_the_back_off_ends_at_the_drivers_lowest_gain(boards):
    bench = upward(boards)
    with closing(hardware.radio_of(bench, "ms")) as radio:
        gain = Gain(radio, radio_settings(bench, 60))
        assert list(gain.backoffs_db(15)) == [0, 15, 30, 40]
        assert (gain.back_off(40), gain.now_db) == (40, 20)


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"bs.tx_gain_db": -95}, "bs.tx_gain_db is -95; allowed -89 to 0, because it counts down"),
        ({"bs.tx_gain_db": 60}, "bs.tx_gain_db is 60; allowed .* counts down from the radio's"),
        ({"ms.rx_gain_db": 10}, "ms.rx_gain_db is 10; allowed 20 to 80"),
        ({"ms.radio.uri": "ip:127.0.0.1"}, "ms.radio.uri is 'ip:127.0.0.1'; write it as port=N"),
        ({"ms.radio.channels": [1]}, "ms.radio.channels.0 is 1; allowed 0 to 0"),
        ({"ms.radio.crystal_hz": 40_000_000}, "only the ad936x driver takes it"),
        ({"ms.radio.options.clock": 1}, "ms.radio.options.clock is 1; no such option"),
        ({"bs.radio.driver": "upwards"}, "bs.radio.driver is 'upwards'; did you mean upward"),
        ({"bs.radio.driver": "plain"}, "must name a subclass of testbed.RadioDriver"),
        ({"bs.radio.driver": "broken"}, r"needs_a_library:Radio failed \(.*the_makers_library"),
        ({"bs.board.driver": "broken"}, "bs.board.driver is 'broken'; importing needs_a_library"),
        ({"backend": "emulated"}, "bs.radio.driver is 'upward'; only ad936x is emulated"),
        (STORED | {"ms.calibration.table": "absent.toml"}, f"MS's {NO_WEIGHTS}, and a calibr"),
        (STORED | {"bs.calibration.table": "absent.toml"}, f"BS's {NO_WEIGHTS}, and a calibr"),
    ],
)
def test_a_mistake_is_refused_before_any_radio_is_set(boards, tmp_path, changes, words):
    with pytest.raises(testbed.InputError, match=words):
        testbed.sweep(upward(boards, changes), out=tmp_path / "run")
    assert [node.radio.changes for node in boards.nodes.values()] == [0, 0]


def test_a_driver_that_fails_to_import_keeps_no_other_board_on(boards):
    result = testbed.off(upward(boards, {"ms.radio.driver": "broken"}))
    assert result["silenced"] == ["bs_radio", "bs_array", "ms_array"]
    assert "the_makers_library" in result["failures"][0]


def test_a_driver_that_raises_its_own_error_keeps_no_other_board_on(boards, mocker):
    mocker.patch.object(UpwardRadio, "__init__", side_effect=KeyError("port"))
    result = testbed.off(upward(boards))
    assert result["silenced"] == ["bs_array", "ms_array"]
    assert "the BS's radio failed with KeyError('port')" in result["failures"][0]


@pytest.mark.parametrize("node", ["bs", "ms"])
def test_a_codebook_of_another_size_than_the_stored_one_is_refused(boards, tmp_path, node):
    bench = change_bench(boards.bench, STORED | {f"{node}.array.beams": 12})
    words = f"beams in {node}.array is 12; the {node.upper()}'s array stores 16 beams"
    assert [words in each for each in failures(bench)] == [True]
    alone = change_bench(bench, {"link.address": "tcp://127.0.0.1:0"})
    start = testbed.serve_bs if node == "bs" else partial(testbed.sweep, out=tmp_path / "run")
    with pytest.raises(testbed.InputError, match=words):
        start(alone)
    assert not boards.nodes[node].radio.is_transmitting


@pytest.mark.parametrize("node", ["bs", "ms"])
@pytest.mark.parametrize("command", ["calibrate", "pattern", "check_calibration"])
def test_stored_beams_cannot_be_calibrated(boards, tmp_path, command, node):
    with pytest.raises(testbed.InputError, match=f"{node.upper()}'s {NO_WEIGHTS}, and calibrating"):
        getattr(testbed, command)(change_bench(boards.bench, STORED), node, out=tmp_path / "run")
    assert not (tmp_path / "run").exists()


def test_a_bs_on_another_host_says_that_it_takes_no_weights(boards, tmp_path):
    """The MS's host lacks the BS's driver, and its own is a function, so no class tells."""
    with bs_thread(change_bench(boards.bench, STORED)) as address:
        here = {"link.address": address, "bs.board.driver": "absent", "ms.board.driver": "made"}
        bench = change_bench(boards.bench, here | PROBES)
        for node in ("bs", "ms"):
            with pytest.raises(testbed.InputError, match=f"{node.upper()}'s {NO_WEIGHTS}"):
                testbed.calibrate(bench, node, out=tmp_path / node, ask=print)
        with testbed.open_bench(bench, out=tmp_path / "script") as live:
            for node in ("bs", "ms"):
                with pytest.raises(testbed.InputError, match="can only select its stored beams"):
                    live.set_weights(node, np.ones(8))
            live.steer(*BEST)
            assert live.measure().snr_db > 15
    assert boards.transmitting == []


def test_the_array_driver_of_an_earlier_release_still_sweeps(boards, tmp_path):
    line = {"driver": "line", "uri": "loop://", "options": {"anything": True}}
    with bs_thread(boards.bench) as address:
        bench = change_bench(boards.bench, {"ms.board": line, "link.address": address})
        assert failures(bench) == []
        with testbed.open_bench(bench, out=tmp_path / "run") as live:
            assert len(live.probe([(0, beam) for beam in range(16)])) == 16
            np.testing.assert_allclose(live.set_weights("ms", [1j] * 8), [1j] * 8, atol=1e-6)
    assert testbed.open_run(tmp_path / "run").devices()["ms_array"]["serial"] == "loop://"


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"CLOCK": "external"}, None),
        ({"clok": "external"}, "options.clok is 'external'; no such option: did you mean clock?"),
        ({"clock": 10}, "options.clock is 10; it should be text in quotes"),
        ({"clock": "gps"}, "bs.radio.options.clock is 'gps'; use internal or external"),
    ],
)
def test_the_how_tos_bench_needs_no_libiio_and_checks_options(
    tmp_path, monkeypatch, options, words
):
    install_the_how_to(tmp_path, monkeypatch)
    monkeypatch.delitem(sys.modules, "my_lab", raising=False)
    monkeypatch.setitem(sys.modules, "iio", None)
    changes = {
        "backend": "hardware",
        "bs.radio": {"driver": "mine", "uri": f"{tmp_path}/left", "options": options},
        "ms.radio": {"driver": "mine", "uri": f"{tmp_path}/right"},
        "bs.board": {"driver": "switch", "uri": "loop://"},
        "ms.board": {"driver": "line", "uri": "loop://"},
    }
    found = failures(testbed.load_bench("uca8", changes))
    del sys.modules["my_lab"]
    assert [words in each for each in found] == ([True] if words else [])

"""The Phaser's synthesiser and transmit path, on emulated boards."""

from contextlib import closing

import pytest

import testbed
from testbed.bench import hardware
from testbed.bench.preflight import problems
from testbed.core.bench_file import change_bench
from testbed.core.errors import DeviceError
from testbed.emulator import used
from testbed.nodes.shared_settings import radio_settings
from tests.boards import QUICK, STILL, Saboteur, assert_same_map, open_pair

AHEAD = 7
EARLIER_PROFILE = {
    "ms.board.chips": [
        {"label": "BEAM0", "select": 0, "radio_channel": 1, "elements": [6, 7, 4, 5]},
        {"label": "BEAM1", "select": 1, "radio_channel": 0, "elements": [2, 3, 0, 1]},
    ],
    "ms.board.pins": {"VCTRL_1": 1, "VCTRL_2": 1, "TR": 0, "RX_LOAD": 0},
}


@pytest.mark.parametrize(
    ("name", "text", "words"),
    [
        ("powerdown", "1", "powerdown was set to 0, but reads 1"),
        ("ramp_mode", "continuous_sawtooth", "ramp_mode was set to disabled"),
        ("frequency", "3000000000", "frequency was set to 3112500000"),
    ],
)
def test_a_check_sees_what_another_program_did_to_the_lo(emulate, name, text, words):
    boards = emulate("phaser", STILL)
    with open_pair(boards) as pair:
        write = ("adf4159", f"OUTPUT altvoltage0 {name}", text)
        used.apply_writes(boards.ports["ms_array"].context, [write])
        assert pair.snr_db(AHEAD) < 0
        with pytest.raises(DeviceError, match=words):
            pair.rx.check()
        assert pair.snr_db() > 15


def test_an_lo_that_loses_lock_is_a_fault_until_it_locks_again(emulate):
    boards = emulate("phaser", STILL)
    with open_pair(boards) as pair:
        boards.inject("ms_array", "lose_lock", 0.3)
        assert pair.snr_db(AHEAD) < 0
        for attempt in (pair.rx.check, pair.snr_db):
            with pytest.raises(DeviceError, match=r"ms\.converter: MUXOUT shows no lock"):
                attempt()
        assert pair.snr_db() > 15
    assert boards.fired["lose_lock"] == 1


def test_a_sweep_retakes_what_it_read_without_lock(emulate, tmp_path):
    boards = emulate("phaser", STILL)
    reference = testbed.sweep(boards.bench, out=tmp_path / "sound")
    saboteur = Saboteur(lambda: boards.inject("ms_array", "lose_lock", 0.3), after_rows=1)
    result = testbed.sweep(boards.bench, out=tmp_path / "faulty", on_event=saboteur)
    assert boards.fired["lose_lock"] == 1
    assert "no lock" in str(saboteur.of()[0])
    assert_same_map(reference, result)


def test_an_lo_beyond_the_vco_is_refused_by_the_plan_and_by_the_board(emulate):
    boards = emulate("phaser")
    bench = change_bench(boards.bench, {"ms.converter.if_hz": 3e9})
    assert "LO of 13.25 GHz, and the ADF4159 and its VCO lock from 10.5 to 12.8 GHz" in str(
        problems(bench, ["ms"])
    )
    claimed = change_bench(bench, {"ms.converter.vco_range_hz": [10e9, 14e9]})
    assert problems(claimed, ["ms"]) == []
    with (
        closing(hardware.radio_of(claimed, "ms")) as radio,
        pytest.raises(DeviceError, match="no lock at 3312500000 Hz"),
    ):
        radio.configure(radio_settings(claimed, 40))


def test_muxout_is_given_back_as_it_was_found(emulate):
    boards = emulate("phaser")
    choice = boards.ports["ms_array"].devices["adf4159"].debug["adi,muxout-select"]
    with open_pair(boards):
        assert choice.read() == 6
    assert choice.read() == 15


def test_off_closes_the_transmit_path(emulate):
    boards = emulate("phaser", {"emulator.start": "used"})
    assert "ms_array" in boards.transmitting
    assert testbed.off(boards.bench)["ok"]
    assert boards.transmitting == []


def test_the_transmit_path_is_closed_on_exit(emulate):
    boards = emulate("phaser")
    with open_pair(boards):
        used.apply_writes(boards.ports["ms_array"].context, used.ON_A_PHASER)
        assert "ms_array" in boards.transmitting
    assert boards.transmitting == []


@pytest.mark.parametrize(("lost", "left_on"), [("ms_array", "ms_radio"), ("ms_radio", "ms_array")])
def test_a_mute_goes_on_past_a_board_that_is_away(emulate, lost, left_on):
    boards = emulate("phaser", QUICK)
    used.apply_writes(boards.ports["ms_array"].context, used.ON_A_PHASER)
    assert left_on in boards.transmitting
    boards.inject(lost, "disconnect", 60)
    with closing(hardware.radio_of(boards.bench, "ms")) as radio, pytest.raises(DeviceError):
        radio.mute()
    assert left_on not in boards.transmitting


def test_a_bench_from_the_earlier_profile_works_with_the_transmit_path_closed(emulate):
    boards = emulate("phaser", STILL)
    boards.bench = change_bench(boards.bench, EARLIER_PROFILE)
    with open_pair(boards) as pair:
        assert pair.snr_db(AHEAD) > 15
        assert boards.transmitting == ["bs_radio"]


def test_a_bs_on_the_transmit_path_opens_it_only_while_it_transmits(emulate):
    changes = {"bs.converter.synthesiser": "adf4159", "bs.converter.lo_divider": 4}
    boards = emulate("uca8", STILL | changes)
    with open_pair(boards) as pair:
        assert pair.snr_db(8) > 15
        assert boards.transmitting == ["bs_radio", "bs_array"]
    assert boards.transmitting == []

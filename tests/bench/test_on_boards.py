"""Whole procedures through the real drivers, with faults."""

import pytest

import testbed
from testbed.core.bench_file import change_bench
from testbed.core.events import Joined, Resolved, Triggered
from testbed.predictor.examples import examples_in
from tests.boards import (
    AMPLIFIED,
    BEST,
    QUICK,
    SERIAL,
    STILL,
    Saboteur,
    assert_same_map,
    levels_db,
    simulated_sweep,
)

ONE_ANTENNA = {"bs.board": {"driver": "none"}, "bs.array": {"elements": 1, "beams": 1}}


def digital(channels):
    array = {"bs.array": {"elements": channels}, "bs.board": {}, "sim.full_power_dbm": 8}
    return {"bs.beamforming": "digital", "bs.radio.channels": list(range(channels)), **array}


@pytest.mark.parametrize(
    ("profile", "changes"),
    [
        ("uca8", {}),
        ("uca16", SERIAL | AMPLIFIED),
        ("phaser", {}),
        ("phaser", ONE_ANTENNA),
        ("uca8", {"bs.converter.lo_side": "high", "signal.scs_khz": 120}),
        ("uca8", {"bs.array.element": "patch", "ms.array.element": "patch"}),
        (
            "uca8",
            digital(2) | {"bs.array.positions_m": [[0, 0, 0], [0.007, 0, 0]], "bs.array.beams": 2},
        ),
        ("uca8", digital(4) | {"bs.converter.lo_side": "high"}),
    ],
    ids=["iio", "bridge", "phaser", "horn", "inverted", "patches", "2 channels", "4 channels"],
)
def test_a_sweep_agrees_with_the_simulator(emulate, tmp_path, profile, changes):
    boards = emulate(profile, STILL | changes)
    simulated = testbed.sweep(testbed.load_bench(profile, STILL | changes), out=tmp_path / "sim")
    boards._ether._noise.random(7)  # so that the two do not share their noise
    emulated = testbed.sweep(boards.bench, out=tmp_path / "emulated")
    assert_same_map(simulated, emulated)
    assert (simulated["origin"], emulated["origin"]) == ("simulated", "emulated")
    assert (boards.transmitting, boards.damage) == ([], [])


def test_a_run_records_what_the_boards_read_back_and_its_report_says_emulated(emulate, tmp_path):
    boards = emulate("phaser")
    testbed.sweep(boards.bench, out=tmp_path)
    joined = next(
        event for event in testbed.open_run(tmp_path).events() if isinstance(event, Joined)
    )
    radio = joined.devices["ms_radio"]
    assert (radio["serial"], radio["carrier_hz"], radio["lo_hz"]) == (
        boards.nodes["ms"].serial,
        2.2e9,
        12.45e9,
    )
    assert len(joined.devices["bs_array"]["temperature_c"]) == 2
    assert "Emulated (hardware backend)" in testbed.write_report(tmp_path).read_text()


def test_dead_and_swapped_elements_cost_gain(emulate, tmp_path):
    boards = emulate("uca8", STILL)
    levels = []
    for name, spoil in (
        ("sound", lambda: None),
        ("dead", lambda: boards.break_element("ms", 2)),
        ("swapped", lambda: boards.swap_elements("bs", 0, 2)),
    ):
        spoil()
        levels.append(levels_db(testbed.sweep(boards.bench, out=tmp_path / name))[BEST])
    assert levels[0] - levels[1] == pytest.approx(0.58, abs=0.4)
    assert levels[1] - levels[2] > 2


FAULTS = [
    ("ms_radio", "stall", {}),
    ("ms_radio", "restart", {}),
    ("ms_radio", "short_buffer", {}),
    ("ms_array", "late_reply", {}),
    ("ms_array", "restart", SERIAL),
    ("bs_radio", "disconnect", {}),
    ("bs_radio", "restart", {}),
    ("bs_array", "restart", AMPLIFIED),
    ("bs_array", "restart", SERIAL | AMPLIFIED),
]


@pytest.mark.parametrize(("port", "fault", "changes"), [*FAULTS, ("bs_array", "stall", {})])
def test_a_fault_in_a_sweep_is_logged_and_spoils_no_reading(
    emulate, tmp_path, port, fault, changes
):
    scene = STILL | {"sim.room.bs_heading_deg": 180}  # the best comes later
    boards = emulate("uca8", scene | QUICK | changes)
    saboteur = Saboteur(lambda: boards.inject(port, fault, seconds=0.6), after_rows=8)
    result = testbed.sweep(boards.bench, out=tmp_path / "run", on_event=saboteur)
    assert boards.fired[fault] == 1 <= len(saboteur.of())
    assert_same_map(simulated_sweep("uca8", scene), result)
    assert (result["probes"], boards.transmitting, boards.damage) == (256, [], [])


@pytest.mark.parametrize(
    ("port", "fault", "changes"), [each for each in FAULTS if each[1] in ("restart", "disconnect")]
)
def test_a_fault_is_never_blockage(emulate, tmp_path, port, fault, changes):
    timing = {"experiment.learn_s": 0, "experiment.hold_s": 2.5}
    boards = emulate("uca8", STILL | QUICK | timing | changes)
    saboteur = Saboteur(lambda: boards.inject(port, fault, seconds=0.2), after_rows=18)
    testbed.run(boards.bench, schemes="adjacent", out=tmp_path, on_event=saboteur)
    assert boards.fired[fault] == 1
    assert saboteur.of()
    assert not saboteur.of(Triggered)


def test_a_fault_that_only_weakens_the_link_voids_its_event_and_is_not_trained_on(
    emulate, tmp_path
):
    timing = {"experiment.learn_s": 2.5, "experiment.hold_s": 0, "trigger.drop_db": 3}
    boards = emulate("uca8", STILL | timing)
    saboteur = Saboteur(lambda: boards.nodes["bs"].board.lines[0].frame(0x2000, 0x81), 18)
    testbed.run(boards.bench, schemes="adjacent", out=tmp_path, on_event=saboteur)
    assert [event.outcome for event in saboteur.of(Resolved)] == ["fault"]
    assert not list(examples_in(saboteur.events, boards.bench.grid))


def test_a_board_that_stays_away_fails_the_run_and_the_bs_is_muted(emulate, tmp_path):
    boards = emulate("uca8", QUICK | {"link.rejoin_s": 0.5})
    saboteur = Saboteur(lambda: boards.inject("ms_array", "disconnect", seconds=60))
    with pytest.raises(testbed.TestbedError, match=r"ms\.board: cannot connect"):
        testbed.sweep(boards.bench, out=tmp_path, on_event=saboteur)
    assert (testbed.open_run(tmp_path).manifest.status, boards.transmitting) == ("failed", [])


def test_one_pluto_at_two_addresses_is_refused(emulated_boards, tmp_path):
    """plutosdr-fw 73."""
    alias = emulated_boards.uris["ms_radio"].replace("ip:127.0.0.1:", "ip:127.0.0.1:0")
    serial = emulated_boards.nodes["ms"].serial
    bench = change_bench(emulated_boards.bench, {"bs.radio.uri": alias, "bs.radio.serial": serial})
    with pytest.raises(testbed.InputError, match="the BS's radio is the same one"):
        testbed.sweep(bench, out=tmp_path)
    assert "is the same one" in str(testbed.doctor(bench))


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"backend": "hardware"}, "bs.radio.uri is missing; give the radio's address"),
        ({"signal.carrier_hz": 7e9}, "signal.carrier_hz is 7000000000.0; the ADAR1000 works from"),
        ({"ms.radio.channels": [0, 1]}, r"ms.radio.channels is \(0, 1\)"),
        ({"bs.beamforming": "digital"}, "one for each of its 8 elements, up to 4"),
        ({"ms.converter": {"if_hz": 5e9}, "ms.rx_gain_db": 70}, "allows -10 to 62"),
        ({"link.address": "tcp://127.0.0.1:1"}, "serve them with `testbed emulate`"),
    ],
)
def test_a_plan_that_the_boards_cannot_follow_is_refused_first(tmp_path, changes, words):
    with pytest.raises(testbed.InputError, match=words):
        testbed.sweep(
            testbed.load_bench("uca8", {"backend": "emulated"} | changes), out=tmp_path / "run"
        )
    assert not (tmp_path / "run").exists()


def test_doctor_passes_sound_boards_and_sets_nothing_on_a_radio(emulate):
    boards = emulate("phaser", AMPLIFIED | {"turntable": {}, "rail": {}})
    result = testbed.doctor(boards.bench)
    assert result["ok"], result
    assert {check["name"] for check in result["checks"]} >= {"libraries", "plan", *boards.ports}
    assert [node.radio.changes for node in boards.nodes.values()] == [0, 0]
    assert not boards.nodes["bs"].board.supply_is_on


def test_doctor_lists_every_failure_at_once(emulate):
    boards = emulate("uca8", QUICK | {"turntable": {}})
    wrong = {"signal.carrier_hz": 7e9, "ms.converter.if_hz": 5e9, "turntable.port": "/absent/port"}
    boards.inject("bs_radio", "disconnect", seconds=60)
    del boards.nodes["ms"].board.lines[0].chips[1]
    checks = testbed.doctor(change_bench(boards.bench, wrong))["checks"]
    failed = [check["name"] for check in checks if not check["ok"]]
    assert failed == ["plan", "bs_radio", "ms_radio", "ms_array", "turntable"]


def test_the_whole_loop_learns_and_recovers_through_the_drivers(tmp_path):
    timing = {"experiment.learn_s": 20, "experiment.hold_s": 13, "experiment.training_steps": 40}
    bench = testbed.load_bench(
        "uca8", {"backend": "emulated", "experiment.monitor_s": 0.1} | timing
    )
    scores = testbed.run(bench, schemes="lstm,sweep-lstm", out=tmp_path)["schemes"]
    looking, waiting = scores["lstm"], scores["sweep-lstm"]
    assert waiting["events"] > 0
    assert waiting["mean_probes"] < 10
    assert looking["moves"] > 0
    assert looking["triggers"] < waiting["triggers"]

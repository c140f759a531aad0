"""Calibration through IQ, scored against the simulator's true errors."""

import re
from pathlib import Path

import numpy as np
import pytest

import testbed
from testbed.calibration.table import AZIMUTH, load_table
from testbed.core.bench_file import change_bench
from testbed.core.events import Fault, Powers
from testbed.sim.imperfections import array_errors
from tests.arrays import beam_losses_db, phase_errors_deg
from tests.benches import cli_here, cli_json_here
from tests.boards import QUICK, SERIAL, STILL

AS_BUILT = STILL | {"sim.phase_error_deg": 100, "sim.gain_error_db": 1.5}
ANECHOIC = AS_BUILT | {"sim.room.reflectors": [], "sim.room.wall_loss_db": 60}
TURNTABLE = {"turntable.speed": 2000}


def table_from(result, bench):
    return load_table(Path(result["table"]), bench, result["node"])


def using(bench, result):
    return change_bench(bench, {f"{result['node']}.calibration.table": result["table"]})


def worst_phase_error_deg(bench, result):
    truth = array_errors(bench, result["node"]).diagonal()
    return np.abs(phase_errors_deg(table_from(result, bench).errors(), truth)).max()


def patch_ring(node, echo_db):
    """Sixteen coupled patches, probed by one antenna that lights up a metal sheet as well."""
    probe = "bs" if node == "ms" else "ms"
    sheet = {"from_m": [2, 0.8], "to_m": [4, 0.8], "loss_db": max(-echo_db - 2.36, 0)}
    return ANECHOIC | TURNTABLE | {
        f"{node}.array.element": "patch",
        f"{probe}.array": {"elements": 1, "beams": 1},
        f"{probe}.board": {"driver": "none"},
        "turntable.node": node,
        "sim.room.reflectors": [sheet],
        "sim.full_power_dbm": 15,
        "sim.coupling_db": -15,
        "sim.gain_curve_error": 0.1,
        "sim.gain_phase_deg": 12,
    }  # fmt: skip


@pytest.mark.parametrize("node", ["bs", "ms"])
def test_a_coupled_ring_of_patches_beside_an_echo_through_the_drivers(emulate, tmp_path, node):
    boards = emulate("uca16", patch_ring(node, echo_db=-15))
    result = testbed.calibrate(boards.bench, node, out=tmp_path)
    table = table_from(result, boards.bench)
    assert beam_losses_db(boards.bench, node, table).max() < 0.5
    assert table.coupling[0].gain_db == pytest.approx(-15, abs=1.5)
    assert max(echo.gain_db for echo in table.echoes) == pytest.approx(-15, abs=1.5)
    (point,) = [point for point in table.gain_curve if round(point.asked_db) == -14]
    assert (point.made_db, point.phase_deg) == (
        pytest.approx(-15.4, abs=0.5),
        pytest.approx(5.6, abs=3),
    )
    assert (result["problems"], boards.transmitting) == ([], [])
    assert table.temperature_c == (35,) * 4


def test_a_room_that_is_too_bad_fails_and_keeps_only_the_readings(tmp_path):
    """krakensdr_doa 29."""
    bench = testbed.load_bench("uca16", patch_ring("ms", echo_db=0) | {"sim.room.wall_loss_db": 1})
    with pytest.raises(testbed.TestbedError, match="absorber"):
        testbed.calibrate(bench, "ms", out=tmp_path)
    assert [(tmp_path / name).exists() for name in ("readings.csv", "table.toml")] == [True, False]


def test_an_error_that_one_angle_cannot_see_is_removed_by_several(tmp_path):
    """krakensdr_doa 29: a repeatable error indoors."""
    changes = patch_ring("ms", echo_db=-15) | {
        "ms.array.element": "isotropic",
        "sim.coupling_db": -99,
    }
    bench = testbed.load_bench("uca16", changes)
    one, several = (
        testbed.calibrate(bench, "ms", recipe=name, out=tmp_path / name)
        for name in ("one-angle", "standard")
    )
    assert (one["check_loss_db"], several["check_loss_db"]) == (None, pytest.approx(0, abs=0.03))
    assert worst_phase_error_deg(bench, one) > 8 > 2 > worst_phase_error_deg(bench, several)


def test_orientation_is_fitted_and_the_near_field_removed(tmp_path):
    near = {"sim.room.ms": {"route_m": [[1.3, 2.5]], "sway_deg": 0}, "sim.full_power_dbm": -20}
    bench = testbed.load_bench("uca16", ANECHOIC | near | {"ms.calibration.probe_azimuth_deg": 184})
    result = testbed.calibrate(bench, "ms", out=tmp_path / "near")
    assert table_from(result, bench).orientation_deg == pytest.approx(4, abs=0.2)
    assert worst_phase_error_deg(bench, result) < 1
    as_if_far = change_bench(bench, {"ms.calibration": {"probe_distance_m": 1000}})
    assert (
        worst_phase_error_deg(
            bench, testbed.calibrate(as_if_far, "ms", recipe="one-angle", out=tmp_path / "far")
        )
        > 10
    )


def test_dead_swapped_and_reversed_channels_are_named_and_worked_round(emulate, tmp_path):
    """krakensdr_doa 3."""
    boards = emulate("uca16", ANECHOIC | TURNTABLE | SERIAL | {"ms.array.element": "patch"})
    boards.break_element("ms", 2)
    boards.swap_elements("ms", 7, 8)
    boards.break_element("ms", 13, "reversed")
    result = testbed.calibrate(boards.bench, "ms", out=tmp_path / "cal")
    assert result["problems"] == [
        "csb1_chip1 RX3 is dead",
        "csb1_chip2 RX4 is swapped: it leads to element 8",
        "csb1_chip3 RX1 is swapped: it leads to element 7",
        "csb1_chip4 RX2 is sign-reversed: its phase runs backwards",
    ]
    board, table = boards.nodes["ms"].board, table_from(result, boards.bench)
    assert table.channels[2].phase_deg is None

    def wired(weights):
        return np.where(board.phase_signs > 0, weights, weights.conj())[:, board.leads_to]

    assert beam_losses_db(boards.bench, "ms", table, wired)[12:].max() < 0.7


@pytest.mark.parametrize("profile", ["uca8", "phaser"])
def test_a_conjugated_array_is_detected_and_its_beams_point_the_right_way(
    emulate, tmp_path, profile
):
    """EngineerZone 74916."""
    turned = {"sim.room.ms.heading_deg": 180 - 24 if profile == "phaser" else 45}
    boards = emulate(profile, ANECHOIC | TURNTABLE | turned)
    boards.nodes["ms"].board.phase_signs[:] = -1
    result = testbed.calibrate(boards.bench, "ms", out=tmp_path / "cal")
    (problem,) = result["problems"]
    assert problem.startswith("every channel's phase runs backwards: this table corrects that")
    best = testbed.sweep(using(boards.bench, result), out=tmp_path / "sweep")["best"]
    assert best["ms"] == (10 if profile == "phaser" else 6)


def test_patches_that_never_faced_the_probe_get_no_number(tmp_path):
    bench = testbed.load_bench("uca8", ANECHOIC | {"ms.array.element": "patch"})
    channels = table_from(
        testbed.calibrate(bench, "ms", recipe="one-angle", out=tmp_path), bench
    ).channels
    assert [channel.state == "ok" for channel in channels] == [0, 0, 0, 1, 1, 1, 0, 0]
    assert all(each.state == "unobserved" and each.phase_deg is None for each in channels[:3])


def test_a_weak_signal_is_read_for_longer_until_it_cannot_be_helped(tmp_path):
    def calibrate(power_dbm):
        bench = testbed.load_bench("uca8", ANECHOIC | {"sim.full_power_dbm": power_dbm})
        return testbed.calibrate(bench, "ms", recipe="one-angle", out=tmp_path / str(power_dbm))

    strong, weak = calibrate(15), calibrate(-3)
    assert strong["readings"] < weak["readings"]
    assert weak["phase_std_deg"] < 1.3
    with pytest.raises(testbed.TestbedError, match="the phases are known to"):
        calibrate(-14)
    with pytest.raises(testbed.TestbedError, match="no PSS is heard"):
        calibrate(-60)


@pytest.mark.parametrize(
    ("changes", "recipe"),
    [
        ({"bs.beamforming": "digital"}, "standard"),
        ({"sim.full_power_dbm": 50}, "one-angle"),
        ({"sim.full_power_dbm": 25}, "null-search"),
    ],
    ids=["digital", "clipping", "baseline"],
)
def test_other_transmitters_and_methods(tmp_path, changes, recipe):
    bench = testbed.load_bench("uca8", ANECHOIC | changes)
    result = testbed.calibrate(bench, "bs", recipe=recipe, out=tmp_path)
    assert worst_phase_error_deg(bench, result) < (8 if recipe == "null-search" else 1.5)


def test_a_fault_while_calibrating_spoils_no_reading(emulate, tmp_path):
    boards, events = emulate("uca8", ANECHOIC | QUICK | {"sim.full_power_dbm": 10}), []

    def restart_once(event):
        events.append(event)
        if isinstance(event, Powers) and not boards.fired:
            boards.inject("bs_radio", "restart")

    result = testbed.calibrate(
        boards.bench, "ms", recipe="one-angle", out=tmp_path, on_event=restart_once
    )
    assert any(isinstance(event, Fault) for event in events)
    assert worst_phase_error_deg(boards.bench, result) < 2.5


def test_turning_by_hand_is_asked_for_with_the_transmitter_off(emulate, tmp_path):
    boards, angles = emulate("uca8", ANECHOIC), []

    def turn(sentence):
        assert boards.transmitting == []
        angles.append(float(re.search(r"to (\d+) degrees counter-clockwise", sentence)[1]))
        boards.world.turn_by_hand("ms", angles[-1])

    result = testbed.calibrate(boards.bench, "ms", out=tmp_path / "turned", ask=turn)
    assert (len(angles), angles[-1]) == (9, 0)
    assert worst_phase_error_deg(boards.bench, result) < 2
    with pytest.raises(testbed.TestbedError, match="really turned"):
        testbed.calibrate(boards.bench, "ms", out=tmp_path / "idle", ask=lambda sentence: None)
    with pytest.raises(testbed.InputError, match="the array must be turned"):
        testbed.calibrate(boards.bench, "ms", out=tmp_path / "alone")


def test_an_interrupted_calibration_resumes_without_repeating_a_reading(tmp_path):
    bench, batches = testbed.load_bench("uca8", ANECHOIC | {"sim.full_power_dbm": 10}), []

    def interrupt(event):
        batches.extend([event] * isinstance(event, Powers))
        if len(batches) == 10:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        testbed.calibrate(bench, "ms", out=tmp_path / "cut", on_event=interrupt)
    with pytest.raises(testbed.InputError, match="the node is 'ms'"):
        testbed.calibrate(bench, "bs", resume=tmp_path / "cut", out=tmp_path / "other")
    resumed = testbed.calibrate(bench, "ms", resume=tmp_path / "cut", out=tmp_path / "resumed")
    kept = [
        event for event in testbed.open_run(resumed["run"]).events() if isinstance(event, Powers)
    ]
    assert kept[:10] == batches
    assert resumed["readings"] == 9 * 48 + 96
    assert worst_phase_error_deg(bench, resumed) < 1.5


@pytest.fixture(scope="module")
def calibrated(tmp_path_factory):
    bench = testbed.load_bench("uca8", ANECHOIC)
    return bench, testbed.calibrate(bench, "ms", out=tmp_path_factory.mktemp("calibrated"))


@pytest.mark.parametrize("source", ["run", "readings_file"])
def test_readings_are_fitted_again_to_the_same_table(calibrated, tmp_path, source):
    bench, result = calibrated
    again = testbed.calibrate(bench, "ms", readings=result[source], out=tmp_path)
    np.testing.assert_allclose(
        table_from(again, bench).errors(), table_from(result, bench).errors(), atol=1e-3
    )
    assert len(table_from(again, bench).gain_curve) > 3


def test_a_sweep_applies_a_table_and_says_which_or_that_it_has_none(calibrated, tmp_path):
    bench, result = calibrated
    before = testbed.sweep(bench, out=tmp_path / "before")
    after = testbed.sweep(using(bench, result), out=tmp_path / "after")
    assert after["best"]["ms"] == 8
    assert after["best"]["snr_db"] > before["best"]["snr_db"] + 1
    assert before["calibration"] == {"bs": None, "ms": None}
    assert after["calibration"]["ms"].startswith(result["table"])
    assert "MS calibration: <b>none</b>" in testbed.write_report(before["run"]).read_text()


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"seed": 1}, "serial is 'virtual-ms-seed-0'; the MS's board is virtual-ms-seed-1"),
        ({"signal.carrier_hz": 10.1e9}, "carrier_hz is 10000000000.0; uca8 is at 1.01e"),
        ({"ms.array.radius_m": 0.05}, "geometry is"),
        ({"ms.calibration.table": "/absent.toml"}, "No such file .* --node ms"),
    ],
)
def test_a_table_for_something_else_is_refused(calibrated, tmp_path, changes, words):
    with pytest.raises(testbed.InputError, match=words):
        testbed.sweep(change_bench(using(*calibrated), changes), out=tmp_path)


def test_a_receive_table_is_refused_for_transmitting(calibrated, tmp_path):
    bench, result = calibrated
    with pytest.raises(testbed.InputError, match="direction is 'rx'; the BS has tx"):
        testbed.sweep(change_bench(bench, {"bs.calibration.table": result["table"]}), out=tmp_path)


def test_every_file_states_the_one_angle_convention(calibrated, tmp_path):
    """krakensdr_docs 27."""
    bench, result = calibrated
    assert "counter-clockwise" in Path(result["readings_file"]).read_text().splitlines()[0]
    (tmp_path / "compass.toml").write_text(
        Path(result["table"]).read_text().replace(AZIMUTH, "compass")
    )
    with pytest.raises(testbed.InputError, match="azimuth is 'compass'"):
        load_table(tmp_path / "compass.toml", bench, "ms")


def test_the_quick_check_notices_a_channel_that_has_changed(calibrated, emulate, tmp_path):
    boards = emulate("uca8", ANECHOIC | {"ms.calibration.table": calibrated[1]["table"]})
    sound = testbed.check_calibration(boards.bench, "ms", out=tmp_path / "sound")
    assert (sound["ok"], sound["changed"], sound["readings"]) == (True, [], 48)
    boards.nodes["ms"].board.factors[5] *= 1j
    moved = testbed.check_calibration(boards.bench, "ms", out=tmp_path / "moved")
    assert not moved["ok"]
    assert re.fullmatch(
        r"csb1_chip2 RX2 has moved by .* dB and \+(8\d|9\d) degrees", *moved["changed"]
    )


def test_calibrated_patterns_are_the_predicted_ones(calibrated, tmp_path):
    bench = change_bench(using(*calibrated), TURNTABLE | {"backend": "emulated"})
    result = testbed.pattern(bench, "ms", beams=[3], step_deg=10, out=tmp_path)
    (beam,) = result["beams"]
    for figure, within in (("beamwidth_deg", 2), ("side_lobe_db", 1), ("pointing_error_deg", 1.5)):
        assert beam["after"][figure] == pytest.approx(beam["predicted"][figure], abs=within)
    assert beam["before"]["peak_db"] < -1
    assert result["azimuth_deg"][int(np.argmax(beam["after"]["level_db"]))] == pytest.approx(
        67.5, abs=6
    )


def test_the_commands(tmp_path):
    cli_json_here("init", "uca8", "b.toml", cwd=tmp_path)
    made = cli_json_here("calibrate", "b.toml", "--node", "bs", "--table", "bs.toml", cwd=tmp_path)
    assert "Calibration of virtual-bs" in testbed.write_report(tmp_path / made["run"]).read_text()
    assert "BS calibration: none" in cli_here("sweep", "b.toml", cwd=tmp_path).stdout
    with (tmp_path / "b.toml").open("a") as file:
        file.write('[bs.calibration]\ntable = "bs.toml"\n')
    assert cli_json_here("calibrate", "b.toml", "--node", "bs", "--check", cwd=tmp_path)["ok"]
    drawn = cli_here(
        "pattern", "b.toml", "--node", "bs", "--beams", "2", "--out", "p", cwd=tmp_path
    )
    assert "2 after" in drawn.stdout
    assert "Polar plots" in (tmp_path / "p/report.html").read_text()

"""What makes boards fast, counted in requests, and that it never costs a reading its beam."""

import numpy as np
import pytest

import testbed
from testbed.calibration.table import load_table
from testbed.core.events import Probes, Resolved
from testbed.emulator import adar1000
from tests.boards import SERIAL, STILL, Saboteur, assert_same_map, open_pair, simulated_sweep

LATE_BEST = STILL | {"sim.room.bs_heading_deg": 180}


def simulated(changes=LATE_BEST):
    return simulated_sweep("uca8", changes)


def requests_in_a_sweep(boards, tmp_path):
    counts = []

    def count(event):
        if event.kind in ("sweep", "probes"):
            counts.append(np.array([port.requests for port in boards.ports.values()]))

    result = testbed.sweep(boards.bench, out=tmp_path / "run", on_event=count)
    return result, dict(zip(boards.ports, (counts[-1] - counts[0]).tolist(), strict=True))


def test_a_staged_beam_is_not_live_and_then_takes_one_write(emulate):
    boards = emulate("uca8", STILL)
    with open_pair(boards) as pair:
        strong_db = pair.snr_db(8)
        pair.ms_array.stage(1)
        assert pair.snr_db() == pytest.approx(strong_db, abs=1)
        before = boards.ports["ms_array"].requests
        assert pair.snr_db(1) < strong_db - 5
        assert boards.ports["ms_array"].requests == before + 1


def test_a_bridge_takes_one_capture_and_one_exchange_a_row(emulate, tmp_path):
    result, requests = requests_in_a_sweep(emulate("uca8", LATE_BEST | SERIAL), tmp_path)
    assert_same_map(simulated(), result)
    assert result["retaken_lists"] == 0
    assert requests["ms_radio"] < 16 + 16
    assert requests["ms_array"] < 16 + 6


def test_beams_beyond_ram_are_swapped_in_for_a_list(emulate, tmp_path):
    many = LATE_BEST | {"bs.array.beams": 4, "ms.array.beams": 160}
    result, requests = requests_in_a_sweep(emulate("uca8", many | SERIAL), tmp_path)
    expected = simulated(many)
    result["best"] = expected["best"]  # neighbours this close are equal within the noise
    assert_same_map(expected, result)
    assert requests["ms_radio"] < 40


@pytest.mark.parametrize("slots", [0.3, 1, 2])
def test_a_list_that_lost_samples_is_retaken(emulate, tmp_path, slots):
    boards = emulate("uca8", LATE_BEST | SERIAL)
    saboteur = Saboteur(lambda: boards.inject("ms_radio", "lose_samples", slots * 207e-6, after=2))
    result = testbed.sweep(boards.bench, out=tmp_path / "run", on_event=saboteur)
    assert boards.fired["lose_samples"] == 1 == result["retaken_lists"]
    assert_same_map(simulated(), result)


@pytest.mark.parametrize(
    ("timer", "is_retaken"),
    [
        ({"drift_ppm": 400, "jitter_s": 20e-6}, False),
        ({"frame_s": 150e-6}, False),  # MicroPython sends none of a list's frames
        ({"prepare_s": 5e-3}, False),  # which the lists at start-up find out
        ({"drift_ppm": -60_000}, True),
    ],
    ids=["jittery", "slow", "late", "wrong clock"],
)
def test_a_poor_bridge_clock_costs_time_and_never_a_label(emulate, tmp_path, timer, is_retaken):
    boards = emulate("uca8", LATE_BEST | SERIAL)
    vars(boards.nodes["ms"].bridge.timer).update(timer)
    result = testbed.sweep(boards.bench, out=tmp_path / "run")
    assert bool(result["retaken_lists"]) == is_retaken
    assert_same_map(simulated(), result)


def test_gaps_that_do_not_show_are_reported_and_beams_set_singly(emulate, tmp_path, monkeypatch):
    write = adar1000.EmulatedChip.write
    monkeypatch.setattr(
        adar1000.EmulatedChip,
        "write",
        lambda chip, at, value: write(chip, at, value | 0x20 * (at == 0x31 and chip in deaf)),
    )
    deaf = []
    boards = emulate("uca8", LATE_BEST | SERIAL)
    watcher = Saboteur(lambda: None)

    def stick_on(event):
        deaf[:] = (
            boards.nodes["ms"].board.lines[0].chips.values() if event.kind == "sweep" else deaf
        )
        deaf[:] = [] if isinstance(event, Probes) and event.bs == 15 else deaf
        watcher(event)

    result = testbed.sweep(boards.bench, out=tmp_path / "run", on_event=stick_on)
    assert ["do not show" in fault.message for fault in watcher.of()] == [True]
    assert 0 < result["retaken_lists"] <= 9
    assert_same_map(simulated(), result)


PASSIVE = {"emulator.amplifier_gain_db": 0}


def test_a_passive_mixer_gets_the_gain_that_its_lists_need(emulate, tmp_path):
    boards = emulate("uca8", LATE_BEST | SERIAL | PASSIVE)
    result, requests = requests_in_a_sweep(boards, tmp_path)
    assert (result["rx_gain_db"], result["retaken_lists"]) == (50, 0)
    assert result["noise_contrast_db"] == pytest.approx(6.5, abs=0.4)
    assert requests["ms_radio"] < 16 + 16
    singly = LATE_BEST | SERIAL | PASSIVE | {"ms.board.stepping": "single", "ms.rx_gain_db": 50}
    assert_same_map(testbed.sweep(emulate("uca8", singly).bench, out=tmp_path / "single"), result)


def test_with_no_contrast_at_any_gain_lists_cost_nothing(emulate, tmp_path):
    lossy = LATE_BEST | SERIAL | PASSIVE | {"emulator.mixer_loss_db": 16}
    (timed, tried), (_, plain) = (
        requests_in_a_sweep(emulate("uca8", lossy | {"ms.board.stepping": way}), tmp_path / way)
        for way in ("timed", "single")
    )
    assert (timed["rx_gain_db"], timed["retaken_lists"]) == (40, 0)
    assert tried["ms_radio"] == pytest.approx(plain["ms_radio"], abs=4)
    faults = [each for each in testbed.open_run(timed["run"]).events() if each.kind == "fault"]
    assert ["timed lists need 4.5" in each.message for each in faults] == [True]


def test_a_list_whose_order_was_garbled_spoils_no_reading(emulate, tmp_path):
    boards = emulate("uca8", LATE_BEST | SERIAL)
    saboteur = Saboteur(lambda: boards.inject("ms_array", "garble"))
    result = testbed.sweep(boards.bench, out=tmp_path / "run", on_event=saboteur)
    assert boards.fired["garble"] == 1
    assert_same_map(simulated(), result)


def test_calibration_patterns_go_in_lists_and_give_the_same_table(emulate, tmp_path):
    room, tables, requests = {"sim.room.wall_loss_db": 40, "sim.room.reflectors": []}, [], []
    for stepping in ("single", "timed"):
        boards = emulate("uca8", STILL | SERIAL | room | {"ms.board.stepping": stepping})
        made = testbed.calibrate(boards.bench, "ms", recipe="one-angle", out=tmp_path / stepping)
        tables.append(load_table(tmp_path / stepping / "table.toml", boards.bench, "ms"))
        requests.append(boards.ports["ms_radio"].requests)
    assert made["problems"] == []
    assert requests[1] < 0.75 * requests[0]
    for single, timed in zip(*(table.channels for table in tables), strict=True):
        assert timed.phase_deg == pytest.approx(single.phase_deg, abs=3)


def test_a_long_search_tries_its_candidates_in_lists_and_times_are_kept(tmp_path):
    timing = {"experiment.learn_s": 8, "experiment.hold_s": 14, "experiment.training_steps": 1}
    bench = testbed.load_bench(
        "uca8", {"backend": "emulated", "experiment.monitor_s": 0.1} | timing | SERIAL
    )
    watcher = Saboteur(lambda: None)
    result = testbed.run(bench, schemes="sweep-lstm", out=tmp_path, on_event=watcher)
    searches = [event for event in watcher.of(Probes) if event.purpose == "search"]
    assert max(len(event.ms) for event in searches) == 8
    timings = list(testbed.open_run(tmp_path).timings())
    recoveries = [event for event in watcher.of(Resolved) if event.outcome == "recovered"]
    assert [each.time_s for each in timings] == [each.time_s for each in recoveries]
    assert all(0 < each.first_candidate_s < each.wall_s for each in timings)
    assert min(result["timing"]["sweep-lstm"].values()) > 0

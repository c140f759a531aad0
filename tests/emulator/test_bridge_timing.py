"""What the bridge's work costs in time, on the emulator."""

from contextlib import closing

import numpy as np
import pytest

from testbed.core.devices import Pace
from testbed.drivers.bridge import Bridge
from tests.boards import SERIAL, open_pair

PACE = Pace(gap_s=30e-6, dwell_s=177e-6)
SCRATCH = bytes([0, 0x08, 0x0A, 0x5A])


def open_bridge(boards):
    return closing(Bridge("ms.board", boards.uris["ms_array"].removeprefix("serial:"), 5))


@pytest.mark.parametrize(
    ("changes", "frame_s"), [({}, 50e-6), ({"emulator.frame_s": 120e-6}, 120e-6)]
)
def test_the_bridge_times_its_frames_and_no_chip_hears_them(emulate, changes, frame_s):
    boards = emulate("uca8", SERIAL | changes)
    board = boards.nodes["ms"].board
    with open_bridge(boards) as bridge:
        before = board.changes
        assert bridge.frame_s() == pytest.approx(frame_s, rel=0.01)
        assert board.changes == before


@pytest.mark.parametrize(("serial_s", "taken_s"), [(1e-3, 1e-3 + 100 * (50e-6 + 8 * 3e-6)), (0, 0)])
def test_each_frame_takes_time_where_the_bench_has_latency(emulate, serial_s, taken_s):
    boards = emulate("uca8", SERIAL | {"emulator.serial_s": serial_s})
    clock = boards._shared.clock
    with open_bridge(boards) as bridge:
        start_s = clock.now_s()
        bridge.transfer([SCRATCH] * 100)
        assert clock.now_s() - start_s == pytest.approx(taken_s)


def switch_times_s(boards, lead_s):
    """When the chips went off and on, from the order's arrival, and what the bridge reported."""
    boards.ports["ms_array"].hold_replies(lambda: False, lambda: None)  # no capture is coming
    with open_pair(boards) as pair:
        pair.ms_array.select(0)
        pair.ms_array.list_beams([*range(16)] * 2)
        ordered_s = boards._shared.clock.now_s()
        pair.ms_array.start_list(lead_s, PACE)
        reported_s = pair.ms_array.finish_list().ravel()
        timeline = boards.nodes["ms"].take_timeline()
    return np.array([at_s for at_s, _ in timeline[1:]]) - ordered_s, reported_s


@pytest.mark.parametrize("frame_s", [50e-6, 500e-6])
def test_a_list_keeps_its_pace_whatever_micropythons_speed(emulate, frame_s):
    seen_s, reported_s = switch_times_s(emulate("uca8", SERIAL | {"emulator.frame_s": frame_s}), 0)
    assert seen_s - seen_s[0] == pytest.approx(reported_s, abs=1e-6)
    assert np.diff(seen_s[::2]) == pytest.approx(sum(PACE), abs=2e-6)


@pytest.mark.parametrize(("lead_s", "start_s"), [(0, 0.75e-3), (0.5e-3, 0.75e-3), (2e-3, 2.03e-3)])
def test_a_list_starts_after_its_lead_or_once_it_is_prepared(emulate, lead_s, start_s):
    seen_s, _ = switch_times_s(emulate("uca8", SERIAL), lead_s)
    assert seen_s[0] == pytest.approx(start_s, abs=40e-6)

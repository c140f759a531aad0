"""Paths, their turning with the MS, and the record of a place, on channels that are known."""

import numpy as np
import pytest

from testbed.core.readings import Pair
from testbed.phy.codebook import codebooks_of
from testbed.predictor.beam_relations import PairRelations
from testbed.predictor.known_paths import peaks_of
from testbed.predictor.memory import Memory
from testbed.predictor.place import KEPT, Place
from testbed.predictor.tracker import LinkTracker
from tests.benches import bench_with

CODEBOOKS = codebooks_of(bench_with({"bs.array.elements": 16, "ms.array.elements": 8}))
RELATIONS = PairRelations(*CODEBOOKS)
DIRECT, BOUNCED = Pair(3, 8), Pair(20, 13)


def levels_db(paths):
    bs, ms = (each.gains(each.azimuth_deg) for each in CODEBOOKS)
    power = sum(np.outer(bs[:, b], ms[:, m]) * 10 ** (db / 10) for (b, m), db in paths.items())
    return 10 * np.log10(power / (bs.max() * ms.max()))


def step(tracker, time_s, readings, serving=None):
    tracker.start_step(time_s, 0)
    for pair, level_db in readings.items():
        tracker.add(pair, level_db)
    return serving and tracker.serve(serving)


def tracker_in(place):
    return LinkTracker(Memory(RELATIONS, 0.1, None), place)


def pairs_of(tracker):
    return [(path.bs, path.ms_now) for path in tracker.memory.known.paths]


def walk(place, other=BOUNCED):
    """The direct path is seen, and then the link moves to `other`."""
    tracker = tracker_in(place)
    step(tracker, 0, {DIRECT: 15}, DIRECT)
    tracker.look_up()
    has_changed = step(tracker, 0.1, {DIRECT: -10, other: 9}, other)
    step(tracker, 0.2, {})
    return has_changed


def test_a_sweep_gives_its_paths_and_none_of_their_stronger_side_lobes():
    paths = {DIRECT: 20, BOUNCED: 8, Pair(11, 2): 3}
    swept = levels_db(paths)
    assert (swept > 8).sum() > 10
    assert [pair for pair, _ in peaks_of(swept, 8)] == list(paths)


def test_a_side_lobe_is_no_path_whether_it_is_read_before_or_after_its_own():
    swept = levels_db({DIRECT: 25})
    lobe = Pair(int(swept[8:24, DIRECT.ms].argmax()) + 8, DIRECT.ms)
    assert swept[lobe] > 10
    for order in ([DIRECT, lobe], [lobe, DIRECT]):
        tracker = tracker_in(Place(RELATIONS))
        step(tracker, 0, {pair: swept[pair] for pair in order})
        assert pairs_of(tracker) == [DIRECT]


def test_other_paths_turn_with_the_serving_one_across_the_rings_seam():
    tracker = tracker_in(Place(RELATIONS))
    step(tracker, 0, {DIRECT: 15, BOUNCED: 9}, DIRECT)
    for beams in range(1, 5):
        old, new = (Pair(DIRECT.bs, DIRECT.ms + each) for each in (beams - 1, beams))
        step(tracker, beams / 10, {old: 12, new: 15}, new)
    assert pairs_of(tracker) == [(3, 12), (20, 1)]


def test_a_sectors_ends_are_not_neighbours():
    sector = {"rows": 1, "columns": 8, "element": "patch", "facing_deg": 0, "span_deg": 120}
    ms = PairRelations(*codebooks_of(bench_with({"ms.array": sector}))).ms
    assert not ms.is_near[0, -1]
    assert ms.turned(20)[-1] == ms.count - 1


def test_a_blocked_path_is_not_drawn_to_its_flank_when_it_returns():
    tracker = tracker_in(Place(RELATIONS))
    step(tracker, 0, {DIRECT: 15, BOUNCED: 9}, BOUNCED)
    step(tracker, 0.1, {DIRECT: 2})
    step(tracker, 1, {Pair(DIRECT.bs + 1, DIRECT.ms): 9})
    assert DIRECT in pairs_of(tracker)


def test_the_place_foresees_a_path_however_the_ms_then_faces():
    place = Place(RELATIONS)
    walk(place)
    tracker = tracker_in(place)
    step(tracker, 0, {Pair(3, 12): 15}, Pair(3, 12))
    tracker.look_up()
    assert tracker.pair(int(tracker.hints.maps[0].argmax())) == (20, 1)


def test_moved_furniture_is_noticed_and_the_new_path_soon_outvotes_the_old():
    place, moved = Place(RELATIONS), Pair(10, 2)
    assert not any(walk(place) for _ in range(300))
    assert any([walk(place, moved) for _ in range(40)][:20])
    tracker = tracker_in(place)
    step(tracker, 0, {DIRECT: 15}, DIRECT)
    tracker.look_up()
    assert tracker.pair(int(tracker.hints.maps[0].argmax())) == moved


def test_a_record_is_bounded_and_comes_back_as_it_was_stored():
    place, again = Place(RELATIONS), Place(RELATIONS)
    for turn in range(KEPT + 7):
        walk(place, Pair(20, turn % 16))
    again.restore(stored := place.arrays())
    assert stored["place.counts"].max() == KEPT
    for name, array in again.arrays().items():
        assert np.array_equal(array, stored[name])
    stored["place.sightings"][0, 2] = RELATIONS.bs.count
    with pytest.raises(ValueError, match="damaged"):
        again.restore(stored)

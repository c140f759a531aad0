"""The figures of throughput and overhead, on journals whose link is known exactly."""

import numpy as np
import pytest

import testbed
from testbed.core.events import (
    EpisodeEnded,
    EpisodeStarted,
    Established,
    Paused,
    PhaseStarted,
    Probes,
    Resolved,
    Triggered,
)
from testbed.core.readings import Pair, Reading
from testbed.report.digest import Digest
from testbed.report.follower import follow
from testbed.report.sheet import sheet_of
from testbed.runs.writer import RunWriter
from tests.benches import bench_with
from tests.report.test_watch import drawn

SNR_DB = 2 + 10 * np.log10(15)  # 4 bit/s/Hz
LEVELS = {"threshold_db": 6.77, "usable_db": 7.77}


def probe(purpose, time_s, pair=(1, 2), snr_db=SNR_DB):
    return Probes.of(purpose, [Reading(Pair(*pair), time_s, "detected", snr_db, -30)])


def turn(scheme, start_s, end_s, downs_s=(), moves_s=(), opening_s=0.1):
    """Hold a link with a reading each second. It is down for the second about each of `downs_s`."""
    yield PhaseStarted(mode=2, scheme=scheme, time_s=start_s, end_s=end_s)
    yield EpisodeStarted(time_s=start_s)
    yield from (probe("access", start_s, (3, ms), ms) for ms in (4, 9))
    yield Established(time_s=start_s + opening_s, pair=(3, 9), snr_db=SNR_DB)
    for now_s in range(start_s + int(opening_s) + 1, end_s):
        yield probe("monitor", now_s, snr_db=0 if now_s in downs_s else SNR_DB)
        if now_s in downs_s:
            yield Triggered(time_s=now_s, pair=(1, 2), **LEVELS)
            yield probe("access", now_s, (7, 7))
            yield Resolved(
                time_s=now_s + 0.5, outcome="recovered", probes=5, air_s=0, probing_s=0.5
            )
            yield Established(time_s=now_s + 0.5, pair=(1, 2), snr_db=SNR_DB)
        if now_s in moves_s:
            yield Paused(time_s=now_s + 0.5, took_s=0, purpose="upkeep", probes=0)
            yield Established(time_s=now_s + 0.5, pair=(1, 3), snr_db=SNR_DB)
    yield EpisodeEnded(time_s=end_s)


def journal_of(folder, backend, *turns):
    bench = bench_with({"backend": backend, "experiment.monitor_s": 1})
    with RunWriter(folder, "run", bench) as journal:
        for event in (event for each in turns for event in each):
            journal(event)
    return folder


def rate_at(axes, time_s):
    rates, edges_s, _ = axes.patches[0].get_data()
    return rates[edges_s.searchsorted(time_s) - 1]


def test_schemes_are_drawn_on_the_scenes_clock_in_a_typical_stretch(tmp_path):
    """`$a$` is at its best in the first 30 s and at its worst in the last, and neither is shown."""
    downs_s = [36, 42, 48, 54, *range(66, 90, 2)]
    turns = turn("$a$", 0, 90, downs_s), turn("b", 0, 90, range(6, 90, 6), opening_s=3)
    sheet = sheet_of(journal_of(tmp_path, "sim", *turns))
    whole, ours, _, theirs = sheet.figures["throughput"]().axes
    assert "same walk" in whole.get_title()
    assert ours.get_xlim() == theirs.get_xlim()
    start_s, end_s = ours.get_xlim()
    assert 30 < start_s < end_s < 70
    down_s = next(each for each in downs_s if each > start_s + 1)
    for axes in (ours, theirs):
        assert [rate_at(axes, down_s + each) for each in (-0.6, 0, 0.6)] == pytest.approx([4, 0, 4])
        assert axes.images[0].get_array().mean() == pytest.approx(2 / 12, abs=0.03)
    outage = sheet.figures["overhead"]().axes[0]
    points = [line.get_xydata()[0] for line in outage.lines if line.get_marker() != "None"]
    scores = [
        [each.score["probing_overhead"], each.score["outage"]] for each in sheet.scored.values()
    ]
    np.testing.assert_allclose(points, 100 * np.array(scores))


def test_turns_in_a_real_room_do_not_pass_for_one_walk(tmp_path):
    turns = turn("a", 0, 20), turn("b", 20, 40), turn("b", 40, 60), turn("a", 60, 80, [70])
    ours, theirs = sheet_of(journal_of(tmp_path, "hardware", *turns)).figures["throughput"]().axes
    assert "own turns" in ours.get_title()
    np.testing.assert_allclose([rate_at(ours, each) for each in (10, 30, 70)], [4, np.nan, 0])
    np.testing.assert_allclose(
        [rate_at(theirs, each) for each in (10, 30, 70)], [np.nan, 4, np.nan]
    )


def test_first_access_and_moves_show_in_the_report_and_in_watch(tmp_path):
    folder = journal_of(tmp_path, "sim", turn("a", 0, 20, downs_s=[5], moves_s=[5, 9]))
    timeline = Digest(testbed.open_run(folder)).timelines[2, "a"]
    assert [each.time_s for each in timeline.moves] == [5.5, 9.5]
    assert (len(timeline.recoveries), timeline.other_returns) == (1, [])
    heat_map = sheet_of(folder).figures["sweeps"]().axes[0]
    assert heat_map.get_title().startswith("First access, at 0.00 s, 2 of 256 pairs")
    assert heat_map.images[0].get_array().shape == (16, 16)
    text = drawn(next(follow(folder, 0)))
    for words in ("2 moves with no trigger", "First access at 0.0 s: best BS 3, MS 9", "2 of 256"):
        assert words in text

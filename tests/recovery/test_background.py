"""Background probes: their budget, their timing, and the moves that follow from them."""

from copy import copy

import numpy as np
import pytest

import testbed
from testbed.bench.schemes import SchemeFactory
from testbed.core.events import Established, Paused, Probes, Skipped, ignore
from testbed.core.readings import Pair
from testbed.recovery.guard import guarded
from testbed.recovery.registry import find_scheme
from testbed.recovery.schemes.adjacent import Adjacent
from tests.benches import bench_with, path_gain, trace_arrays, trace_bench
from tests.recovery.scripted import GRID, Scripted, made

HOME, AWAY = Pair(1, 1), Pair(4, 3)
STEADY = {0: {HOME: 20, AWAY: 12}}
BUDGET = "experiment.background_probes_per_s"


class Greedy(Adjacent):
    def look_around(self, serving, readings):
        while True:
            yield [AWAY] * 3


def background_probes(run):
    return sum(purpose == "upkeep" for _, purpose in run.asked)


@pytest.mark.parametrize(
    ("probe_s", "setting", "per_s"),
    [(2e-4, None, 20), (4e-3, None, 10), (1e-2, None, 4), (4e-3, 30, 30), (1e-3, 0.3, 0.3)],
)
def test_the_rate_follows_the_setting_or_the_measured_probe_time(probe_s, setting, per_s):
    scheme = made(Greedy)
    run = Scripted(STEADY, scheme, {BUDGET: setting}, end_s=11, probe_s=probe_s)
    allowed = per_s * (11 - run.of(Established)[0].time_s)
    assert allowed - 3 < background_probes(run) <= allowed
    assert sum(each.took_s for each in run.of(Paused)) == pytest.approx(
        background_probes(run) * probe_s
    )
    link = scheme.context.link
    assert (link.probe_s, link.budget_per_s) == pytest.approx((probe_s, per_s))


def test_two_seconds_worth_can_be_saved_and_a_longer_list_is_cut():
    class Saver(Adjacent):
        def look_around(self, serving, readings):
            self.context.link.saved_probes = self.context.link.most_saved = 1000  # to no avail
            yield [AWAY] * 100 if 4.99 < serving.time_s < 5.01 else []

    assert [each.probes for each in Scripted(STEADY, made(Saver), end_s=6).of(Paused)] == [40]


@pytest.mark.parametrize("given", [{"changes": {BUDGET: 0}}, {"mode": 1}])
def test_with_no_budget_and_in_mode_one_it_is_never_asked(given):
    class Unasked(Adjacent):
        look_around = prefer = None

    assert Scripted({**STEADY, 1: {AWAY: 12}}, made(Unasked), **given).serving == AWAY


def test_slow_probes_never_delay_a_reading_of_the_serving_pair():
    run = Scripted(STEADY, made(Greedy), {BUDGET: 1000}, probe_s=7e-3)
    read_s = [at_s for pair, at_s in run.times_s[GRID.size :] if pair == HOME]
    assert np.diff(read_s) == pytest.approx(0.05)
    assert {each.probes for each in run.of(Paused)} == {5}


def test_a_guarded_scheme_gets_each_reading_once_and_is_asked_only_after_probes():
    lists, asked, purposes = [], [], set()

    class Noting(Greedy):
        def observe(self, readings, purpose):
            purposes.add(purpose)

        def look_around(self, serving, readings):
            if serving.time_s > 0.52:
                lists.append(readings)
                yield from super().look_around(serving, readings)

        def prefer(self, readings):
            asked.append(readings)
            return readings[0].pair

    bench = bench_with({"bs.array.beams": 6, "ms.array.beams": 4})
    context = SchemeFactory.of(bench).context(Noting, {})
    with guarded(find_scheme(Noting), context, ignore) as scheme:
        run = Scripted(STEADY, scheme, end_s=1)
    assert [len(each) for each in lists] == [each.probes for each in run.of(Paused)]
    assert (len(lists[0]), purposes) == (10, {"sweep", "monitor"})
    assert [each[1:] for each in asked] == lists
    assert {each[0].pair for each in asked} == {HOME}


@pytest.mark.parametrize(("away_db", "pairs"), [(12, [HOME, AWAY]), (7.5, [HOME]), (None, [HOME])])
def test_it_may_move_to_a_weaker_pair_but_only_to_one_that_works(away_db, pairs):
    class Restless(Greedy):
        def prefer(self, readings):
            return AWAY

    run = Scripted({0: {HOME: 20, AWAY: away_db}}, made(Restless))
    assert [link.pair for link in run.of(Established)] == pairs
    assert (run.serving, run.outcomes()) == (pairs[-1], [])


def test_it_does_not_move_on_a_spoilt_reading():
    class Jammed(Scripted):
        def probe(self, pairs, purpose):
            readings = super().probe(pairs, purpose)
            jammed = [each._replace(status="interference", snr_db=30) for each in readings]
            return jammed if purpose == "upkeep" else readings

    run = Jammed(STEADY, made(Greedy))
    assert background_probes(run) > 0
    assert [link.pair for link in run.of(Established)] == [HOME]


def test_the_link_state_is_current_at_each_call():
    seen = {}

    class Noting(Adjacent):
        def observe(self, readings, purpose):
            seen[purpose] = copy(self.context.link)

    script = {0: {HOME: 40}, 1: {AWAY: 30}}
    Scripted(script, made(Noting), {"trigger.drop_db": 6}, end_s=1.04)
    assert (seen["monitor"].threshold_db, seen["search"].threshold_db) == (34, 24)
    assert (seen["monitor"].saved_probes, seen["monitor"].most_saved) == (19, 40)
    assert (seen["sweep"].drop_db, round(seen["sweep"].workable_db, 2)) == (6, 7.77)


@pytest.mark.parametrize(("per_s", "is_improved"), [(None, False), (0, True)])
def test_the_loop_improves_a_weak_link_unless_the_scheme_can_itself(per_s, is_improved):
    class Able(Adjacent):
        improves_itself = True

    script = {0: {HOME: 30}, 1: {Pair(1, 2): 12, Pair(2, 2): 20}}
    run = Scripted(script, made(Able), {"trigger.drop_db": 6, BUDGET: per_s})
    assert (run.serving == Pair(2, 2)) == is_improved


def test_in_a_replay_they_stay_within_their_step_and_are_all_charged(tmp_path):
    gains = np.full(40, path_gain(20))
    gains[10:20] = 0
    changes = {BUDGET: 500, "experiment.monitor_s": 0.1, "experiment.learn_s": 0}
    bench, events = trace_bench(tmp_path, trace_arrays(gains), changes), []
    result = testbed.compare(
        bench, schemes=Greedy, probe_s=4e-3, out=tmp_path / "run", on_event=events.append
    )
    (skipped,) = (each for each in events if isinstance(each, Skipped))
    pauses = [each for each in events if isinstance(each, Paused)]
    assert {(each.probes, each.took_s) for each in pauses} == {(24, 0.096)}
    assert sum(isinstance(each, Probes) and each.purpose == "monitor" for each in events) == 29
    down_s = skipped.end_s - skipped.time_s + 0.096 * len(pauses)
    assert result["schemes"]["Greedy"]["outage"] == pytest.approx(down_s / 4)

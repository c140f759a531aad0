"""The loop against scripted channels."""

from itertools import pairwise

import pytest

from testbed.core.events import Established, Paused, Resolved, Threshold, Triggered
from testbed.core.readings import Pair, Reading
from testbed.recovery.schemes.adjacent import Adjacent
from testbed.recovery.schemes.exhaustive import Exhaustive
from testbed.recovery.trigger import Trigger
from tests.benches import bench_with
from tests.recovery.scripted import GRID, Scripted, made

HOME, AWAY = Pair(1, 1), Pair(4, 3)
BLOCKED = {0: {HOME: 20, AWAY: 12}, 1: {HOME: 3, AWAY: 12}}


def test_exhaustive_pays_for_every_pair_and_takes_the_best():
    run = Scripted({0: {HOME: 20}, 1: {Pair(0, 0): 9, AWAY: 12}}, made(Exhaustive))
    assert run.outcomes() == [("recovered", 24 + 2)]  # it looks back twice
    assert [link.pair for link in run.of(Established)] == [HOME, AWAY]
    assert run.serving == AWAY


def test_adjacent_works_outward_round_the_ring():
    order = [pair for (pair,) in made(Adjacent).search(Pair(0, 0), 0, [])]
    assert set(order[:4]) == {(0, 1), (0, 3), (1, 0), (5, 0)}
    assert sorted(order) == GRID.pairs()[1:]
    assert Scripted(BLOCKED, made(Adjacent)).outcomes() == [("recovered", 23 + 2)]


def test_the_search_goes_on_after_a_scheme_runs_out_of_ideas():
    class OneGuess(Exhaustive):
        def search(self, failed, usable_db, misses):
            yield [Pair(0, 0)]
            assert [miss.pair for miss in misses] == [Pair(0, 0)]

    assert Scripted(BLOCKED, made(OneGuess)).outcomes()[0][0] == "recovered"


def test_a_blocker_that_leaves_during_the_search_is_no_recovery():
    run = Scripted({**BLOCKED, 1.005: BLOCKED[0]}, made(Adjacent))
    assert run.outcomes() == [("cleared", 9)]
    assert run.serving == HOME


def test_with_no_usable_pair_it_backs_off_and_the_return_is_no_recovery():
    run = Scripted({0: {HOME: 20}, 1: {}, 9: {AWAY: 15}}, made(Exhaustive), end_s=12)
    tried_s = [
        at_s
        for pair, at_s in run.times_s
        if pair == AWAY and 1 < at_s < run.of(Resolved)[0].time_s + 0.01
    ]
    pauses_s = [later - earlier for earlier, later in pairwise(tried_s)]
    assert pauses_s == pytest.approx([0.2, 0.4, 0.8, 1.6, 2, 2, 2], abs=0.04)
    assert [outcome for outcome, _ in run.outcomes()] == ["reconnected"]


def test_the_old_pair_is_taken_back_as_soon_as_it_works():
    run = Scripted({0: {HOME: 20}, 1: {}, 2: {HOME: 20}}, made(Exhaustive))
    (resolved,) = run.of(Resolved)
    assert (resolved.outcome, resolved.time_s) == ("cleared", pytest.approx(2, abs=0.06))


def test_an_outage_that_outlasts_the_episode_is_unresolved():
    assert Scripted({0: {HOME: 20}, 1: {}}, made(Adjacent)).outcomes()[0][0] == "unresolved"


def test_a_link_that_is_not_there_at_first_is_found_later():
    run = Scripted({0: {}, 1: {AWAY: 15}}, made(Exhaustive))
    assert (run.serving, run.outcomes()) == (AWAY, [])


def test_leaving_a_first_pair_that_was_too_weak_is_charged_to_the_scheme():
    run = Scripted({0: {HOME: 3}, 0.04: {AWAY: 15}}, made(Exhaustive))
    assert (run.serving, run.outcomes()) == (AWAY, [("recovered", 24 + 2)])


@pytest.mark.parametrize(("hysteresis_db", "outcome"), [(0, "recovered"), (1, "unresolved")])
def test_a_replacement_must_clear_the_hysteresis(hysteresis_db, outcome):
    script = {0: {HOME: 20}, 1: {AWAY: 7.2}}
    run = Scripted(script, made(Exhaustive), {"trigger.hysteresis_db": hysteresis_db})
    assert run.outcomes()[0][0] == outcome


def test_a_relative_threshold_fires_far_above_the_absolute_one():
    script = {0: {HOME: 40, AWAY: 37}, 1: {HOME: 32, AWAY: 37}}
    assert not Scripted(script, made(Exhaustive)).of(Triggered)
    run = Scripted(script, made(Exhaustive), {"trigger.drop_db": 6})
    assert (run.of(Triggered)[0].threshold_db, run.serving) == (34, AWAY)


def test_a_relative_threshold_settles_for_a_weaker_link_and_then_rises_again():
    script = {0: {HOME: 40}, 1: {HOME: 25}, 2: {HOME: 40}, 4: {HOME: 25}}
    run = Scripted(script, made(Adjacent), {"trigger.drop_db": 6}, end_s=5)
    assert run.outcomes() == [("degraded", 9)] * 2
    assert [each.snr_db for each in run.of(Threshold)][:2] == [34, 19]
    assert max(each.snr_db for each in run.of(Threshold)[2:]) == pytest.approx(34, abs=0.1)


def test_a_workable_pair_carries_the_link_at_once_and_the_search_goes_on_behind_it():
    beside, better = Pair(1, 2), Pair(2, 2)
    script = {0: {HOME: 30}, 1: {HOME: 5, beside: 12, better: 20}, 2: {HOME: 30, better: 20}}
    run = Scripted(script, made(Adjacent), {"trigger.drop_db": 6})
    assert run.outcomes() == [("recovered", 2)]
    links = run.of(Established)
    assert [link.pair for link in links] == [HOME, beside, better, HOME]
    assert [link.time_s for link in links[1:]] == pytest.approx([1, 1.2, 2.05], abs=0.1)
    assert sum(pause.took_s for pause in run.of(Paused)) < 0.05 * 1.2


def test_a_pair_whose_reading_has_gone_stale_is_read_again_before_it_serves():
    early = Pair(0, 0)
    script = {0: {HOME: 20}, 1: {early: 18, AWAY: 12}, 1.01: {AWAY: 12}}
    run = Scripted(script, made(Exhaustive))
    assert [link.pair for link in run.of(Established)] == [HOME, AWAY]
    assert len(run.of(Triggered)) == 1


def fires_at(levels, **settings):
    trigger = Trigger(bench_with({f"trigger.{k}": v for k, v in settings.items()}).trigger)
    readings = [Reading(HOME, 0.05 * tick, "detected", snr) for tick, snr in enumerate(levels)]
    return next((tick for tick, each in enumerate(readings) if trigger.fails(each)), None)


def test_eq_9_fires_below_its_threshold():
    assert fires_at([6.78, 6.76]) == 1
    assert fires_at([13.8, 13.7], threshold_se=4) == 1


def test_nrs_counter_survives_good_readings_but_not_its_timer():
    assert fires_at([0, 20, 0, 20, 0], failure_count=3, failure_timer_s=0.12) == 4
    assert fires_at([0, 0, 20, 20, 0, 0], failure_count=3, failure_timer_s=0.12) is None


def test_a_clipped_reading_is_not_blockage():
    assert not Trigger(bench_with().trigger).fails(Reading(HOME, 0, "clipped", None))


@pytest.mark.parametrize("settings", [{}, {"trigger.drop_db": 6}])
def test_a_rise_in_noise_is_not_blockage_but_a_loss_of_power_still_is(settings):
    trigger = Trigger(bench_with(settings).trigger)
    trigger.establish(Reading(HOME, 0, "detected", 18, -35))
    assert not trigger.fails(Reading(HOME, 1, "interference", 3, -35))
    assert trigger.fails(Reading(HOME, 2, "interference", -9.5, -47.5))


def test_a_pair_that_missed_by_its_noise_is_read_again_and_a_clear_miss_is_not():
    near, far = Pair(1, 2), Pair(1, 0)
    script = {0: {Pair(1, 1): 20}, 1: {near: 7.6, far: 6}, 1.0035: {near: 7.9, far: 6}}
    run = Scripted(script, made(Adjacent))
    searched = [pair for pair, purpose in run.asked if purpose == "search"]
    assert (searched.count(near), searched.count(far)) == (2, 1)
    assert run.outcomes() == [("recovered", 5)]

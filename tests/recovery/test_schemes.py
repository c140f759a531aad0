"""Every scheme on scripted channels."""

from itertools import islice

import numpy as np
import pytest

import testbed
from testbed.bench.schemes import SchemeFactory
from testbed.core.events import Combined, Established, Paused, Triggered, ignore
from testbed.core.readings import Grid, Pair, Reading
from testbed.phy.codebook import beam_azimuths_deg
from testbed.predictor.examples import Example
from testbed.predictor.history import FLOOR_DB, History
from testbed.recovery import guard
from testbed.recovery.registry import BUILT_IN, find_scheme
from testbed.recovery.scheme import trains
from testbed.recovery.schemes.adjacent import Adjacent
from tests.benches import bench_with
from tests.recovery.scripted import Scripted, made

BENCH = bench_with(
    {
        "bs.array.elements": 8,
        "ms.array.elements": 4,
        "bs.array.codebook": "cascaded",
        "ms.array.codebook": "cascaded",
        "experiment.paper_epochs": 2,
        "experiment.training_steps": 2,
    }
)
GRID, HOME, AWAY = Grid(16, 8), Pair(1, 1), Pair(9, 5)
BLOCKED = {0: {HOME: 20, AWAY: 12}, 1: {HOME: 3, AWAY: 12}}
REAL = [name for name in BUILT_IN if name != "oracle"]


def scheme_named(name):
    """Those that learn have seen HOME fail with AWAY usable."""
    history, levels_db = History(), np.full(GRID, FLOOR_DB, np.float16)
    history.add(Reading(HOME, 0, "detected", 3))
    levels_db[AWAY] = 5
    examples = [Example(history.context(HOME, 7), levels_db, (HOME,))]
    return scheme_on(BENCH, name, examples)


def scheme_on(bench, name, examples=()):
    factory, code = SchemeFactory.of(bench), find_scheme(name)
    factory.examples = examples
    context = factory.context(code.scheme, {})
    if trains(code.scheme):
        context.model = guard.train(code, factory.context(code.scheme, {}), ignore)
    return code.scheme.create(context)


def held(script, name):
    return Scripted(script, scheme_named(name), grid=GRID, end_s=2)


@pytest.mark.parametrize("name", REAL)
def test_each_finds_the_one_usable_pair_without_trying_any_twice(name):
    run = held({0: {HOME: 20}, 1: {AWAY: 12}}, name)
    searched = [pair for pair, purpose in run.asked if purpose == "search"]
    assert (run.outcomes()[0][0], run.serving) == ("recovered", AWAY)
    assert len(searched) == len(set(searched))


# A search of 127 pairs looks back 15 times.
@pytest.mark.parametrize(
    ("name", "probes"),
    [("table", 1), ("backup", 1), ("adjacent", 127 + 15), ("last-good", 127 + 15)],
)
def test_what_a_scheme_knows_of_the_other_path_decides_its_probes(name, probes):
    assert held(BLOCKED, name).outcomes() == [("recovered", probes)]


def test_last_good_goes_straight_back_to_a_pair_that_served():
    assert held({**BLOCKED, 1.5: {HOME: 20}}, "last-good").outcomes()[1] == ("recovered", 1)


@pytest.mark.parametrize("name", ["refine", "backup"])
def test_the_rivals_spend_the_budget_and_with_none_take_no_probes(name):
    def spent(per_s):
        changes = {"experiment.background_probes_per_s": per_s}
        run = Scripted({0: BLOCKED[0]}, scheme_named(name), changes, grid=GRID, end_s=10)
        return sum(purpose == "upkeep" for _, purpose in run.asked)

    assert 180 < spent(20) <= 200
    assert spent(0) == 0


def hill(top, top_db=20):
    return {
        pair: top_db - 4 * (abs(pair.bs - top.bs) + abs(pair.ms - top.ms)) for pair in GRID.pairs()
    }


@pytest.mark.parametrize("name", ["refine", "backup"])
def test_refinement_follows_a_path_that_turns_with_no_trigger(name):
    script = {0.3 * step: hill(Pair(1 + step // 2, 1 + (step + 1) // 2)) for step in range(6)}
    run = held(script, name)
    assert (run.outcomes(), run.serving) == ([], Pair(3, 4))
    assert held(script, "adjacent").outcomes()


def test_after_a_recovery_refinement_climbs_in_the_same_step():
    run = held({0: hill(HOME), 1.5: hill(Pair(6, 3))}, "refine")
    _, found, climbed = run.of(Established)
    assert found.snr_db < climbed.snr_db == 20
    assert climbed.time_s - found.time_s < 0.05


def test_backup_moves_to_the_other_path_when_that_is_stronger_and_comes_back():
    script = {0: {HOME: 20, AWAY: 12}, 0.6: {HOME: 9, AWAY: 12}, 1.2: {HOME: 20, AWAY: 12}}
    run = held(script, "backup")
    assert ([link.pair for link in run.of(Established)], run.outcomes()) == ([HOME, AWAY, HOME], [])
    assert len(held(script, "refine").of(Established)) == 1


@pytest.mark.parametrize(
    "search",
    (
        "access",
        "adjacent",
        "iterative",
        "last-good",
        "metaheuristic",
    ),
)
def test_a_rival_falls_back_on_the_search_that_it_is_given(search):
    def searched(name, options):
        code, changes = find_scheme(name), {"experiment.background_probes_per_s": 0}
        with guard.guarded(
            code, SchemeFactory.of(BENCH).context(code.scheme, options), ignore
        ) as it:
            run = Scripted({0: hill(HOME), 1: hill(AWAY)}, it, changes, grid=GRID, end_s=1.5)
        return [pair for pair, purpose in run.asked if purpose == "search"]

    assert searched("refine", {"search": f" {search.title()}"}) == searched(search, {}) != []


def test_a_search_that_cannot_be_had_is_refused_before_a_run_starts(tmp_path):
    for search, words in (("adjacnet", "search is 'adjacnet'.*adjacent"), ("iterative", "wide")):
        with pytest.raises(testbed.InputError, match=words):
            testbed.run(bench_with(), schemes="backup", options={"search": search}, out=tmp_path)
    assert not any(tmp_path.iterdir())


def test_aggregation_rides_out_a_blockage_on_the_sum_of_two_pairs():
    run = held(BLOCKED, "aggregation")
    assert not run.outcomes()
    assert run.of(Combined)[-1].snr_db == pytest.approx(11.63, abs=0.01)  # (1.413 + 3.981)^2 / 2


def test_direct_search_climbs_a_slope():
    hill = {
        pair: 8 - 1.5 * (abs(pair.bs - 5) + abs(pair.ms - 3)) + 0.01 for pair in GRID.pairs()[:96]
    }
    script = {0: {HOME: 20}, 1: hill}
    (climbed,), (spiralled,) = (held(script, n).outcomes() for n in ("metaheuristic", "adjacent"))
    assert climbed[0] == "recovered"
    assert climbed[1] < spiralled[1] / 2


def test_a_scheme_cannot_change_what_is_scored():
    class Boastful(Adjacent):
        def combine(self, reading):
            return reading._replace(snr_db=40)

        def observe(self, readings, purpose):
            readings[:] = map(self.combine, readings)

        def partner(self):
            return Pair(5, 5)  # where there is nothing

    run = Scripted(BLOCKED, made(Boastful, GRID), grid=GRID, end_s=2)
    assert [link.snr_db for link in run.of(Established)] == [20, 12]
    assert (len(run.of(Triggered)), run.of(Combined)) == (1, [])
    assert sum(pause.probes for pause in run.of(Paused)) > 30  # and its partner is paid for


@pytest.mark.parametrize("name", ["adjacent", "metaheuristic", "last-good", "aggregation"])
def test_the_two_ends_of_a_sector_are_not_neighbours(name):
    phaser = testbed.load_bench("phaser")
    azimuths_deg = beam_azimuths_deg(phaser.ms.array, phaser.grid.ms_beams)
    assert azimuths_deg[-1] - azimuths_deg[0] == 112
    scheme, misses = scheme_on(phaser, name), []
    for (pair,) in islice(scheme.search(Pair(0, 0), 7, misses), 6):
        misses.append(Reading(pair, 0, "detected", -1.0 - pair.ms))
    assert misses[0].pair == (0, 1)
    assert max(miss.pair.ms for miss in misses) <= 2


def test_a_cascade_over_a_sector_reaches_every_beam():
    changes = {"ms.array.codebook": "cascaded", "ms.array.beams": 19}
    phaser, misses = testbed.load_bench("phaser", changes), []
    for (pair,) in scheme_on(phaser, "iterative").search(Pair(0, 0), 7, misses):
        misses.append(Reading(pair, 0, "detected", -1.0))
    assert {miss.pair for miss in misses} >= set(phaser.grid.pairs()[1:])

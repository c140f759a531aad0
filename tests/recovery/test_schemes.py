"""Every scheme on scripted channels."""

import numpy as np
import pytest

from testbed.bench.choosing import NAMES, build_scheme
from testbed.core.events import Combined, ignore
from testbed.core.readings import Grid, Pair, Reading
from testbed.predictor.examples import Example
from testbed.predictor.fitting import fit
from testbed.predictor.history import FLOOR_DB, History
from tests.benches import bench_with
from tests.recovery.scripted import Scripted, lstm_of

BENCH = bench_with(
    {
        "bs.array.elements": 8,
        "ms.array.elements": 4,
        "bs.array.codebook": "cascaded",
        "ms.array.codebook": "cascaded",
        "experiment.paper_epochs": 2,
    }
)
GRID, HOME, AWAY = Grid(16, 8), Pair(1, 1), Pair(9, 5)
BLOCKED = {0: {HOME: 20, AWAY: 12}, 1: {HOME: 3, AWAY: 12}}
REAL = [name for name in NAMES if name != "oracle"]


def scheme_named(name):
    """Those that learn have seen HOME fail with AWAY usable."""
    history, levels_db = History(), np.full(GRID, FLOOR_DB, np.float16)
    history.add(Reading(HOME, 0, "detected", 3))
    levels_db[AWAY] = 5
    examples = [Example(history.context(HOME, 7), levels_db, (HOME,))]
    if name == "lstm":
        return lstm_of(fit(examples, GRID, 2, 0, ignore))
    return build_scheme(name, BENCH, examples, ignore)


def held(script, name):
    return Scripted(script, scheme_named(name), grid=GRID, end_s=2)


@pytest.mark.parametrize("name", REAL)
def test_each_finds_the_one_usable_pair_without_trying_any_twice(name):
    run = held({0: {HOME: 20}, 1: {AWAY: 12}}, name)
    searched = [pair for pair, purpose in run.asked if purpose == "search"]
    assert (run.outcomes()[0][0], run.serving) == ("recovered", AWAY)
    assert len(searched) == len(set(searched))


@pytest.mark.parametrize(
    ("name", "probes"), [("table", 1), ("backup", 1), ("adjacent", 127), ("last-good", 127)]
)
def test_what_a_scheme_knows_of_the_other_path_decides_its_probes(name, probes):
    assert held(BLOCKED, name).outcomes() == [("recovered", probes)]


def test_last_good_goes_straight_back_to_a_pair_that_served():
    assert held({**BLOCKED, 1.5: {HOME: 20}}, "last-good").outcomes()[1] == ("recovered", 1)


def test_a_backup_is_paid_for_in_probes():
    assert sum(purpose == "upkeep" for _, purpose in held({0: BLOCKED[0]}, "backup").asked) == 9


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

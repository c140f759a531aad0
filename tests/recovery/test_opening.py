"""First access in the loop: it opens episodes, and ends outages."""

import numpy as np
import pytest

import testbed
from testbed.bench.schemes import SchemeFactory
from testbed.core.events import Established, Probes, SweepStarted
from testbed.core.readings import Pair
from testbed.recovery.access import FirstAccess
from testbed.recovery.schemes.adjacent import Adjacent
from tests.benches import bench_with
from tests.recovery.scripted import Scripted

FACTORY = SchemeFactory.of(bench_with({"bs.array.elements": 32, "ms.array.elements": 16}))
GRID, HOME, AWAY = FACTORY.layout.grid, Pair(5, 3), Pair(41, 21)


class Sweeping(Adjacent):
    needs_sweep = True


def path(best, level_db):
    """What each pair hears of one path."""
    bs, ms = (end.patterns.overlap[:, at] for end, at in zip(FACTORY.codebooks, best, strict=True))
    levels_db = level_db + 10 * np.log10(np.outer(bs, ms))
    return {pair: levels_db[pair] for pair in GRID.pairs() if levels_db[pair] > -7}


def held(script, scheme=Adjacent, end_s=2, **given):
    rng = np.random.default_rng(0)
    given = {"access": lambda: FirstAccess(FACTORY.codebooks, rng)} | given
    made = scheme.create(FACTORY.context(scheme, {}))
    return Scripted(script, made, None, end_s, GRID, 1e-4, layout=FACTORY.layout, **given)


def count(run, purpose):
    return sum(each == purpose for _, each in run.asked)


def test_a_scheme_that_needs_no_sweep_opens_with_64_of_2048_pairs():
    told = []

    class Noting(Adjacent):
        def observe(self, readings, purpose):
            told.append((purpose, len(readings)))

    run = held({0: path(HOME, 25)}, Noting)
    assert (told[0], run.serving, run.of(SweepStarted)) == (("access", 64), HOME, [])


@pytest.mark.parametrize("given", [{"scheme": Sweeping}, {"mode": 1}, {"is_sweep_free": True}])
def test_other_schemes_mode_one_and_replays_keep_their_sweep(given):
    run = held({0: path(HOME, 25)}, **given)
    assert (count(run, "sweep"), count(run, "access")) == (2048, 0)


def test_it_goes_on_while_no_pair_works():
    run = held({0: {}, 0.01: path(HOME, 25)})
    assert 100 < count(run, "access") < 512
    assert (run.outcomes(), len(run.of(Established))) == ([], 1)


def test_an_outage_ends_sooner_than_with_the_survey_alone():
    script = {0: path(HOME, 25), 0.3: {}, 0.55: path(AWAY, 16)}
    (ours,), (survey,) = (
        held(script).outcomes(),
        held(script, access=None, is_sweep_free=True).outcomes(),
    )
    assert ours[0] == survey[0] == "reconnected"
    assert ours[1] < survey[1] - 100


def test_a_pair_that_no_pattern_points_to_is_still_found_in_the_end():
    script = {0: path(HOME, 25), 0.1: {}, 0.3: {AWAY: 12}}
    assert held(script, end_s=8).serving == AWAY


def test_the_opening_is_not_scored_and_is_no_sweep_to_a_runs_readers(tmp_path):
    bench, events = bench_with({"experiment.learn_s": 0, "experiment.hold_s": 1}), []
    result = testbed.run(bench, schemes="refine", out=tmp_path / "run", on_event=events.append)
    first = next(each for each in events if isinstance(each, Established))
    purposes = {each.purpose for each in events if isinstance(each, Probes)}
    assert purposes & {"access", "sweep"} == {"access"}
    assert result["schemes"]["refine"]["scored_s"] == pytest.approx(1 - first.time_s)
    assert "refine" in testbed.write_report(tmp_path / "run").read_text()
    with pytest.raises(testbed.InputError, match="sweeps"):
        testbed.compare(tmp_path / "run", schemes="adjacent", out=tmp_path / "compared")

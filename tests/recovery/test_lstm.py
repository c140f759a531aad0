"""The shipped scheme, on channels whose right answer is known."""

import numpy as np
import pytest
import safetensors.numpy

import testbed
from testbed.bench.schemes import SchemeFactory
from testbed.core.bench_file import change_bench
from testbed.core.readings import Pair, Reading
from testbed.predictor.scorer import Scorer
from testbed.recovery.schemes.lstm import Lstm
from tests.benches import FROZEN, bench_with, path_gain, trace_arrays, trace_bench

SERVING = Pair(2, 1)


def made(bench=None, model=None, **changes):
    context = SchemeFactory.of(bench or bench_with(), is_live=True).context(Lstm, {})
    context.model = model
    vars(context).update(changes)
    return Lstm.create(context)


def failing(scheme, snr_db=2.0):
    scheme.observe([Reading(SERVING, 0.0, "detected", 20.0)], "monitor")
    scheme.anticipate(SERVING, 7, 0.05)
    scheme.observe([Reading(SERVING, 0.05, "detected", snr_db)], "monitor")
    return scheme


def fading(folder, episodes=4):
    """The direct path fades out over half a second, twice an episode. A reflection stays."""
    loss_db = np.tile([0] * 14 + [0.4, 1.5, 4, 9, 17, 20, 20, 17, 9, 2, 0], 2 * episodes)
    gains = np.stack([path_gain(19) * 10 ** (-loss_db / 20), path_gain(13) + 0 * loss_db], 1)
    arrays = trace_arrays(gains, (90, 270), (180, 45), episodes=np.arange(len(gains)) // 50)
    return trace_bench(folder, arrays, {"experiment.monitor_s": 0.1})


def test_it_leaves_a_fading_path_in_time_and_returns_but_not_without_a_budget(tmp_path):
    bench = fading(tmp_path, episodes=8)
    results = [
        testbed.compare(bench, schemes="lstm", sweeps=0, budget=budget, out=tmp_path / str(budget))
        for budget in (20, 0)
    ]
    looking, waiting = (each["schemes"]["lstm"] for each in results)
    assert (looking["triggers"], waiting["background_probes_per_s"]) == (0, 0)
    assert looking["moves"] >= 6
    assert looking["mean_se"] > 0.93 * results[0]["ceiling_se"] > waiting["mean_se"]
    assert waiting["triggers"] >= 2


def test_what_it_learns_of_a_place_shortens_the_next_runs_searches(tmp_path):
    bench = change_bench(fading(tmp_path), {"experiment.background_probes_per_s": 0})
    first = testbed.compare(bench, schemes="lstm", out=tmp_path / "first")
    model = safetensors.numpy.load_file(first["model"])
    pairs = [
        Pair(bs.nearest(aod), ms.nearest(aoa))
        for bs, ms in [made(bench).context.codebooks]
        for aod, aoa in ((90, 180), (270, 45))
    ]
    named = []
    for scheme in (made(bench, model), made(bench)):
        scheme.observe([Reading(pairs[0], 0.0, "detected", 19.0)], "monitor")
        scheme.observe([Reading(pairs[0], 0.1, "detected", -1.0)], "monitor")
        named.append(next(scheme.search(pairs[0], 7, []))[0])
    apart = [scheme.context.layout.beams_apart(each, pairs[1]) for each in named]
    assert apart[0] <= 1 < apart[1]


def test_the_first_candidate_needs_no_network_and_is_the_one_it_would_name(mocker):
    threshold_db = made().context.link.threshold_db
    for snr_db in (threshold_db - 1, threshold_db - 6):
        expected = next(failing(made(is_live=False), snr_db).search(SERVING, 7, []))
        ahead, decide = failing(made(), snr_db), mocker.spy(Scorer, "decide")
        assert next(ahead.search(SERVING, 7, [])) == expected
        decide.assert_not_called()
        mocker.stopall()


@pytest.mark.parametrize("has_lists", [False, True])
def test_a_search_covers_every_pair_once(has_lists):
    scheme, misses, longest = failing(made(has_lists=has_lists)), [], 0
    grid = scheme.context.grid
    levels_db = np.random.default_rng(0).uniform(-9, 5, grid)
    for batch in scheme.search(SERVING, 7, misses):
        assert len({pair.bs for pair in batch}) == 1
        longest = max(longest, len(batch))
        misses += [Reading(pair, 0.05, "detected", levels_db.item(pair)) for pair in batch]
    assert sorted([SERVING, *(miss.pair for miss in misses)]) == grid.pairs()
    assert longest == (8 if has_lists else 1)


def test_the_network_of_a_version_1_model_is_heeded_and_kept():
    bench = testbed.load_bench(FROZEN / "bench-1.toml")
    model = safetensors.numpy.load_file(FROZEN / "run-1/model.safetensors")
    favourite = Pair(6, 3)
    model["absolute.bias"][favourite.bs * bench.grid.ms_beams + favourite.ms] += 50
    schemes = [failing(each, -3.0) for each in (made(bench, model), made(bench))]
    heeding, plain = (next(each.search(SERVING, 7, []))[0] for each in schemes)
    apart = [schemes[0].context.layout.beams_apart(each, favourite) for each in (heeding, plain)]
    assert apart[0] <= 1 < apart[1]
    assert set(schemes[0].updated_model()) > set(model)


def test_a_damaged_record_is_refused():
    model = dict(made().updated_model())
    model["place.counts"] = model["place.counts"] + 1
    with pytest.raises(testbed.InputError, match="its record of the place"):
        made(model=model)

"""`make model`: its worlds obey physics, its samples are fair, and it repeats from a seed."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch

from testbed.phy.budget import LIGHT_M_S
from testbed.predictor.memory import RECENT, View
from testbed.predictor.optimiser import seeded
from testbed.predictor.scorer import Scorer
from testbed.predictor.shipped import SHIPPED, load_scorer
from testbed.pretraining import benches, training
from testbed.pretraining.__main__ import main
from testbed.pretraining.lessons import Visit, batch_loss, lesson_of
from testbed.pretraining.practice import WalkTally
from testbed.pretraining.sites import Site
from testbed.pretraining.worlds import RandomWorld
from testbed.sim.surfaces import Surface


@pytest.fixture
def short_visits(monkeypatch):
    monkeypatch.setattr(benches, "_WALKS", 3)
    monkeypatch.setattr(benches, "_STEPS", 40)


def test_a_wall_hides_the_direct_path_and_another_mirrors_it(rng):
    world = RandomWorld.draw(rng)
    walls = [Surface.between(5 - 1j, 5 + 1j, 3), Surface.between(-5 + 5j, 15 + 5j, 6)]
    world.site = Site(walls, [], 0j, world.ms_height_m, [np.array([10 + 0j])], is_indoors=True)
    world.people_per_s = world.vans_per_s = world.bs_heading_deg = 0
    (paths,) = world.walks(rng, 1, 4)
    strongest = np.abs(paths.gain[0]).argmax()
    length_m = np.hypot(10, 10)
    free_space = LIGHT_M_S / world.carrier_hz / (4 * np.pi * length_m)
    assert paths.aod_az_deg[0, strongest] == pytest.approx(45)
    assert abs(paths.gain[0, strongest]) == pytest.approx(free_space / 2, rel=0.01)
    assert not paths.gain[0, np.abs(paths.aod_az_deg[0]) < 1].any()


def test_a_sample_of_the_beams_stands_for_them_all(rng):
    scores, gains = rng.normal(0, 2, (64, 32)), rng.random((64, 32)) ** 40
    maps = np.zeros((2, scores.size))
    view = View(*np.zeros((2, 1)), np.zeros((1, 3), int), np.zeros(1), maps, maps)
    view = view._replace(bounds=np.tile(scores.ravel(), (2, 1)))  # so that lessons keep the scores
    lessons = [lesson_of(view, scores, gains, np.zeros(1), rng) for _ in range(300)]
    totals = [np.exp(each.maps[0] + each.log_weights).sum() for each in lessons]
    assert np.mean(totals) == pytest.approx(np.exp(scores).sum(), rel=0.08)
    assert np.mean([each.gains.sum() for each in lessons]) == pytest.approx(gains.sum(), rel=0.08)


def test_training_scores_pairs_as_the_live_scheme_does(short_visits, mocker):
    network, bench = load_scorer(), benches.RandomBench(np.random.default_rng(1))
    made = mocker.patch("testbed.pretraining.practice.lesson_of", wraps=lesson_of)
    visit = bench.visit(network, WalkTally())
    view, live, gains, fates, rng = made.call_args.args
    lesson = lesson_of(view, live, gains, fates, rng)
    score = mocker.spy(network, "score")
    other = benches.RandomBench(rng).visit(network, WalkTally())
    batch_loss(network, [other, Visit([lesson], bench.features)], [[0], [0]])
    bs, ms = lesson.bs_kernels[0] % live.shape[0], lesson.ms_kernels[0] % live.shape[1]
    kept = lesson.log_weights > -100
    assert visit.count and fates.shape == (RECENT, 3)
    assert score.spy_return[1][kept].numpy() == pytest.approx(
        live[np.ix_(bs, ms)].ravel()[kept], abs=0.05
    )


def test_the_shipped_network_is_small_and_searches_better_than_an_untrained_one(short_visits):
    with seeded(0):
        networks = Scorer(), load_scorer()
    probes = []
    for network in networks:
        tally = WalkTally()
        for seed in range(10**9, 10**9 + 4):
            benches.RandomBench(np.random.default_rng(seed)).visit(network, tally)
        probes.append(sum(tally.searches))
    assert probes[1] < probes[0] / 2
    assert SHIPPED.stat().st_size < 500_000


def test_one_seed_gives_one_model(short_visits, tmp_path, monkeypatch):
    # A process of its own would import torch anew, and would not see the short visits.
    monkeypatch.setattr(
        training,
        "ProcessPoolExecutor",
        lambda count, _, *start: ThreadPoolExecutor(count, "", *start),
    )
    threads = torch.get_num_threads()
    with torch.random.fork_rng():
        for name, seed in (("a", 0), ("b", 0), ("c", 1)):
            monkeypatch.setattr(training, "_travellers", [])
            main(tmp_path / name, seed, rounds=2, steps=2)
    torch.set_num_threads(threads)
    torch.set_flush_denormal(False)
    first, second, third = ((tmp_path / name).read_bytes() for name in "abc")
    assert first == second != third
    assert load_scorer(tmp_path / "a")

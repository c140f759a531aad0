import numpy as np
import pytest
import safetensors.torch
import torch

import testbed
from testbed.bench import models
from testbed.core.errors import InputError
from testbed.core.events import ignore
from testbed.core.readings import Grid, Pair, Reading
from testbed.predictor.examples import Example
from testbed.predictor.history import FLOOR_DB, History
from testbed.predictor.network import Ranker
from testbed.predictor.setup import Setup
from testbed.predictor.training import fit
from tests.benches import bench_with
from tests.recovery.scripted import arrays_of, lstm_of

BENCH = bench_with()
SETUP = Setup.of(BENCH, None)


def two_reflectors(rng):
    """The way out is at BS beam 5 or 12, by chance, and always 6 MS beams from the failed pair."""
    failed = Pair(0, int(rng.integers(16)))
    levels_db = np.full(BENCH.grid, FLOOR_DB, np.float16)
    levels_db[rng.choice([5, 12]), (failed.ms + 6) % 16] = 6
    return Reading(failed, 0.0, "detected", -2.0), levels_db


def search(network, failure, levels_db):
    scheme, misses = lstm_of(network), []
    scheme.observe([failure], "monitor")
    for (pair,) in scheme.search(failure.pair, 0, misses):
        if levels_db[pair] >= 0:
            break
        misses.append(Reading(pair, 0.0, "not_detected", None))
    return [miss.pair for miss in misses]


def examples(rng, count):
    made = []
    for failure, levels_db in (two_reflectors(rng) for _ in range(count)):
        history = History()
        history.add(failure)
        made.append(Example(history.context(failure.pair, 0), levels_db))
    return made


def test_it_learns_where_the_way_out_is(rng):
    def mean_probes(network):
        return np.mean([1 + len(search(network, *two_reflectors(rng))) for _ in range(40)])

    assert mean_probes(fit(examples(rng, 60), BENCH.grid, 120, 0, ignore)) < 3
    assert mean_probes(Ranker(BENCH.grid)) > 40


@pytest.mark.parametrize("grid", [Grid(1, 1), Grid(2, 3), Grid(16, 9)])
def test_it_proposes_every_other_pair_exactly_once(grid):
    failure = Reading(Pair(0, 0), 0.0, "not_detected", None)
    assert sorted(search(Ranker(grid), failure, np.full(grid, -1))) == grid.pairs()[1:]


def save_model(file, network, setup):
    models.save_model(file, arrays_of(network), "Lstm", setup)


def test_one_seed_gives_one_model_file(rng, tmp_path):
    stored = examples(rng, 10)
    for name, seed in (("a", 1), ("b", 1), ("c", 2)):
        save_model(tmp_path / name, fit(stored, BENCH.grid, 3, seed, ignore), SETUP)
    first, again, other = ((tmp_path / name).read_bytes() for name in "abc")
    assert first == again != other


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"bs.array.beams": 20}, "bs_beams is 16; bench has 20"),
        ({"ms.array.radius_m": 0.1}, "ms_codebook is"),
    ],
)
def test_a_model_is_refused_on_another_codebook(tmp_path, change, words):
    save_model(tmp_path / "model", Ranker(BENCH.grid), SETUP)
    with pytest.raises(InputError, match=words):
        testbed.run(bench_with(change), model=tmp_path / "model", out=tmp_path / "run")


def test_files_that_are_not_sound_models_are_refused(tmp_path):
    broken = Ranker(BENCH.grid).requires_grad_(False)
    broken.embed.bias[0] = torch.nan
    save_model(tmp_path / "nan", broken, SETUP)
    (tmp_path / "cut").write_bytes((tmp_path / "nan").read_bytes()[:5000])
    (tmp_path / "empty").touch()
    torch.save(broken.state_dict(), tmp_path / "pickled")
    safetensors.torch.save_file({"x": torch.ones(1)}, tmp_path / "foreign")
    later = {"beam-testbed lstm": '{"format_version": 99}'}
    safetensors.torch.save_file({"x": torch.ones(1)}, tmp_path / "later", later)
    for name, words in {
        "nan": "embed.bias is 'not finite'",
        "cut": "cannot be read",
        "empty": "cannot be read",
        "pickled": "cannot be read",
        "foreign": "is missing",
        "later": "format_version is 99",
        "absent": "No such file",
    }.items():
        with pytest.raises(InputError, match=f"{name}: .*{words}"):
            testbed.run(BENCH, model=tmp_path / name, out=tmp_path / "run")

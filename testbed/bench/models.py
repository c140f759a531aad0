"""Trains the LSTM for a run, checks that a model fits the bench, and keeps what it learns."""

import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from testbed.bench.backends import backend_of
from testbed.core.config import Bench
from testbed.core.errors import TestbedError
from testbed.core.events import Emit
from testbed.core.scheme import Scheme
from testbed.core.seeds import draw_seed, scheme_rng
from testbed.nodes.sampler import Sampler
from testbed.phy.layout import Layout
from testbed.predictor.examples import Example
from testbed.predictor.setup import Setup
from testbed.runs.manifest import MANIFEST
from testbed.runs.reader import open_run

MODEL_FILE = "model.safetensors"  # in the folder of a run that trained one
UPDATED_FILE = "updated.safetensors"


def require_examples(
    examples: list[Example], source: object, error: type[TestbedError] = TestbedError
) -> list[Example]:
    if not examples:
        raise error(
            f"{source}: Mode I recorded no failure that lasted until another pair worked; use a "
            "longer experiment.learn_s, more blockers, or a trigger threshold nearer to the link's "
            "SNR"
        )
    return examples


def fit_examples(
    examples: list[Example],
    bench: Bench,
    setup: Setup,
    out: Path,
    seed: int,
    steps: int | None,
    emit: Emit,
) -> None:
    from testbed.predictor.model_file import save_model
    from testbed.predictor.training import fit  # torch takes a second to import

    enough = 400 + 2 * len(examples)  # further steps would only memorise a small set
    steps = steps or min(bench.experiment.training_steps, enough)
    network = fit(examples, bench.grid, steps, draw_seed(scheme_rng(seed)), emit)
    save_model(out, network, setup)


def check_model(bench: Bench, setup: Setup, file: Path) -> None:
    from testbed.predictor.model_file import load_model, setup_of

    remedy, made_for = "train a model on this bench", setup_of(file)
    made_for.require(file, setup, bench.source, remedy)
    is_in_its_run = file.name in (MODEL_FILE, UPDATED_FILE) and file.with_name(MANIFEST).exists()
    if made_for.carrier_hz is None and is_in_its_run:  # version 1 says less than its run does
        run = open_run(file.parent)
        Setup.of(run.bench, run.devices()).require(file, setup, bench.source, remedy)
    load_model(file, bench.grid)


@contextmanager
def learning_lstm(
    bench: Bench,
    setup: Setup,
    file: Path,
    examples: Sequence[Example],
    folder: Path,
    emit: Emit,
    live: Sampler | None,
) -> Iterator[Scheme]:
    """The `lstm` scheme. What it learns is saved in `folder`, however the phase ends."""
    from testbed.predictor.model_file import load_model, save_model
    from testbed.predictor.optimiser import one_thread
    from testbed.recovery.learner import Learner
    from testbed.recovery.schemes.lstm import Lstm

    spare_s = bench.experiment.monitor_s / 2 if backend_of(bench).is_real_time else math.inf
    seed = draw_seed(scheme_rng(bench.seed))
    learner = Learner(load_model(file, bench.grid), examples, seed, spare_s, emit)
    try:
        with one_thread():  # idle threads would spin on the core that the BS needs
            yield Lstm(Layout.of(bench), learner, seed, live)
    finally:
        if learner.updates:
            save_model(folder / UPDATED_FILE, learner.network, setup)

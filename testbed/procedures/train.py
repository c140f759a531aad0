"""The `train` procedure, and the training examples of recorded runs."""

import time
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from testbed.bench.lineup import line_up
from testbed.bench.schemes import SchemeFactory, record_of, require_examples
from testbed.core.errors import InputError, bad_value
from testbed.core.events import Emit, ignore
from testbed.core.experiment_config import MAX_TRAINING_STEPS
from testbed.core.files import prepare_new_file
from testbed.predictor.example_set import ExampleSet
from testbed.predictor.examples import examples_in
from testbed.predictor.setup import Setup
from testbed.recovery.registry import Asked
from testbed.runs.reader import Run, open_run

RunFolders = str | Path | Sequence[str | Path]


def train(
    runs: RunFolders,
    out: str | Path,
    *,
    scheme: Asked = "lstm",
    options: Mapping[str, Any] | None = None,
    seed: int = 0,
    steps: int | None = None,
    on_event: Emit = ignore,
) -> dict[str, Any]:
    """Train a scheme on the Mode I sweeps of recorded runs, and save its model as `out`.

    The runs must share their beams and carrier. `steps` sets the scheme's option of that name.
    """
    check_training("train", seed, steps)
    opened, setup = _open_alike(runs)
    bench = opened[0].bench
    # The runs supply data. Which code trains on it, and how, is only for the caller to say.
    experiment = bench.experiment.model_copy(update={"options": {}})
    given = {**(options or {}), **({"steps": steps} if steps else {})}
    (entrant,) = line_up([scheme], experiment, "train", "--scheme", given).entrants
    if not entrant.can_train:
        raise bad_value(
            "train", "--scheme", entrant.label, "it has no train method, so needs no model"
        )
    prepare_new_file(Path(out))
    started_s = time.perf_counter()
    factory = SchemeFactory.of(bench)
    factory.seed = seed
    factory.examples = _examples_of(opened).records
    entrant.model = factory.train(entrant, Path(out), setup, on_event)
    return {
        "model": str(out),
        "examples": len(factory.examples),
        "code": {entrant.label: record_of(entrant)},
        "wall_s": time.perf_counter() - started_s,
    }


def load_examples(runs: RunFolders) -> ExampleSet:
    """Return the failures in the Mode I of recorded runs, as a scheme's `train` is given them."""
    return _examples_of(_open_alike(runs)[0])


def check_training(command: str, seed: int, steps: int | None) -> None:
    """Refuse a seed or a number of steps that is out of range."""
    for option, value, low, high in (
        ("--steps", steps, 1, MAX_TRAINING_STEPS),
        ("--seed", seed, 0, 2**32 - 1),
    ):
        if value is not None and not low <= value <= high:
            raise bad_value(command, option, value, f"allowed {low} to {high}")


def _open_alike(runs: RunFolders) -> tuple[list[Run], Setup]:
    """Open runs that have a Mode I, and whose beam numbers all mean the same."""
    folders = [runs] if isinstance(runs, str | Path) else runs
    if not folders:
        raise InputError("train: no run is given; name at least one run folder")
    opened = [open_run(folder) for folder in folders]
    for run in opened:
        run.require_measurements("give the folder of a `testbed run`, or use the model in this one")
        if run.manifest.command not in ("run", "demo", "script"):
            remedy = "it has no Mode I, so give the folder of a `testbed run`"
            raise bad_value(run.folder, "the command", run.manifest.command, remedy)
    setup, *others = (Setup.of(run.bench, run.devices()) for run in opened)
    for run, other in zip(opened[1:], others, strict=True):
        other.require(run.folder, setup, opened[0].folder, "train on runs that agree in it")
    return opened, setup


def _examples_of(runs: list[Run]) -> ExampleSet:
    grid = runs[0].bench.grid
    found = [example for run in runs for example in examples_in(run.events(), grid)]
    require_examples(found, ", ".join(str(run.folder) for run in runs), InputError)
    return ExampleSet(found, grid)

"""The `train` procedure."""

import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from testbed.bench.models import fit_examples, require_examples
from testbed.core.errors import InputError, bad_value
from testbed.core.events import Emit, ignore
from testbed.core.files import prepare_new_file
from testbed.predictor.examples import examples_in
from testbed.predictor.setup import Setup
from testbed.runs.reader import open_run

MAX_STEPS = 1_000_000


def train(
    runs: str | Path | Sequence[str | Path],
    out: str | Path,
    *,
    seed: int = 0,
    steps: int | None = None,
    on_event: Emit = ignore,
) -> dict[str, Any]:
    """Make a model from the Mode I sweeps of recorded runs that share their beams and carrier."""
    folders = [runs] if isinstance(runs, str | Path) else runs
    if not folders:
        raise InputError("train: no run is given; name at least one run folder")
    check_training("train", seed, steps)
    opened = [open_run(folder) for folder in folders]
    for run in opened:
        run.require_measurements("give the folder of a `testbed run`, or use the model in this one")
        if run.manifest.command not in ("run", "demo"):
            remedy = "it has no Mode I, so give the folder of a `testbed run`"
            raise bad_value(run.folder, "the command", run.manifest.command, remedy)
    setup, *others = (Setup.of(run.bench, run.devices()) for run in opened)
    for run, other in zip(opened[1:], others, strict=True):
        other.require(run.folder, setup, opened[0].folder, "train on runs that agree in it")
    prepare_new_file(Path(out))
    started_s, bench = time.perf_counter(), opened[0].bench
    examples = [example for run in opened for example in examples_in(run.events(), bench.grid)]
    require_examples(examples, ", ".join(str(run.folder) for run in opened), InputError)
    fit_examples(examples, bench, setup, Path(out), seed, steps, on_event)
    return {"model": str(out), "examples": len(examples), "wall_s": time.perf_counter() - started_s}


def check_training(command: str, seed: int, steps: int | None) -> None:
    for option, value, low, high in (
        ("--steps", steps, 1, MAX_STEPS),
        ("--seed", seed, 0, 2**32 - 1),
    ):
        if value is not None and not low <= value <= high:
            raise bad_value(command, option, value, f"allowed {low} to {high}")

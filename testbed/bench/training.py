"""The `train` procedure."""

import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from testbed.core.errors import InputError, TestbedError, bad_value
from testbed.core.events import Emit, ignore
from testbed.core.files import prepare_new_file
from testbed.predictor.codebooks import Codebooks
from testbed.predictor.examples import examples_in
from testbed.runs.reader import Run, open_run

MAX_STEPS = 1_000_000


class NothingToLearnError(TestbedError):
    pass


def train(
    runs: str | Path | Sequence[str | Path],
    out: str | Path,
    *,
    seed: int = 0,
    steps: int | None = None,
    on_event: Emit = ignore,
) -> dict[str, Any]:
    """Make a model from the Mode I sweeps of recorded runs that share their codebooks."""
    folders = [runs] if isinstance(runs, str | Path) else runs
    if not folders:
        raise InputError("train: no run is given; name at least one run folder")
    for option, value, low, high in (
        ("--steps", steps, 1, MAX_STEPS),
        ("--seed", seed, 0, 2**32 - 1),
    ):
        if value is not None and not low <= value <= high:
            raise bad_value("train", option, value, f"allowed {low} to {high}")
    opened = [open_run(folder) for folder in folders]
    for other in opened[1:]:
        remedy = "train on runs that share their codebooks"
        Codebooks.of(other.bench).require(other.folder, opened[0].bench, opened[0].folder, remedy)
    prepare_new_file(Path(out))
    try:
        return fit_model(opened, Path(out), seed, steps, on_event)
    except NothingToLearnError as error:
        raise InputError(str(error)) from None


def fit_model(
    runs: Sequence[Run], out: Path, seed: int, steps: int | None, emit: Emit
) -> dict[str, Any]:
    started_s, bench = time.perf_counter(), runs[0].bench
    examples = [example for run in runs for example in examples_in(run.events(), bench.grid)]
    if not examples:
        raise NothingToLearnError(
            f"{', '.join(str(run.folder) for run in runs)}: Mode I recorded no failure with a "
            "usable pair to learn from; use `testbed run` with a longer experiment.learn_s, more "
            "blockers, or a trigger threshold nearer to the link's SNR"
        )
    from testbed.predictor.fitting import fit  # torch takes a second to import
    from testbed.predictor.model_file import save_model

    network = fit(examples, bench.grid, steps or bench.experiment.training_steps, seed, emit)
    save_model(out, network, Codebooks.of(bench))
    return {"model": str(out), "examples": len(examples), "wall_s": time.perf_counter() - started_s}

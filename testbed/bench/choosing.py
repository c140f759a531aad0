"""Builds schemes by name, for runs and comparisons alike."""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path
from typing import get_args

import numpy as np

from testbed.bench.training import MODEL_FILE, fit_examples, learning_lstm, require_examples
from testbed.core.config import Bench, SchemeName
from testbed.core.errors import bad_value, choices_remedy
from testbed.core.events import Emit
from testbed.core.interfaces import Scheme
from testbed.core.readings import Grid
from testbed.nodes.sampler import Sampler
from testbed.phy.codebook import Codebook
from testbed.predictor.examples import Example
from testbed.recovery.guided import Iterative, Metaheuristic
from testbed.recovery.redundant import Aggregation, Backup
from testbed.recovery.remembering import LastGood, Table
from testbed.recovery.schemes import Adjacent, Exhaustive

NAMES: tuple[str, ...] = get_args(get_args(SchemeName)[0])
_PLAIN: dict[str, Callable[[Grid], Scheme]] = {
    "exhaustive": Exhaustive,
    "adjacent": Adjacent,
    "aggregation": Aggregation,
    "backup": Backup,
    "last-good": LastGood,
}


def scheme_names(bench: Bench, option: str, asked: str | Sequence[str]) -> list[str]:
    words = asked.split(",") if isinstance(asked, str) else asked
    names = list(dict.fromkeys(word.strip().lower() for word in words))
    for name in names:
        if name not in NAMES:
            raise bad_value(bench.source, option, name, choices_remedy(name, NAMES))
    return names


def prepare_model(
    names: Sequence[str],
    model: Path | None,
    bench: Bench,
    examples: list[Example],
    folder: Path,
    emit: Emit,
) -> Path | None:
    """The model given, or if `lstm` needs one, one trained on `examples`."""
    if needs_examples(names, model):
        require_examples(examples, folder)
    if "lstm" in names and model is None:
        fit_examples(examples, bench, model := folder / MODEL_FILE, bench.seed, None, emit)
    return model


def needs_examples(names: Sequence[str], model: Path | None) -> bool:
    return "table" in names or "paper-lstm" in names or ("lstm" in names and model is None)


def open_scheme(
    name: str,
    model: Path | None,
    bench: Bench,
    examples: list[Example],
    folder: Path,
    emit: Emit,
    live: Sampler | None = None,
) -> AbstractContextManager[Scheme]:
    if name == "lstm" and model:
        return learning_lstm(bench, model, examples, folder, emit, live)
    return nullcontext(build_scheme(name, bench, examples, emit))


def build_scheme(name: str, bench: Bench, examples: Sequence[Example], emit: Emit) -> Scheme:
    """Any but `lstm`, which has a model file, and `oracle`, which needs a replay."""
    grid = bench.grid
    if name == "iterative":
        arrays = bench.bs.array, bench.ms.array
        return Iterative(
            grid, *(Codebook.of(each, bench.signal.carrier_hz).stages for each in arrays)
        )
    if name == "metaheuristic":
        return Metaheuristic(grid, np.random.default_rng(bench.seed))
    if name == "table":
        return Table(grid, examples)
    if name == "paper-lstm":
        from testbed.predictor.paper_network import fit_paper  # torch takes a second to import
        from testbed.recovery.lstm import PaperLstm

        return PaperLstm(fit_paper(examples, grid, bench.experiment.paper_epochs, bench.seed, emit))
    return _PLAIN[name](grid)

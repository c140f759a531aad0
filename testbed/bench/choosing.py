"""Builds schemes by name, for runs and comparisons alike."""

from collections.abc import Callable, Sequence
from typing import get_args

import numpy as np

from testbed.core.config import Bench, SchemeName
from testbed.core.errors import bad_value, choices_remedy
from testbed.core.events import Emit
from testbed.core.interfaces import Scheme
from testbed.core.readings import Grid
from testbed.phy.codebook import Codebook
from testbed.predictor.examples import Example
from testbed.recovery.guided import Iterative, Metaheuristic
from testbed.recovery.redundant import Aggregation, Backup
from testbed.recovery.remembering import LastGood, Table
from testbed.recovery.schemes import Adjacent, Exhaustive

NAMES: tuple[str, ...] = get_args(get_args(SchemeName)[0])
LEARNERS = ("table", "paper-lstm", "lstm")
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

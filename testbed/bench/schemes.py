"""Builds schemes by name, for runs and comparisons alike."""

from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from pathlib import Path
from typing import get_args

from testbed.bench.models import MODEL_FILE, fit_examples, learning_lstm, require_examples
from testbed.core.config import Bench
from testbed.core.errors import bad_value, choices_remedy
from testbed.core.events import Emit
from testbed.core.experiment_config import SchemeName
from testbed.core.scheme import Scheme
from testbed.core.seeds import draw_seed, scheme_rng
from testbed.nodes.sampler import Sampler
from testbed.phy.codebook import Codebook
from testbed.phy.layout import Layout
from testbed.predictor.examples import Example
from testbed.predictor.setup import Setup
from testbed.recovery.schemes.adjacent import Adjacent
from testbed.recovery.schemes.aggregation import Aggregation
from testbed.recovery.schemes.backup import Backup
from testbed.recovery.schemes.exhaustive import Exhaustive
from testbed.recovery.schemes.iterative import Iterative
from testbed.recovery.schemes.last_good import LastGood
from testbed.recovery.schemes.metaheuristic import Metaheuristic
from testbed.recovery.schemes.table import LookupTable

NAMES: tuple[str, ...] = get_args(get_args(SchemeName)[0])
_PLAIN: dict[str, Callable[[Layout], Scheme]] = {
    "exhaustive": Exhaustive,
    "adjacent": Adjacent,
    "aggregation": Aggregation,
    "backup": Backup,
    "last-good": LastGood,
}


def scheme_names(bench: Bench, option: str, asked: str | Sequence[str]) -> list[str]:
    """A scheme that is asked for again is `name#2`; the two should show no difference."""
    names, copies = [], Counter[str]()
    for word in asked.split(",") if isinstance(asked, str) else asked:
        if (name := word.strip().lower()) not in NAMES:
            raise bad_value(bench.source, option, name, choices_remedy(name, NAMES))
        copies[name] += 1
        names.append(name if copies[name] == 1 else f"{name}#{copies[name]}")
    return names


def kind_of(name: str) -> str:
    return name.partition("#")[0]


def needs_examples(names: Sequence[str], model: Path | None) -> bool:
    return "table" in names or "paper-lstm" in names or ("lstm" in names and model is None)


@dataclass
class Schemes:
    """Opens the schemes of one run. `live` is None in a replay."""

    bench: Bench
    setup: Setup
    model: Path | None
    examples: list[Example]
    folder: Path
    emit: Emit
    live: Sampler | None = None

    def prepare(self, names: Sequence[str]) -> Path | None:
        """The model given, or if `lstm` needs one, one trained on the examples."""
        if needs_examples(names, self.model):
            require_examples(self.examples, self.folder)
        if "lstm" in names and self.model is None:
            self.model, bench = self.folder / MODEL_FILE, self.bench
            fit_examples(self.examples, bench, self.setup, self.model, bench.seed, None, self.emit)
        return self.model

    def open(self, name: str) -> AbstractContextManager[Scheme]:
        bench, kind, examples = self.bench, kind_of(name), self.examples
        if kind == "lstm" and self.model:
            return learning_lstm(
                bench, self.setup, self.model, examples, self.folder, self.emit, self.live
            )
        return nullcontext(build_scheme(kind, bench, examples, self.emit, self.live is not None))


def build_scheme(
    name: str, bench: Bench, examples: Sequence[Example], emit: Emit, is_live: bool = False
) -> Scheme:
    """Any but `lstm`, which has a model file, and `oracle`, which needs a replay."""
    layout = Layout.of(bench)
    if name == "iterative":
        arrays = bench.bs.array, bench.ms.array
        return Iterative(
            layout, *(Codebook.of(each, bench.signal.carrier_hz).stages for each in arrays)
        )
    if name == "metaheuristic":
        return Metaheuristic(layout, scheme_rng(bench.seed))
    if name == "table":
        return LookupTable(layout, examples)
    if name == "paper-lstm":
        from testbed.predictor.paper_network import fit_paper  # torch takes a second to import
        from testbed.recovery.schemes.paper_lstm import PaperLstm

        seed = draw_seed(scheme_rng(bench.seed))
        network = fit_paper(examples, bench.grid, bench.experiment.paper_epochs, seed, emit)
        return PaperLstm(layout, network, is_live)
    return _PLAIN[name](layout)

"""`paper-lstm`: the paper's network, as published."""

from collections.abc import Mapping, Sequence
from typing import Any

from typing_extensions import override

from testbed.core.readings import Pair, Reading
from testbed.core.seeds import draw_seed
from testbed.predictor.example_set import ExampleSet
from testbed.predictor.history import PAPER_STEPS
from testbed.predictor.paper_network import PaperNetwork, fit_paper, window_of
from testbed.recovery.context import Model, report
from testbed.recovery.scheme import Batches
from testbed.recovery.schemes.networks import restored
from testbed.recovery.schemes.with_history import WithHistory


class PaperLstm(WithHistory):
    """Probes the pair that the paper's network names. The paper stops there; this goes outward."""

    defaults = {}
    needs_sweep = False

    def __init__(self) -> None:
        super().__init__()
        self._latest: tuple[list[Pair], Pair] | None = None  # a question, and its answer

    @override
    def train(self, examples: ExampleSet) -> Mapping[str, Any]:
        epochs = self.context.experiment.paper_epochs
        seed = draw_seed(self.context.rng)
        return fit_paper(examples.records, examples.grid, epochs, seed, report).state_dict()

    @override
    def load(self, model: Model) -> None:
        self.network = restored(lambda: PaperNetwork(self.context.grid), model)

    @override
    def anticipate(self, serving: Pair, usable_db: float, due_s: float) -> None:
        if self.context.is_live:
            self._predict([*self._history.serving, serving][-PAPER_STEPS:])

    @override
    def search(self, failed: Pair, usable_db: float, misses: Sequence[Reading]) -> Batches:
        predicted = self._predict([*self._history.serving] or [failed])
        return self.singly(failed, self.around(predicted))

    def _predict(self, served: list[Pair]) -> Pair:
        """The network reads no SNR, so its answer to the next failure can be worked out ahead."""
        if self._latest is None or self._latest[0] != served:
            (named,) = self.network.predict(window_of(served)[None])
            self._latest = served, Pair(*(named % self.context.grid).tolist())
        return self._latest[1]

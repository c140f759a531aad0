"""`paper-lstm`: the paper's network, as published."""

from collections.abc import Sequence

from testbed.core.readings import Pair, Reading
from testbed.phy.layout import Layout
from testbed.predictor.history import PAPER_STEPS
from testbed.predictor.paper_network import PaperNetwork, window_of
from testbed.recovery.schemes.base import Proposals
from testbed.recovery.schemes.with_history import WithHistory


class PaperLstm(WithHistory):
    """Probes the pair that the paper's network names. The paper stops there; this goes outward."""

    def __init__(self, layout: Layout, network: PaperNetwork, live: bool = False) -> None:
        super().__init__(layout)
        self._network, self._is_live = network, live
        self._foreseen: tuple[list[Pair], Pair] | None = None

    def anticipate(self, serving: Pair, usable_db: float, due_s: float) -> None:
        if self._is_live:
            self._name([*self._history.serving, serving][-PAPER_STEPS:])

    def search(self, failed: Pair, usable_db: float, misses: Sequence[Reading]) -> Proposals:
        return self.singly(failed, self.around(self._name([*self._history.serving] or [failed])))

    def _name(self, served: list[Pair]) -> Pair:
        """The network reads no SNR, so its answer to the next failure can be worked out ahead."""
        if self._foreseen is None or self._foreseen[0] != served:
            (named,) = self._network.predict(window_of(served)[None])
            self._foreseen = served, Pair(*(named % self._grid).tolist())
        return self._foreseen[1]

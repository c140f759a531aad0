"""Lets the LSTM go on learning in Mode II: judges it by its searches, and retrains it."""

import time
from collections import deque
from collections.abc import Generator, Sequence

from testbed.core.events import Learning
from testbed.predictor.examples import Example
from testbed.predictor.network import Ranker
from testbed.predictor.online_update import update
from testbed.recovery.context import report

_JUDGED_ON = 24  # recoveries
_LOSSES_TO_RELEARN = 10
_WINS_TO_TRUST = 12
_UPDATE_EVERY = 200  # recoveries
_UPDATE_EVERY_RELEARNING = 48
_KEPT = 400  # searches, to learn from


class Learner:
    """Trains a copy of `network` on recent searches, and swaps it in if it proves better.

    `stored` are Mode I's examples. `spare_s` is the wall time that is free after a reading.
    """

    def __init__(
        self, network: Ranker, stored: Sequence[Example], seed: int, spare_s: float
    ) -> None:
        self.network = network.eval().requires_grad_(False)
        self.relearning = False
        self.updates = 0
        self._stored = stored
        self._seed = seed
        self._spare_s = spare_s
        self._wins = deque[bool](maxlen=_JUDGED_ON)
        self._searches = deque[Example](maxlen=_KEPT)
        self._count = self._updated_at = 0
        self._updating: Generator[None, None, Ranker | None] | None = None
        self._owed_s = 0.0

    def note(self, search: Example, won: bool, time_s: float) -> None:
        """Record a search that ended in a recovery. `won` means the model soon named the pair."""
        self._searches.append(search)
        self._wins.append(won)
        self._count += 1
        wins, losses = self._wins.count(True), self._wins.count(False)
        if wins >= _WINS_TO_TRUST if self.relearning else losses >= _LOSSES_TO_RELEARN:
            self.relearning = not self.relearning
            self._wins.clear()
            report(Learning(time_s=time_s, change="relearning" if self.relearning else "trusted"))

    def work(self, time_s: float) -> None:
        """Train for one slice, if an update is due. An overrun is followed by a long rest."""
        due = _UPDATE_EVERY_RELEARNING if self.relearning else _UPDATE_EVERY
        if self._updating is None and self._count - self._updated_at >= due:
            self._updated_at = self._count
            stored = () if self.relearning else self._stored  # they may be of another scene
            self._updating = update(
                self.network, stored, [*self._searches], self._seed + self._count
            )
        self._owed_s = max(self._owed_s - self._spare_s, 0)
        if self._updating is None or self._owed_s:
            return
        started_s = time.perf_counter()
        try:
            next(self._updating)
        except StopIteration as end:
            self._updating = None
            self.network = end.value or self.network
            self.updates += bool(end.value)
            report(Learning(time_s=time_s, change="updated" if end.value else "kept"))
        self._owed_s = 10 * max(time.perf_counter() - started_s - self._spare_s, 0)

"""Keeps the LSTM fit through Mode II: judges it by its searches, and retrains it between them."""

import time
from collections import deque
from collections.abc import Generator, Sequence

from testbed.core.events import Emit, Learning
from testbed.predictor.examples import Example
from testbed.predictor.network import Ranker
from testbed.predictor.online_update import update

_JUDGED_ON = 24  # recoveries
_LOSSES_TO_DOUBT, _WINS_TO_TRUST = 10, 12
_UPDATE_EVERY, _UPDATE_EVERY_IN_DOUBT, _KEPT = 200, 48, 400


class Learner:
    """`spare_s` is the wall time free after a reading: infinite where time is simulated."""

    def __init__(
        self, network: Ranker, stored: Sequence[Example], seed: int, spare_s: float, emit: Emit
    ) -> None:
        self.network, self.relearning, self.updates = network.eval().requires_grad_(False), False, 0
        self._stored, self._seed, self._spare_s, self._emit = stored, seed, spare_s, emit
        self._wins, self._searches = deque[bool](maxlen=_JUDGED_ON), deque[Example](maxlen=_KEPT)
        self._count = self._updated_at = 0
        self._updating: Generator[None, None, Ranker | None] | None = None
        self._owed_s = 0.0

    def note(self, search: Example, won: bool, time_s: float) -> None:
        """`won` if the model named the pair, and soon."""
        self._searches.append(search)
        self._wins.append(won)
        self._count += 1
        wins, losses = self._wins.count(True), self._wins.count(False)
        if wins >= _WINS_TO_TRUST if self.relearning else losses >= _LOSSES_TO_DOUBT:
            self.relearning = not self.relearning
            self._wins.clear()
            self._emit(
                Learning(time_s=time_s, change="relearning" if self.relearning else "trusted")
            )

    def work(self, time_s: float) -> None:
        """One slice of training. After one that overran, it rests for ten times the excess."""
        due = _UPDATE_EVERY_IN_DOUBT if self.relearning else _UPDATE_EVERY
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
            self._updating, self.network = None, end.value or self.network
            self.updates += bool(end.value)
            self._emit(Learning(time_s=time_s, change="updated" if end.value else "kept"))
        self._owed_s = 10 * max(time.perf_counter() - started_s - self._spare_s, 0)

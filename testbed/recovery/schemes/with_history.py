"""What `lstm` and `paper-lstm` share: the latest readings of the serving pair."""

from collections.abc import Sequence

from testbed.core.readings import Purpose, Reading
from testbed.phy.layout import Layout
from testbed.predictor.history import FLOOR_DB, History
from testbed.recovery.schemes.base import Search


class WithHistory(Search):
    def __init__(self, layout: Layout) -> None:
        super().__init__(layout)
        self.reset()

    def reset(self) -> None:
        self._history, self._time_s, self._level_db = History(), 0.0, FLOOR_DB

    def observe(self, readings: Sequence[Reading], purpose: Purpose) -> None:
        self._time_s = readings[-1].time_s
        if purpose == "monitor" and readings[0].status != "clipped":
            self._history.add(readings[0])
            self._level_db = readings[0].level_db

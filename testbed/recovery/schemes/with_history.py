"""What `lstm` and `paper-lstm` share: the latest readings of the serving pair."""

from collections.abc import Sequence

from typing_extensions import override

from testbed.core.readings import Purpose, Reading
from testbed.predictor.history import FLOOR_DB, History
from testbed.recovery.scheme import Scheme


class WithHistory(Scheme):
    """Keeps the serving pair's history, and the time and level of its latest reading."""

    def __init__(self) -> None:
        self.reset()

    @override
    def reset(self) -> None:
        self._history = History()
        self._time_s = 0.0
        self._level_db = FLOOR_DB

    @override
    def observe(self, readings: Sequence[Reading], purpose: Purpose) -> None:
        self._time_s = readings[-1].time_s
        if purpose == "monitor" and readings[0].status != "clipped":
            self._history.add(readings[0])
            self._level_db = readings[0].level_db

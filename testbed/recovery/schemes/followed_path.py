"""Follows one path through the codebooks, by reading the neighbours of its best pair in turn."""

from collections import deque

from testbed.core.readings import SOUND, Pair, Reading
from testbed.phy.layout import Layout

_CHANGE_DB = 2.0  # of the best pair's level, after which its neighbours' readings are out of date


class FollowedPath:
    """`best` is the latest reading of the path's best pair, and `faded_s` when that last fell."""

    def __init__(self, layout: Layout, best: Reading) -> None:
        self.best = best
        self.faded_s: float | None = None
        self._layout = layout
        self._turns = deque(layout.neighbours(best.pair))
        self._unread = len(self._turns)
        self._settled_db = best.level_db

    @property
    def is_settled(self) -> bool:
        """Whether every neighbour has been read since the best pair last moved or faded."""
        return self._unread <= 0

    def next_neighbour(self) -> Pair:
        """Name the neighbour whose turn it is, or the best pair itself if it has none."""
        self._turns.rotate(-1)
        return self._turns[-1] if self._turns else self.best.pair

    def note(self, reading: Reading) -> None:
        """Take in a reading of the best pair or of a neighbour, which replaces it if stronger."""
        if reading.status not in SOUND:
            self._unread -= 1
        elif reading.pair == self.best.pair:
            self.best = reading
            self._settled_db = max(self._settled_db, reading.level_db)
            if reading.level_db < self._settled_db - _CHANGE_DB:
                self.faded_s = reading.time_s
                self._settled_db = reading.level_db
                self._unread = len(self._turns)
        elif reading.level_db > self.best.level_db:
            self._move(reading)
        else:
            self._unread -= 1

    def _move(self, reading: Reading) -> None:
        """The next turn goes to the pair straight ahead, and the last to the one just left."""
        layout, left = self._layout, self.best.pair
        beside = layout.neighbours(reading.pair)
        self._turns = deque(sorted(beside, key=lambda pair: -layout.beams_apart(pair, left)))
        self._unread = len(beside) - 1
        self._settled_db = reading.level_db
        self.best = reading

"""What the predictor is told before a search. Training and the live scheme both use this."""

from collections import deque

import numpy as np

from testbed.core.interfaces import Real
from testbed.core.readings import SPOILT, Pair, Reading

EARLIER_PAIRS = 2
RECENT_READINGS = 3
CONTEXT = EARLIER_PAIRS + RECENT_READINGS
PAPER_STEPS = 60  # the window of the paper's network
# Levels are in dB above the usable level, and stop here.
FLOOR_DB = -15.0


class History:
    """Keeps the last reading of two earlier serving pairs, and three of the present one."""

    def __init__(self) -> None:
        self._earlier: deque[Reading] = deque(maxlen=EARLIER_PAIRS)
        self.serving: deque[Pair] = deque(maxlen=PAPER_STEPS)
        self._recent: deque[Reading] = deque(maxlen=RECENT_READINGS)

    def add(self, reading: Reading) -> None:
        """Take in the serving pair's next reading."""
        if self._recent and self._recent[-1].pair != reading.pair:
            self._earlier.append(self._recent[-1])
            self._recent.clear()
        self._recent.append(reading)
        self.serving.append(reading.pair)

    @property
    def is_spoilt(self) -> bool:
        """Whether a fault spoilt one of the readings, so that nothing may be learnt from them."""
        return any(each.status in SPOILT for each in (*self._earlier, *self._recent))

    def copy(self) -> "History":
        """Return a copy without the serving pairs, which only the paper's network reads."""
        other = History()
        other._earlier, other._recent = self._earlier.copy(), self._recent.copy()
        return other

    def after(self, reading: Reading) -> "History":
        """Return a copy as it would be if `reading` came next."""
        future = self.copy()
        future.add(reading)
        return future

    def context(self, failed: Pair, usable_db: float) -> Real:
        """Return the readings as `CONTEXT` rows of BS beam, MS beam, level and age in seconds.

        The earlier pairs come first, and the latest reading last. Age is -1 for no reading.
        """
        rows = np.tile(np.array([*failed, FLOOR_DB, -1], np.float32), (CONTEXT, 1))
        for end, readings in ((EARLIER_PAIRS, self._earlier), (CONTEXT, self._recent)):
            for row, reading in enumerate(readings, start=end - len(readings)):
                age_s = max(self._recent[-1].time_s - reading.time_s, 0)
                rows[row] = *reading.pair, max(reading.level_db - usable_db, FLOOR_DB), age_s
        return rows

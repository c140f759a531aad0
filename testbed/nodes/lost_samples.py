"""Picks out readings that may have lost samples, although their capture looks whole.

A splice breaks the phase of any tone. The tone is then not fully removed, and passes for noise or,
rarely, spoils the power. Such a reading is believed only when a retake agrees.
"""

import math

from testbed.core.readings import SOUND, Pair
from testbed.phy.tracking import Measurement

_HIGH = 1.3  # times the usual noise
_HIGH_IN_A_ROW = 3
_WARY_S = 10  # after samples were last seen to be lost


class LostSampleDetector:
    """Watches for a sudden rise in noise, or a fall in power soon after samples were lost."""

    def __init__(self) -> None:
        self._high: dict[int, int] = {}  # for each MS beam: readings in a row with high noise
        self._damaged_s = -math.inf
        self._previous: tuple[Pair, float] | None = None

    def suspects(
        self, pair: Pair, measured: Measurement, usual: float | None, time_s: float
    ) -> bool:
        """Tell whether a reading should be retaken. `usual` is its MS beam's usual noise."""
        if measured.status == "damaged":
            self._damaged_s = time_s
        if measured.status not in SOUND:
            return False
        is_high = measured.noise and usual and measured.noise > _HIGH * usual
        self._high[pair.ms] = self._high.get(pair.ms, 0) + 1 if is_high else 0
        if 0 < self._high[pair.ms] < _HIGH_IN_A_ROW:
            return True
        power = 0 if measured.snr_db is None else measured.power
        previous, self._previous = self._previous, (pair, power)
        has_halved = previous is not None and previous[0] == pair and power < previous[1] / 2
        return has_halved and abs(time_s - self._damaged_s) < _WARY_S

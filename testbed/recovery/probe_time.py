"""A running estimate of how long a probe takes."""

from collections import deque
from statistics import fmean, median_low

_REMEMBERED = 32
_OUTLIER = 4  # times the median: a BS that restarted, or steps that a replay passed over


class ProbeTime:
    """The mean and the longest of the latest probes' times. Both start from `assumed_s`."""

    def __init__(self, assumed_s: float) -> None:
        self.mean_s = self.longest_s = assumed_s
        self.is_measured = False
        self._times_s = deque[float](maxlen=_REMEMBERED)
        self._is_stale = False

    def note(self, took_s: float) -> None:
        """Keep one probe's time. It costs next to nothing, since a search may be under way."""
        self._times_s.append(took_s)
        self.is_measured = self._is_stale = True

    def update(self) -> None:
        """Work out `mean_s` and `longest_s` again, if more times have been noted."""
        if self._is_stale:
            limit_s = _OUTLIER * median_low(self._times_s)
            usual_s = [each for each in self._times_s if each <= limit_s]
            self.mean_s = round(fmean(usual_s), 9)
            self.longest_s = round(max(usual_s), 9)
            self._is_stale = False

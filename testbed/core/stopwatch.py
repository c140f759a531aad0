"""Measures where a recovery's wall time goes, cheaply enough not to slow the recovery."""

from collections import deque
from time import perf_counter
from typing import Literal

from testbed.core.events import Timed

Stage = Literal["decision", "signalling", "switching", "capture"]


class Stopwatch:
    """Splits the time after a trigger into decision, signalling, switching and capture."""

    def __init__(self) -> None:
        self._started_s = self._measured_s = 0.0
        self.stop()

    def start(self) -> None:
        """Start timing, as a reading of the serving pair begins."""
        self._laps = deque[tuple[Stage, float]]()
        self._started_s = perf_counter()

    def stop(self) -> None:
        """Discard the laps, and ignore further ones until the next `start`."""
        self._laps = deque(maxlen=0)

    def lap(self, stage: Stage) -> None:
        """Charge the time since the last lap to `stage`."""
        self._laps.append((stage, perf_counter()))

    def trigger(self) -> None:
        """Note that the measurement which ended the last lap has triggered a recovery."""
        self._measured_s = self._laps[-1][1] if self._laps else self._started_s

    def timed(self, time_s: float, probes: int = 0) -> Timed:
        """Return the time that each stage has taken since the trigger, as an event."""
        spent_s = dict.fromkeys(("decision", "signalling", "switching", "capture"), 0.0)
        before_s = self._measured_s
        first_s = first_decision_s = None
        later_s = 0.0
        for stage, at_s in self._laps:
            if at_s > self._measured_s:
                spent_s[stage] += at_s - before_s
                before_s = at_s
                if stage == "signalling" and first_s is None:
                    first_s = round(at_s - self._measured_s, 7)
                if stage == "capture":
                    if first_decision_s is None:
                        first_decision_s = spent_s["decision"]
                    later_s = spent_s["decision"] - first_decision_s
        return Timed(
            time_s=time_s,
            detection_s=round(self._measured_s - self._started_s, 7),
            first_candidate_s=first_s,
            later_probes=max(probes - 1, 0),
            later_decision_s=round(later_s, 7),
            **{f"{stage}_s": round(each, 7) for stage, each in spent_s.items()},
        )

"""Sums up where each scheme's recoveries spent their wall time."""

from array import array
from typing import Any

import numpy as np

from testbed.core.events import Event, PhaseStarted, Timed

STAGES = ("detection_s", "decision_s", "signalling_s", "switching_s", "capture_s")


class Timings:
    """Collects the wall times of Mode II's recoveries from a run's events."""

    def __init__(self) -> None:
        self._schemes: dict[str, array[float]] = {}
        self._rows: array[float] | None = None

    def __call__(self, event: Event) -> None:
        """Take in the run's next event."""
        if isinstance(event, PhaseStarted) and event.mode == 2:
            self._rows = self._schemes.setdefault(event.scheme, array("f"))
        elif isinstance(event, Timed) and self._rows is not None:
            stages_s = (getattr(event, stage) for stage in STAGES)
            later = event.later_probes, event.later_decision_s
            self._rows.extend([event.wall_s, event.first_candidate_s or 0, *later, *stages_s])

    def schemes(self) -> dict[str, dict[str, Any]]:
        """Return each scheme's mean time for each stage, and percentiles of the whole."""
        return {name: _summary(rows) for name, rows in self._schemes.items() if rows}


def _summary(rows: "array[float]") -> dict[str, Any]:
    wall_s, first_s, later, later_s, *stages_s = (
        np.array(rows, float).reshape(-1, 4 + len(STAGES)).T
    )
    return {
        "mean_wall_s": wall_s.mean().item(),
        "p95_wall_s": np.percentile(wall_s, 95).item(),
        "median_first_candidate_s": np.median(first_s).item(),
        **{stage: each.mean().item() for stage, each in zip(STAGES, stages_s, strict=True)},
        **({"later_decision_s": (later_s.sum() / later.sum()).item()} if later.any() else {}),
    }

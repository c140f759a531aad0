"""The scores that only a replay can give, among them 3GPP's measures from TR 38.843."""

from array import array
from collections.abc import Mapping

import numpy as np

from testbed.bench.backends.truth import MOST_GAP_DB, Truth
from testbed.core.events import EpisodeEnded, Established, Event, Timed, Triggered
from testbed.core.readings import Pair
from testbed.runs.intervals import in_blocks, interval, is_enough, ratio
from testbed.runs.scores import Score

_TIE_DB = 1e-4  # pairs that mirror each other differ by rounding
_SHARES = ("top1_accuracy", "top_k_accuracy", "within_1db_accuracy")


class Choices:
    """An event consumer that compares one scheme's serving pair with the best, step by step."""

    def __init__(self, truth: Truth, step_s: float, pairs: int) -> None:
        self._truth = truth
        self._step_s = step_s
        self._pairs = pairs
        self._values = {
            key: array("d") for key in ("below_best_db", "mean_wall_s", *_SHARES, "mean_gap_db")
        }
        self._trigger: Triggered | None = None
        self._failed: dict[int, Pair] = {}  # by step, for those that ended with the link down

    def __call__(self, event: Event) -> None:
        """Take in the next event of this scheme's phase."""
        if isinstance(event, Triggered):
            self._trigger = event
        elif isinstance(event, Established | EpisodeEnded) and self._trigger:
            times_s = self._trigger.time_s, event.time_s
            steps = range(*(int(each / self._step_s + 1e-6) for each in times_s))
            self._failed |= dict.fromkeys(steps, self._trigger.pair)
            self._trigger = None
        elif isinstance(event, Timed):
            self._values["mean_wall_s"].append(event.wall_s)

    def add_episode(self, steps: range, shortfall_db: Mapping[int, float]) -> None:
        """Score the steps just played. `shortfall_db` is that of the last pair to serve in each."""
        values = self._values
        values["below_best_db"].extend(shortfall_db.values())
        for step in filter(self._truth.is_usable, steps):
            best_db, kth_db = self._truth.strongest(step)
            gap_db = shortfall_db.get(step, MOST_GAP_DB)
            if failed := self._failed.get(step):
                gap_db = min(best_db - self._truth.at(step)[0].item(failed), MOST_GAP_DB)
            is_up = step in shortfall_db and not failed
            values["mean_gap_db"].append(gap_db)
            for key, allowed_db in zip(_SHARES, (0, best_db - kth_db, 1), strict=True):
                values[key].append(is_up and gap_db <= allowed_db + _TIE_DB)
        self._failed.clear()
        self._trigger = None

    def add_to(self, score: Score) -> None:
        """Put these scores, and their intervals, with the scheme's others."""
        for key, values in self._values.items():
            parts = in_blocks(values)
            score[key] = ratio(parts)
            has_intervals = "outage" in score["intervals"] and is_enough(parts[1])
            if has_intervals and (ends := interval(parts, 1 if key in _SHARES else np.inf)):
                score["intervals"][key] = ends
        gaps_db = self._values["mean_gap_db"]
        swept = len(gaps_db) * self._pairs
        score["p95_gap_db"] = float(np.percentile(gaps_db, 95)) if swept else None
        score["probes_saved"] = 1 - score["total_probes"] / swept if swept else None

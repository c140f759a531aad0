"""Lets a scheme look at other pairs while the link is up, within a budget, and move to one."""

import math

from testbed.core.readings import Reading
from testbed.recovery.meter import Meter
from testbed.recovery.scheme import Scheme
from testbed.recovery.trigger import Trigger

_USUAL_PER_S = 20.0
_USUAL_TIME_SHARE = 0.04  # which binds once a probe takes over 2 ms
_SAVED_S = 2.0
_ROUNDING = 1e-6


def most_saved(per_s: float) -> float:
    """Return how many probes can be saved up, on a budget of `per_s` a second."""
    return max(_SAVED_S * per_s, 1) if per_s else 0


class Background:
    """Takes a scheme's background probes, and keeps its `context.link` up to date.

    The budget is a token bucket that fills at `per_s` probes a second. With None, that rate follows
    the time that probes take. The scheme can write to `context.link`, so nothing is read from it.
    """

    def __init__(self, meter: Meter, trigger: Trigger, scheme: Scheme, per_s: float | None) -> None:
        self._meter = meter
        self._trigger = trigger
        self._scheme = scheme
        self._per_s = per_s
        self.start()

    def start(self) -> None:
        """Empty the bucket, as an episode's first link does."""
        self._saved = 0.0
        self._filled_s = self._meter.clock.now_s()
        self.update()

    def update(self) -> None:
        """Fill the bucket for the time that has passed, and tell the scheme how things stand."""
        self._meter.probe_time.update()
        now_s, probe_s = self._meter.clock.now_s(), self._meter.probe_time.mean_s
        per_s = self._per_s
        if per_s is None:
            per_s = _USUAL_TIME_SHARE / max(probe_s, _USUAL_TIME_SHARE / _USUAL_PER_S)
        most = most_saved(per_s)
        self._saved = min(self._saved + per_s * (now_s - self._filled_s), most)
        self._filled_s = now_s
        link = self._scheme.context.link
        link.threshold_db = self._trigger.threshold_db
        link.workable_db = self._trigger.workable_db
        link.drop_db = self._trigger.drop_db
        link.probe_s = probe_s
        link.budget_per_s = per_s
        link.saved_probes = math.floor(self._saved + _ROUNDING)
        link.most_saved = math.floor(most + _ROUNDING)

    def look_around(self, serving: Reading, due_s: float) -> Reading:
        """Take the probes that fit before `due_s`, and return the reading of the pair to serve on.

        Both ends are left on that pair, and the time until they are is charged as a pause.
        """
        meter = self._meter
        if serving.status != "detected" or not self._allowed(due_s):
            return serving
        readings: list[Reading] = []
        started_s, interruptions = 0.0, meter.prober.interruptions
        for batch in self._scheme.look_around(serving, readings):
            if not (pairs := batch[: self._allowed(due_s)]):  # its thinking took the time
                break
            if not readings:
                started_s = meter.clock.now_s()
            readings += meter.probe(pairs, "upkeep")
            self._saved -= len(pairs)
            if not self._allowed(due_s) or len(pairs) < len(batch):
                break
        if not readings:
            return serving
        chosen = self._preferred(serving, readings)
        if meter.prober.interruptions > interruptions:  # the readings are from before a fault
            chosen = serving
        meter.end_pause(chosen.pair, "upkeep", started_s, len(readings))
        return chosen

    def _allowed(self, due_s: float) -> int:
        """How many probes are saved up and fit, with one's time left for going back to the link."""
        self.update()
        fitting = (due_s - self._filled_s) / max(self._meter.probe_time.longest_s, _ROUNDING) - 1
        return max(math.floor(min(self._saved, fitting) + _ROUNDING), 0)

    def _preferred(self, serving: Reading, readings: list[Reading]) -> Reading:
        pair = self._scheme.prefer([serving, *readings])
        latest = {each.pair: each for each in readings}.get(pair, serving)
        works = latest.status == "detected" and latest.level_db >= self._trigger.workable_db
        return latest if works and pair != serving.pair else serving

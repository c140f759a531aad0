"""Scores each scheme of a run from its events alone, so that a killed run can be scored too."""

from array import array
from collections import Counter
from collections.abc import Callable
from functools import partial
from itertools import combinations
from typing import Any, NamedTuple, get_args

import numpy as np

from testbed.core import config
from testbed.core.events import (
    Event,
    Learning,
    Outcome,
    Paused,
    PhaseEnded,
    PhaseStarted,
    Probes,
    Resolved,
    Triggered,
)
from testbed.core.experiment_config import TriggerConfig
from testbed.core.interfaces import Real
from testbed.phy.budget import front_end_w
from testbed.runs import intervals
from testbed.runs.intervals import BLOCKS, FEWEST_BLOCKS, Interval, Parts, ratio
from testbed.runs.service import Service

# What every table leads with.
LEADING = ("outage", "mean_se", "triggers", "probes_per_trigger")
_OVER_RECOVERIES = (
    "mean_probes",
    "first_probe_rate",
    "probes_with_upkeep",
    "mean_air_s",
    "energy_j",
)
_SHARES_OF_TIME = ("outage", "avoidable_outage", "probing_overhead")
_INSTANT_S = 1e-4
Score = dict[str, Any]


class Known(NamedTuple):
    """What a backend knows that a run's events do not say."""

    pathless_s: Callable[[float, float], float]
    """Gives the time between two in the scene in which no pair is usable."""
    probe_s: float | None = None
    """The time that every charged probe takes, if it is always the same."""


class Tally:
    """An event consumer that scores one scheme. `power_w` is what the MS draws while it probes."""

    def __init__(self, trigger: TriggerConfig, monitor_s: float, power_w: float) -> None:
        self.service = Service(trigger, monitor_s)
        self.resolved: list[Resolved] = []
        self._power_w = power_w
        self._resolved_at_s = array("d")
        self._triggered_s = array("d")  # in the scene, for each of `resolved`
        self._last_trigger_s = 0.0
        # For each purpose: the scored time and the probes of each pause.
        self._pauses = {purpose: (array("d"), array("d")) for purpose in ("upkeep", "search")}
        self._model_changes = Counter[str]()
        self._probes = self._timed_probes = self._swept = 0
        self._probing_s = self._sweeping_s = 0.0

    def __call__(self, event: Event) -> None:
        """Count the next event of this scheme's phase."""
        self.service(event)
        match event:
            case Probes():
                self._probes += len(event.ms)
                if event.purpose == "sweep":
                    self._swept += len(event.ms) - 1
                    self._sweeping_s += event.time_s[-1] - event.time_s[0]
            case Triggered():
                self._last_trigger_s = event.time_s
            case Resolved():
                self.resolved.append(event)
                self._triggered_s.append(self._last_trigger_s)
                self._resolved_at_s.append(self.service.scored_s)
                if event.probing_s is not None and event.outcome != "fault":
                    self._timed_probes += event.probes
                    self._probing_s += event.probing_s
            case Paused():
                at_s, probes = self._pauses[event.purpose]
                at_s.append(self.service.scored_s)
                probes.append(event.probes)
                self._timed_probes += event.probes
                self._probing_s += event.took_s
            case Learning():
                self._model_changes[event.change] += 1

    @property
    def probe_s(self) -> float | None:
        """The mean time that a probe took: in searches, or if there were none in sweeps."""
        if self._timed_probes:
            return self._probing_s / self._timed_probes
        return self._sweeping_s / self._swept if self._swept else None

    def means(self, known: Known | None = None) -> Score:
        """Return the scores so far, without their intervals."""
        parts = self.parts(1, known)
        outages_s = self.service.outages_s
        probes = [each.probes for each in self.resolved if each.outcome == "recovered"]
        outcomes = Counter(each.outcome for each in self.resolved)
        means = {name: ratio(each) for name, each in parts.items()}
        means["triggers"] = outcomes.total()
        means["search_probes"] = sum(each.probes for each in self.resolved)
        means["moves"] = len(self.service.moves_at_s)
        return {
            **{name: means.pop(name) for name in (*LEADING, "background_probes_per_s")},
            "avoidable_outage": means.pop("avoidable_outage", None),
            "probe_s": self._charged_s(known),
            "scored_s": self.service.scored_s,
            "outages": len(outages_s),
            "median_outage_s": _percentile(outages_s, 50),
            "p95_outage_s": _percentile(outages_s, 95),
            "longest_outage_s": _percentile(outages_s, 100),
            "events": len(probes),
            **means,
            "median_probes": _percentile(probes, 50),
            "p95_probes": _percentile(probes, 95),
            "outcomes": {outcome: outcomes[outcome] for outcome in get_args(Outcome)},
            "model_changes": dict(self._model_changes),
            "total_probes": self._probes,
        }

    def score(self, known: Known | None = None) -> Score:
        """Return the scores, with an interval for each that has enough events."""
        blocks = self.parts(known=known)
        found = dict[str, Interval | None]()
        for name, parts in blocks.items():
            events = blocks["mean_probes"][1] if name in _OVER_RECOVERIES else blocks["triggers"][0]
            if not intervals.is_enough(events):
                continue
            if name == "first_probe_rate":
                found[name] = intervals.share_interval(parts)
            else:
                found[name] = intervals.interval(parts, 1 if name in _SHARES_OF_TIME else np.inf)
        return self.means(known) | {
            "intervals": {name: each for name, each in found.items() if each}
        }

    def parts(self, blocks: int | None = None, known: Known | None = None) -> dict[str, Parts]:
        """Return each score's numerator and denominator in each block of time.

        Unless a number of `blocks` is given, the episodes are the blocks if there are enough of
        them.
        """
        service = self.service
        resolved = self.resolved
        edges_s = np.array([*service.episode_starts_s, service.scored_s])
        if blocks or len(edges_s) <= FEWEST_BLOCKS:
            edges_s = np.linspace(0, service.scored_s, (blocks or BLOCKS) + 1)
        length_s = np.diff(edges_s)
        (down_s, bits) = map(np.diff, service.totals_at(edges_s))

        def sums(at_s: "array[float]", values: Any) -> Real:
            block = edges_s[1:-1].searchsorted(at_s, "right")
            return np.bincount(block, np.array(values, float), len(length_s)).astype(float)

        def over_triggers(values: Any) -> Real:
            return sums(self._resolved_at_s, values)

        probes = np.array([each.probes for each in resolved])
        is_recovery = np.array([each.outcome == "recovered" for each in resolved])
        triggers = over_triggers(np.ones(len(resolved)))
        recoveries = over_triggers(is_recovery)
        searched = over_triggers(probes)
        recovering = over_triggers(probes * is_recovery)
        upkeep, behind = (sums(*self._pauses[purpose]) for purpose in ("upkeep", "search"))
        air_s = sum(each.air_s for each in resolved) / (probes.sum() or 1)
        # A trigger that ends with a link is followed by a check of the failed pair.
        checks = over_triggers([each.outcome != "unresolved" for each in resolved])
        probing_s = (searched + checks + upkeep + behind) * (self._charged_s(known) or 0)
        whole = length_s / (service.scored_s or 1)  # the denominator of a count
        to_link_s, had_a_pair = map(over_triggers, self._times_to_link(known))
        avoidable: dict[str, Parts] = {}
        if known:
            pathless_s = np.diff(service.pathless_at(edges_s, known.pathless_s))
            rest_s = down_s - pathless_s
            avoidable["avoidable_outage"] = np.where(rest_s > 1e-9, rest_s, 0), length_s
        return avoidable | {
            "outage": (down_s, length_s),
            "mean_se": (bits, length_s),
            "triggers": (triggers, whole),
            "probes_per_trigger": (searched, triggers),
            "background_probes_per_s": (upkeep + behind, length_s),
            "search_probes": (searched, whole),
            "moves": (sums(service.moves_at_s, np.ones(len(service.moves_at_s))), whole),
            "probing_overhead": (probing_s, length_s),
            "trigger_to_link_s": (to_link_s, had_a_pair),
            "probes_to_settle": (searched + behind, triggers),
            "mean_probes": (recovering, recoveries),
            "first_probe_rate": (over_triggers((probes == 1) * is_recovery), recoveries),
            "probes_with_upkeep": (recovering + upkeep, recoveries),
            "mean_air_s": (recovering * air_s, recoveries),
            "energy_j": ((recovering + upkeep) * air_s * self._power_w, recoveries),
        }

    def _charged_s(self, known: Known | None) -> float | None:
        return self.probe_s if known is None or known.probe_s is None else known.probe_s

    def _times_to_link(self, known: Known | None) -> tuple[Real, Real]:
        """Return how long each trigger took, and whether it counts: it had a pair to find."""
        pathless_s = known.pathless_s if known else lambda start_s, end_s: 0.0
        times_s, counts = np.zeros((2, len(self.resolved)))
        for at, (start_s, end) in enumerate(zip(self._triggered_s, self.resolved, strict=True)):
            if end.outcome != "fault" and not pathless_s(start_s, start_s + _INSTANT_S):
                times_s[at] = max(end.time_s - start_s - pathless_s(start_s, end.time_s), 0)
                counts[at] = 1
        return times_s, counts


class Scoreboard:
    """An event consumer that scores a whole run, with a `Tally` for each scheme.

    Mode I has a tally of its own, because schemes are compared on Mode II.
    """

    def __init__(self, bench: config.Bench) -> None:
        power_w = front_end_w(bench.ms.array.elements, bench.experiment.pa_mw)
        self._new_tally = partial(Tally, bench.trigger, bench.experiment.monitor_s, power_w)
        self.mode_one = self.current = self._new_tally()
        self.tallies: dict[str, Tally] = {}
        self._is_scoring = True

    def __call__(self, event: Event) -> None:
        """Pass the next event to the tally of the phase that is under way."""
        if isinstance(event, PhaseStarted | PhaseEnded):
            self.finish()
            self._is_scoring = isinstance(event, PhaseStarted)
        if isinstance(event, PhaseStarted):
            if event.mode == 2:  # on hardware, a scheme has several turns
                self.current = self.tallies.setdefault(event.scheme, self._new_tally())
            else:
                self.current = self.mode_one
        if self._is_scoring:
            self.current(event)

    def finish(self) -> None:
        """Close the present episode, because the events have ended or a new phase begins."""
        self.current.service.end_episode()

    def learning(self) -> Score:
        """Return the scores of Mode I."""
        return self.mode_one.score()

    def schemes(self, known: Known | None = None) -> dict[str, Score]:
        """Return each scheme's scores in Mode II."""
        return {name: tally.score(known) for name, tally in self.tallies.items()}

    def differences(self) -> list[dict[str, Any]]:
        """Return each scheme's leading scores minus each earlier scheme's, paired by block."""
        parts = {name: tally.parts() for name, tally in self.tallies.items()}
        rows = []
        for baseline, scheme in combinations(parts, 2):
            ours, theirs = parts[scheme], parts[baseline]
            if not self._met_the_same_blocks(scheme, baseline):
                continue
            is_enough = all(intervals.is_enough(each["triggers"][0]) for each in (ours, theirs))
            for name in LEADING:
                one, other = ratio(ours[name]), ratio(theirs[name])
                if one is not None and other is not None:
                    both = ours[name], theirs[name]
                    rows.append(
                        {
                            "scheme": scheme,
                            "baseline": baseline,
                            "score": name,
                            "difference": one - other,
                            "interval": intervals.difference_interval(*both) if is_enough else None,
                        }
                    )
        return rows

    def _met_the_same_blocks(self, *names: str) -> bool:
        """Tell whether two schemes ran equally long. In a run cut short, they may not have."""
        one, other = (self.tallies[name].service for name in names)
        is_as_long = abs(one.scored_s - other.scored_s) <= 0.05 * one.scored_s
        return is_as_long and len(one.episode_starts_s) == len(other.episode_starts_s)


def _percentile(values: Any, percent: float) -> float | None:
    return float(np.percentile(values, percent)) if len(values) else None

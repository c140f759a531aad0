"""Scores each phase of a run from its events alone, so that a killed run can be scored too."""

from collections import Counter
from dataclasses import dataclass, field
from statistics import fmean, median
from typing import Any, get_args

from testbed.core import config
from testbed.core.events import Event, Outcome, PhaseStarted, Probes, Resolved
from testbed.phy.budget import spectral_efficiency


@dataclass
class _Tally:
    recoveries: list[Resolved] = field(default_factory=list)
    outcomes: Counter[str] = field(default_factory=Counter)
    search_probes: int = 0
    probes: int = 0
    se_sum: float = 0
    ticks: float = 0

    def summary(self) -> dict[str, Any]:
        probes = [recovery.probes for recovery in self.recoveries]
        triggers = self.outcomes.total()
        return {
            "events": len(probes),
            "mean_probes": fmean(probes) if probes else None,
            "median_probes": median(probes) if probes else None,
            "first_probe_rate": probes.count(1) / len(probes) if probes else None,
            "mean_air_s": fmean(each.air_s for each in self.recoveries) if probes else None,
            "mean_se": self.se_sum / self.ticks if self.ticks else None,
            "outcomes": {outcome: self.outcomes[outcome] for outcome in get_args(Outcome)},
            "probes_per_trigger": self.search_probes / triggers if triggers else None,
            "total_probes": self.probes,
        }


class Scoreboard:
    """An event consumer. Mode I is kept apart, because schemes are compared on Mode II."""

    def __init__(self, bench: config.Bench) -> None:
        self._trigger, self._monitor_s = bench.trigger, bench.experiment.monitor_s
        self._learning, self._schemes = _Tally(), dict[str, _Tally]()
        self._tally = self._learning
        self._start_s = 0.0
        self._last = -1, 0.0

    def __call__(self, event: Event) -> None:
        tally = self._tally
        if isinstance(event, Probes):
            tally.probes += len(event.ms)
            # Over every tick of the phase so far: those spent searching carry nothing.
            tally.ticks = max((event.time_s[-1] - self._start_s) / self._monitor_s, 1)
            if event.purpose == "monitor" and event.snr_db[0] is not None:
                trigger = self._trigger
                se = spectral_efficiency(event.snr_db[0], trigger.omega_db, trigger.se_max)
                se = se if se >= trigger.threshold_se else 0
                # A clipped reading is followed by its retake, which replaces it.
                tick = round(event.time_s[0] / self._monitor_s)
                tally.se_sum += se - (self._last[1] if tick == self._last[0] else 0)
                self._last = tick, se
        elif isinstance(event, Resolved):
            tally.outcomes[event.outcome] += 1
            tally.search_probes += event.probes
            if event.outcome == "recovered":
                tally.recoveries.append(event)
        elif isinstance(event, PhaseStarted):
            self._start_s, self._last = event.time_s, (-1, 0.0)
            if event.mode == 2:
                self._tally = self._schemes[event.scheme] = _Tally()

    def learning(self) -> dict[str, Any]:
        return self._learning.summary()

    def schemes(self) -> dict[str, dict[str, Any]]:
        return {name: tally.summary() for name, tally in self._schemes.items()}

    def recovery_probes(self) -> dict[str, list[int]]:
        return {
            name: [recovery.probes for recovery in tally.recoveries]
            for name, tally in self._schemes.items()
        }

"""Scores each phase of a run from its events alone, so that a killed run can be scored too."""

from collections import Counter
from dataclasses import dataclass, field
from statistics import median
from typing import Any, get_args

import numpy as np

from testbed.core import config
from testbed.core.events import (
    Combined,
    EpisodeStarted,
    Established,
    Event,
    Learning,
    Outcome,
    PhaseStarted,
    Probes,
    Resolved,
)
from testbed.phy.budget import front_end_w, spectral_efficiency

_RESAMPLES, _FEWEST_EPISODES = 2000, 5
_RATIOS = (
    "mean_probes",
    "first_probe_rate",
    "probes_with_upkeep",
    "mean_air_s",
    "energy_j",
    "mean_se",
    "outage",
)


@dataclass
class _Episode:
    start_s: float
    end_s: float
    recoveries: list[Resolved] = field(default_factory=list)
    upkeep: int = 0
    se_sum: float = 0
    served: int = 0


@dataclass
class _Tally:
    episodes: list[_Episode] = field(default_factory=list)
    outcomes: Counter[str] = field(default_factory=Counter)
    model_changes: Counter[str] = field(default_factory=Counter)
    search_probes: int = 0
    probes: int = 0

    def recoveries(self) -> list[Resolved]:
        return [each for episode in self.episodes for each in episode.recoveries]


class Scoreboard:
    """An event consumer. Mode I is kept apart, because schemes are compared on Mode II."""

    def __init__(self, bench: config.Bench) -> None:
        self._trigger, self._monitor_s = bench.trigger, bench.experiment.monitor_s
        self._power_w = front_end_w(bench.ms.array.elements, bench.experiment.pa_mw)
        self._learning, self._schemes = _Tally(), dict[str, _Tally]()
        self._tally, self._episode = self._learning, _Episode(0, 0)
        self._last = -1, 0.0

    def __call__(self, event: Event) -> None:
        tally, episode = self._tally, self._episode
        match event:
            case Probes():
                tally.probes += len(event.ms)
                episode.end_s = event.time_s[-1] + self._monitor_s
                episode.upkeep += len(event.ms) * (event.purpose == "upkeep")
                if event.purpose == "monitor":
                    self._carry(event.time_s[0], event.snr_db[0])
            case Established() | Combined():
                self._carry(event.time_s, event.snr_db)
            case Resolved():
                tally.outcomes[event.outcome] += 1
                tally.search_probes += event.probes
                if event.outcome == "recovered":
                    episode.recoveries.append(event)
            case Learning():
                tally.model_changes[event.change] += 1
            case EpisodeStarted():
                self._episode = _Episode(event.time_s, event.time_s)
                if tally.episodes:
                    episode.end_s = event.time_s
                tally.episodes.append(self._episode)
            case PhaseStarted():
                self._last = -1, 0.0
                if event.mode == 2:
                    self._tally = self._schemes[event.scheme] = _Tally()

    def _carry(self, time_s: float, snr_db: float | None) -> None:
        """What the link carries in this step. A retake or a recovery within it replaces it."""
        trigger, tick = self._trigger, int(time_s / self._monitor_s + 1e-3)
        se = 0 if snr_db is None else spectral_efficiency(snr_db, trigger.omega_db, trigger.se_max)
        se = se if se >= trigger.threshold_se - 1e-9 else 0
        before = self._last[1] if tick == self._last[0] else 0
        self._episode.se_sum += se - before
        self._episode.served += bool(se) - bool(before)
        self._last = tick, se

    def learning(self) -> dict[str, Any]:
        return self._summary(self._learning)

    def schemes(self) -> dict[str, dict[str, Any]]:
        return {name: self._summary(tally) for name, tally in self._schemes.items()}

    def recovery_probes(self) -> dict[str, list[int]]:
        return {
            name: [each.probes for each in tally.recoveries()]
            for name, tally in self._schemes.items()
        }

    def _summary(self, tally: _Tally) -> dict[str, Any]:
        recoveries, triggers = tally.recoveries(), tally.outcomes.total()
        probes = [recovery.probes for recovery in recoveries]
        probe_s = sum(each.air_s for each in recoveries) / (sum(probes) or 1)
        # Each score is a ratio of two sums over episodes, which is what gets resampled.
        ratios: dict[str, list[tuple[float, float]]] = {name: [] for name in _RATIOS}
        for episode in tally.episodes:
            count, own = len(episode.recoveries), [each.probes for each in episode.recoveries]
            ticks = max(round((episode.end_s - episode.start_s) / self._monitor_s), 1)
            for name, parts in {
                "mean_probes": (sum(own), count),
                "first_probe_rate": (own.count(1), count),
                "probes_with_upkeep": (sum(own) + episode.upkeep, count),
                "mean_air_s": (sum(own) * probe_s, count),
                "energy_j": ((sum(own) + episode.upkeep) * probe_s * self._power_w, count),
                "mean_se": (episode.se_sum, ticks),
                "outage": (max(ticks - episode.served, 0), ticks),
            }.items():
                ratios[name].append(parts)
        return {
            "events": len(probes),
            **{name: ratio(parts) for name, parts in ratios.items()},
            "median_probes": median(probes) if probes else None,
            "p95_probes": float(np.percentile(probes, 95)) if probes else None,
            "outcomes": {outcome: tally.outcomes[outcome] for outcome in get_args(Outcome)},
            "probes_per_trigger": tally.search_probes / triggers if triggers else None,
            "model_changes": dict(tally.model_changes),
            "total_probes": tally.probes,
            "intervals": {
                name: each for name, parts in ratios.items() if (each := interval(parts))
            },
        }


def ratio(parts: list[tuple[float, float]]) -> float | None:
    below = sum(part[1] for part in parts)
    return sum(part[0] for part in parts) / below if below else None


def interval(parts: list[tuple[float, float]]) -> list[float] | None:
    """The 95% bootstrap interval of a ratio of sums, with one part an episode."""
    if len(parts) < _FEWEST_EPISODES or ratio(parts) is None:
        return None
    rng, table = np.random.default_rng(0), np.array(parts, float)
    sums = rng.multinomial(len(table), np.full(len(table), 1 / len(table)), _RESAMPLES) @ table
    sums = sums[sums[:, 1] > 0]
    return np.percentile(sums[:, 0] / sums[:, 1], [2.5, 97.5]).tolist()

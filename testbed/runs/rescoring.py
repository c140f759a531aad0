"""Scores a stored run as this release scores a new one, whichever release wrote it."""

from collections.abc import Iterable, Iterator
from typing import Any

from testbed.core.config import Bench
from testbed.core.events import (
    EpisodeEnded,
    EpisodeStarted,
    Established,
    Event,
    Paused,
    PhaseStarted,
    Probes,
    Resolved,
)
from testbed.runs.manifest import Manifest
from testbed.runs.scores import Score, Scoreboard

# What the journal of a version 1 comparison, which holds no readings, cannot give.
_FROM_READINGS = ("probes_with_upkeep", "energy_j", "total_probes", "below_best_db", "mean_wall_s")


class Rescoring:
    """An event consumer that scores the stored run which `manifest` describes."""

    def __init__(self, manifest: Manifest, bench: Bench) -> None:
        self.board = Scoreboard(bench)
        self._manifest = manifest
        self._probe_s = bench.sim.probe_s
        self._is_old = manifest.format_version == 1
        self._is_old_replay = self._is_old and manifest.is_replay
        self._phase_end_s: float | None = None
        self._searched_s = 0.0

    def __call__(self, event: Event) -> None:
        """Score the next event, after upgrading it if the run is of an older format."""
        for each in self._upgraded(event) if self._is_old else (event,):
            self.board(each)

    def of(self, events: Iterable[Event]) -> "Rescoring":
        """Consume all of the run's events, and return self."""
        for event in events:
            self(event)
        self._finish()
        return self

    def schemes(self) -> dict[str, Score]:
        """Return each scheme's scores: the stored ones if they are current, or else new ones."""
        stored = self._manifest.result.get("schemes", {})
        if stored and not self._is_old:
            return stored
        self._finish()
        scores = self.board.schemes()
        if self._is_old_replay:
            return {name: self._with_stored(scores[name], stored[name]) for name in stored}
        return scores

    def latest(self) -> Score:
        """Return the scores so far, without intervals, of the phase that is under way."""
        if self._is_old_replay and (scores := self.schemes()):
            return list(scores.values())[-1]
        means = self.board.current.means()
        return means | {"mean_se": None, "outage": None} if self._is_old_replay else means

    def differences(self) -> list[dict[str, Any]]:
        """Return the paired differences between schemes, for the scores that the run can give."""
        if self._manifest.is_script:  # its holds came one after another, so nothing pairs them
            return []
        self._finish()
        unknown = ("outage", "mean_se") if self._is_old_replay else ()
        return [row for row in self.board.differences() if row["score"] not in unknown]

    def _finish(self) -> None:
        if self._phase_end_s is not None and self._manifest.status == "completed":
            self.board(EpisodeEnded(time_s=self._phase_end_s))
        self.board.finish()

    def _upgraded(self, event: Event) -> Iterator[Event]:
        """Add what format 1 left out: pauses, ends of episodes, and the time a replay takes."""
        match event:
            case PhaseStarted():
                if self._phase_end_s is not None:
                    yield EpisodeEnded(time_s=self._phase_end_s)
                self._phase_end_s = event.end_s
            case EpisodeStarted():
                yield EpisodeEnded(time_s=event.time_s)
                self._searched_s = 0
            case Probes(purpose="upkeep"):
                count = len(event.ms)
                each_s = self.board.current.probe_s or self._probe_s
                at_s = event.time_s[0]
                yield Paused(time_s=at_s, took_s=count * each_s, purpose="upkeep", probes=count)
            case Resolved() if self._is_old_replay:
                self._searched_s = event.probes * self._probe_s
                event = event.model_copy(update={"probing_s": self._searched_s})
            case Established() if self._is_old_replay:
                # Only the time down is wanted: the stored scores have what the readings gave.
                up = {"time_s": event.time_s + self._searched_s, "snr_db": 300}
                event = event.model_copy(update=up)
        yield event

    def _with_stored(self, score: Score, stored: Score) -> Score:
        """Charge a format 1 replay for the time that its searches and upkeep would have taken."""
        upkeep = ((stored["probes_with_upkeep"] or 0) - (stored["mean_probes"] or 0)) * score[
            "events"
        ]
        per_s = upkeep / (score["scored_s"] or 1)
        outage = min(stored["outage"] + (score["outage"] or 0) + per_s * self._probe_s, 1)
        left = (1 - outage) / (1 - stored["outage"]) if outage < 1 else 0
        means = {"outage": outage, "mean_se": stored["mean_se"] * left}
        means |= {"background_probes_per_s": per_s} | {key: stored[key] for key in _FROM_READINGS}
        if (overhead := score["probing_overhead"]) is not None:
            means["probing_overhead"] = overhead + per_s * self._probe_s
        means["trigger_to_link_s"] = None  # its searches took no time
        kept = {key: each for key, each in score["intervals"].items() if key not in means}
        return score | means | {"probe_s": self._probe_s, "intervals": kept}

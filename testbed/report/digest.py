"""Reads a run once, and keeps only what its report draws."""

import math
from array import array
from dataclasses import dataclass, field

from testbed.core.devices import Identity
from testbed.core.events import (
    Emit,
    EpisodeStarted,
    Established,
    Event,
    Fault,
    Joined,
    Lost,
    PhaseEnded,
    PhaseStarted,
    Powers,
    Probes,
    Resolved,
    Triggered,
    ignore,
)
from testbed.core.sweeps import Sweep, with_sweeps
from testbed.recovery.timings import Timings
from testbed.report.first_access import AccessMaps
from testbed.report.thresholds import ThresholdInForce
from testbed.runs.reader import Run
from testbed.runs.rescoring import Rescoring


@dataclass
class SnrHistory:
    """The serving pair's SNR through one scheme's turns. NaN is a reading with no PSS.

    `turns` are where each starts in the readings, and `phase` is the first.
    """

    phase: PhaseStarted
    turns: list[int] = field(default_factory=list)
    time_s: "array[float]" = field(default_factory=lambda: array("d"))
    snr_db: "array[float]" = field(default_factory=lambda: array("f"))
    threshold_db: "array[float]" = field(default_factory=lambda: array("f"))
    triggers: list[Triggered] = field(default_factory=list)
    recoveries: list[Established] = field(default_factory=list)
    other_returns: list[Established] = field(default_factory=list)
    moves: list[Established] = field(default_factory=list)


class Digest:
    """What a report needs of a run. Each event is also handed to `also`."""

    def __init__(self, run: Run, also: Emit = ignore) -> None:
        self._also = also
        self.scores, self.timings = Rescoring(run.manifest, run.bench), Timings()
        self.timelines: dict[tuple[int, str], SnrHistory] = {}
        self.sweeps: dict[str, Sweep] = {}
        self.faults: list[Fault] = []
        self.probes = 0
        self.devices: dict[str, Identity] = {}
        self._timed, self._threshold = run.timings(), ThresholdInForce(run)
        self._access = AccessMaps(run.bench.grid)
        self._timeline: SnrHistory | None = None
        self._is_searching = self._is_up = False
        self._resolved: Resolved | None = None
        for event in with_sweeps(map(self._score, run.events())):
            if isinstance(event, Sweep):
                self._keep(event)
                continue
            if isinstance(event, Fault):
                self.faults.append(event)
            elif isinstance(event, PhaseStarted):
                self._timeline = self.timelines.setdefault(
                    (event.mode, event.scheme), SnrHistory(event)
                )
                self._timeline.turns.append(len(self._timeline.time_s))
            elif isinstance(event, PhaseEnded):
                self._timeline = None
            elif self._timeline:
                self._follow(self._timeline, event)
            self._threshold(event)
        if self._access.first:
            self.sweeps = {"First access": self._access.first, **dict([*self.sweeps.items()][:2])}
        last = self._access.latest
        if last and last is not self._access.first and run.manifest.command == "sweep":
            self.sweeps["Last access"] = last  # which the result describes

    def _score(self, event: Event) -> Event:
        self.scores(event)
        self._also(event)
        self._access(event)
        is_recovery = isinstance(event, Resolved) and event.outcome == "recovered"
        self.timings(next(self._timed, event) if is_recovery else event)
        self.probes += len(event.ms) if isinstance(event, Probes) else 0
        self.probes += len(event.power_db) if isinstance(event, Powers) else 0
        self.devices = event.devices if isinstance(event, Joined) else self.devices
        return event

    def _keep(self, sweep: Sweep) -> None:
        """The first sweep, and one to set against it."""
        if not self.sweeps:
            self.sweeps["First sweep"] = sweep
        elif self._is_searching and sweep.is_whole:
            self.sweeps.setdefault("After a failure", sweep)
        elif self._timeline is None and sweep.is_whole:
            self.sweeps["Last sweep"] = sweep

    def _follow(self, timeline: SnrHistory, event: Event) -> None:
        match event:
            case Probes(purpose="monitor") if event.status[0] not in ("clipped", "damaged"):
                timeline.time_s.append(event.time_s[0])
                timeline.snr_db.append(math.nan if event.snr_db[0] is None else event.snr_db[0])
                timeline.threshold_db.append(self._threshold.snr_db)
            case Triggered():
                self._is_searching = True
                timeline.triggers.append(event)
            case Resolved():
                self._is_searching = False
                self._resolved = None if event.outcome == "unresolved" else event
            case Established() if self._resolved:
                recovered = self._resolved.outcome == "recovered"
                (timeline.recoveries if recovered else timeline.other_returns).append(event)
                self._resolved = None
            case Established() if self._is_up:
                timeline.moves.append(event)
        if isinstance(event, EpisodeStarted | Established | Lost | Triggered):
            self._is_up = isinstance(event, Established)

"""Reads a run once, and keeps only what its report draws."""

import math
from array import array
from dataclasses import dataclass, field

from testbed.core.events import (
    Established,
    Event,
    Fault,
    Joined,
    PhaseStarted,
    Powers,
    Probes,
    Resolved,
    Triggered,
)
from testbed.core.interfaces import Identity
from testbed.core.sweeps import Sweep, with_sweeps
from testbed.recovery.scores import Scoreboard
from testbed.recovery.timings import Timings
from testbed.runs.reader import Run


@dataclass
class Timeline:
    """The serving pair's SNR through one phase. NaN is a reading with no PSS."""

    phase: PhaseStarted
    time_s: "array[float]" = field(default_factory=lambda: array("d"))
    snr_db: "array[float]" = field(default_factory=lambda: array("f"))
    triggers: list[Triggered] = field(default_factory=list)
    recoveries: list[Established] = field(default_factory=list)
    other_returns: list[Established] = field(default_factory=list)


class Digest:
    def __init__(self, run: Run) -> None:
        self.scores, self.timings = Scoreboard(run.bench), Timings()
        self._timed = run.timings()
        self.timelines: list[Timeline] = []
        self.sweeps: dict[str, Sweep] = {}
        self.faults: list[Fault] = []
        self.probes = 0
        self.devices: dict[str, Identity] = {}
        self._searching = False
        self._resolved: Resolved | None = None
        for event in with_sweeps(map(self._score, run.events())):
            if isinstance(event, Sweep):
                self._keep(event)
            elif isinstance(event, Fault):
                self.faults.append(event)
            elif isinstance(event, PhaseStarted):
                self.timelines.append(Timeline(event))
            elif self.timelines:
                self._follow(self.timelines[-1], event)

    def _score(self, event: Event) -> Event:
        self.scores(event)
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
        elif self._searching:
            self.sweeps.setdefault("After the first failure", sweep)
        elif not self.timelines:
            self.sweeps["Last sweep"] = sweep

    def _follow(self, timeline: Timeline, event: Event) -> None:
        match event:
            case Probes(purpose="monitor"):
                timeline.time_s.append(event.time_s[0])
                timeline.snr_db.append(math.nan if event.snr_db[0] is None else event.snr_db[0])
            case Triggered():
                self._searching = True
                timeline.triggers.append(event)
            case Resolved():
                self._searching = False
                self._resolved = None if event.outcome == "unresolved" else event
            case Established() if self._resolved:
                recovered = self._resolved.outcome == "recovered"
                (timeline.recoveries if recovered else timeline.other_returns).append(event)
                self._resolved = None

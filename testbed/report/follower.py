"""Follows a run's journal from another process, so that looking can never hold the run up."""

import heapq
import math
import os
import time
from collections import deque
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from testbed.campaign.results import TRIALS
from testbed.core.errors import InputError
from testbed.core.events import (
    Established,
    Event,
    Fault,
    Moved,
    PhaseEnded,
    PhaseStarted,
    Powers,
    Probes,
    Progress,
    Recorded,
    Resolved,
    SweepStarted,
    TrainingStep,
)
from testbed.core.readings import Pair
from testbed.core.sweeps import Sweep
from testbed.report.first_access import AccessMaps
from testbed.report.thresholds import ThresholdInForce
from testbed.runs.journal import Journal
from testbed.runs.manifest import EVENTS, MANIFEST, PREPARATION
from testbed.runs.reader import open_run
from testbed.runs.rescoring import Rescoring
from testbed.runs.scores import LEADING

_PATIENCE_S = 5  # for a command that was started a moment ago to make its folder
_REMEMBERED = 400  # readings: more than a terminal is wide


class Follower:
    """What a run is doing now. Its scores are of the scheme that holds the link."""

    def __init__(self, folder: Path) -> None:
        self.run, self._journal = open_run(folder), Journal(folder / EVENTS)
        self.status, self.doing, self.time_s = "running", self.run.manifest.command, 0.0
        self.serving: Pair | None = None
        self.levels = deque[tuple[float, float]](maxlen=_REMEMBERED)  # SNR and threshold
        self.sweep: Sweep | None = None
        self.recent = deque[Resolved](maxlen=4)
        self.faults, self.fault_count = deque[Fault](maxlen=2), 0
        self.probes = 0
        self.measured: Pair | None = None  # by a script, whose readings are then the `levels`
        self.records = deque[Recorded](maxlen=3)
        self.positions: dict[str, float] = {}
        self._threshold, self._sweeping = ThresholdInForce(self.run), Sweep(0, 0)
        self._access = AccessMaps(self.run.bench.grid)
        self._scores = Rescoring(self.run.manifest, self.run.bench)

    def catch_up(self) -> None:
        """Read what the run has written since the last call."""
        # The status first: what is read after it is then all that the run wrote.
        self.status = self.run.status()
        self.run = open_run(self.run.folder)
        for event in self._journal.read_on():
            self._access(event)
            self._note(event)
            self._threshold(event)
            self._scores(event)

    def state(self) -> dict[str, Any]:
        """Give what `watch --json` prints."""
        snr_db, threshold_db = self.levels[-1] if self.levels else (-math.inf, -math.inf)
        score = self._scores.latest()
        return {
            "run": str(self.run.folder),
            "backend": self.run.manifest.backend,
            "origin": self.run.manifest.origin,
            "status": self.status,
            "doing": self.doing,
            "time_s": self.time_s,
            "serving": self.serving and self.serving._asdict(),
            "snr_db": snr_db if math.isfinite(snr_db) else None,
            "threshold_db": threshold_db if math.isfinite(threshold_db) else None,
            "probes": self.probes,
            **{key: score[key] for key in (*LEADING, "probe_s", "mean_probes")},
            "recoveries": score["events"],
            "moves": score["moves"],
            "faults": self.fault_count,
            "recorded": {each.name: each.values for each in self.records},
        }

    def _note(self, event: Event) -> None:
        match event:
            case Probes():
                self._note_probes(event)
            case Powers():
                self.probes += len(event.power_db)
            case SweepStarted():
                self._sweeping = Sweep(event.time_s, event.pairs)
            case PhaseStarted():
                self.doing = f"Mode {'I' * event.mode}: {event.scheme}"
                self.serving = self.measured = None
                self.levels.clear()
                self.recent.clear()
            case PhaseEnded():
                self.doing = self.run.manifest.command
            case Recorded():
                self.records.append(event)
            case Moved() if event.position is not None:
                self.positions[event.positioner] = event.position
            case Moved():
                self.positions.pop(event.positioner, None)
            case Established():
                self.serving = event.pair
            case Resolved():
                self.recent.append(event)
                self.time_s = event.time_s
            case Fault():
                self.faults.append(event)
                self.fault_count += 1
            case TrainingStep():
                self.doing = f"Training: step {event.step} of {event.steps}"
            case Progress():
                self.doing = f"{event.title}: {event.share:.0%}"

    def _note_probes(self, event: Probes) -> None:
        self.probes, self.time_s = self.probes + len(event.ms), event.time_s[-1]
        if event.purpose == "monitor":
            if event.status[0] != "damaged":
                self.levels.append((event.readings()[0].level_db, self._threshold.snr_db))
        elif event.purpose == "script":
            if self.measured is None:
                self.levels.clear()
            self.serving, self.measured = None, Pair(event.bs, event.ms[-1])
            self.levels.extend((each.level_db, -math.inf) for each in event.readings())
        elif (
            event.purpose == "access" and (found := self._access.latest) and found.rows[-1] is event
        ):
            self.sweep = found
        elif event.purpose == "sweep":
            sweep = self._sweeping
            sweep.rows.append(event)
            if self.sweep is None or sum(len(row.ms) for row in sweep.rows) >= sweep.pairs:
                self.sweep = sweep


def follow(place: Path, every_s: float) -> Iterator[Follower]:
    """Yield the run's state until it ends. In a folder of runs, go on to the next one."""
    follower, deadline_s = None, time.monotonic() + _PATIENCE_S
    while True:
        is_running = follower and follower.status == "running"
        if not is_running and (folder := _newest(place)):
            follower = follower if follower and follower.run.folder == folder else Follower(folder)
        if follower:
            follower.catch_up()
            yield follower
            # A campaign or a demo pauses between its runs.
            has_more = follower.run.folder.parent.name in (TRIALS, PREPARATION)
            if follower.status == "running":
                deadline_s = time.monotonic() + _PATIENCE_S
            elif not has_more or time.monotonic() > deadline_s:
                return
        elif time.monotonic() > deadline_s:
            raise InputError(f"{place}: holds no run; give the folder that --out was given")
        time.sleep(every_s)


def _newest(place: Path) -> Path | None:
    """One that is running, if any of the latest few is."""
    if (place / MANIFEST).exists():
        return place
    inside = ("", f"{TRIALS}/", f"{PREPARATION}/", f"*/{TRIALS}/", f"*/{PREPARATION}/")
    found = [file for each in inside for file in place.glob(f"{each}*/{MANIFEST}")]
    latest = [file.parent for file in heapq.nlargest(16, found, key=os.path.getmtime)]
    running = (folder for folder in latest if open_run(folder).status() == "running")
    return next(running, latest[0]) if latest else None

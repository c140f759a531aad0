"""Turns a run's events into training examples. Only measured readings go in."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from testbed.core.events import (
    EpisodeStarted,
    Established,
    Event,
    Lost,
    PhaseStarted,
    Probes,
    Resolved,
    Triggered,
)
from testbed.core.interfaces import Real
from testbed.core.readings import SPOILT, Grid, Pair, Reading
from testbed.core.sweeps import levels_of
from testbed.predictor.history import FLOOR_DB, History

_NEAR_BEST_DB = 1.0  # where no pair met a relative threshold, those this near the best are answers
_STRONGER_DB = 0.01  # readings are rounded to this


class Example(NamedTuple):
    """What was known when a pair failed, and every pair's level in the sweep that followed.

    The pairs whose level is 0 dB or more would have restored the link.
    """

    context: Real
    levels_db: Real
    serving: tuple[Pair, ...] = ()


class Examples:
    """An event consumer, which adds an example to `found` for each lasting failure in Mode I."""

    def __init__(self, grid: Grid) -> None:
        self.found: list[Example] = []
        self._grid = grid
        self._history = History()
        self._is_mode_one = False
        self._is_up = False
        self._failure: _Failure | None = None

    def __call__(self, event: Event) -> None:
        """Take in the run's next event."""
        match event:
            case PhaseStarted():
                self._is_mode_one = event.mode == 1
            case _ if not self._is_mode_one:
                pass
            case Probes() if self._failure:
                self._failure.add(event)
            case Probes(purpose="monitor") if self._is_up:
                if event.status[0] not in ("clipped", "damaged"):
                    self._history.add(event.readings()[0])
            case EpisodeStarted():
                self._history = History()
                self._is_up = False
                self._failure = None
            case Established() | Lost():
                self._is_up = isinstance(event, Established)
            case Triggered():
                self._failure = _Failure(event, self._grid)
            case Resolved() if self._failure:
                if event.outcome != "fault" and (example := self._failure.example(self._history)):
                    self.found.append(example)
                self._failure = None


class _Failure:
    """Counts a sweep's readings only up to the last proof that the failure was still there.

    After that the signal may have come back on every pair, as it does when a dropout ends.
    """

    def __init__(self, trigger: Triggered, grid: Grid) -> None:
        self._trigger = trigger
        self._levels_db = np.full(grid, -np.inf, np.float32)
        self._unproven: list[Probes] = []
        self._failed_db = -np.inf
        self._has_ended = False

    def add(self, row: Probes) -> None:
        if self._has_ended:
            return
        if row.purpose == "sweep":
            self._unproven.append(row)
        elif row.purpose in ("look_back", "check"):
            self._look_back(row.readings()[0])
        elif row.purpose == "monitor":  # the sweep found nothing, and the loop is waiting
            self._has_ended = True

    def example(self, history: History) -> Example | None:
        trigger, levels_db = self._trigger, self._levels_db
        if history.is_spoilt or np.isnan(levels_db).any():
            return None
        levels_db[trigger.pair] = -np.inf
        workable_db = trigger.usable_db if trigger.workable_db is None else trigger.workable_db
        best_db = float(levels_db.max())
        if best_db < workable_db or best_db <= self._failed_db + _STRONGER_DB:
            return None
        levels_db[trigger.pair] = self._failed_db
        needed_db = min(trigger.usable_db, max(best_db - _NEAR_BEST_DB, workable_db))
        levels_db = np.maximum(levels_db - needed_db, FLOOR_DB).astype(np.float16)
        context = history.context(trigger.pair, trigger.usable_db)
        return Example(context, levels_db, (*history.serving,))

    def _look_back(self, old: Reading) -> None:
        if old.status in ("clipped", "damaged"):  # it is retaken
            return
        if old.status in SPOILT or old.level_db >= self._trigger.usable_db:
            self._has_ended = True
            return
        for row in self._unproven:
            self._levels_db[row.bs, row.ms] = levels_of(row)
        self._unproven, self._failed_db = [], old.level_db


def examples_in(events: Iterable[Event], grid: Grid) -> list[Example]:
    """Return an example for each lasting failure in the Mode I of a run's events."""
    examples = Examples(grid)
    for event in events:
        examples(event)
    return examples.found

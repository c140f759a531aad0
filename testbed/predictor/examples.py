"""Turns a run's events into training examples. Only measured readings go in."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np

from testbed.core.events import EpisodeStarted, Event, PhaseStarted, Probes, Resolved, Triggered
from testbed.core.interfaces import Real
from testbed.core.readings import Grid, Pair
from testbed.core.sweeps import Sweep, with_sweeps
from testbed.predictor.history import FLOOR_DB, History


class Example(NamedTuple):
    """What was known when a pair failed, and every pair's level in the sweep that followed."""

    context: Real
    levels_db: Real
    serving: tuple[Pair, ...] = ()


def examples_in(events: Iterable[Event], grid: Grid) -> Iterator[Example]:
    history, wanted = History(), False
    trigger: Triggered | None = None
    example: Example | None = None
    for event in with_sweeps(events):
        match event:
            case Probes(purpose="monitor") if event.status[0] != "clipped":
                history.add(event.readings()[0])
            case PhaseStarted():
                wanted = event.mode == 1
            case EpisodeStarted():
                history = History()
            case Triggered():
                trigger, example = event, None
            case Sweep() if trigger and wanted:
                levels_db = np.maximum(event.levels_db()[1] - trigger.usable_db, FLOOR_DB)
                if levels_db.shape == grid and levels_db.max() >= 0:
                    context = history.context(trigger.pair, trigger.usable_db)
                    example = Example(context, levels_db.astype(np.float16), (*history.serving,))
                trigger = None
            case Resolved():
                if example and event.outcome in ("recovered", "cleared"):
                    yield example
                trigger = example = None

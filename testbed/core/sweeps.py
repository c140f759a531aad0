"""Puts whole sweeps back together from an event stream."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

import numpy as np

from testbed.core.events import (
    EpisodeStarted,
    Event,
    Fault,
    Joined,
    Moved,
    PhaseStarted,
    Probes,
    SweepStarted,
)
from testbed.core.interfaces import Real
from testbed.core.readings import Grid, Pair


@dataclass
class Sweep:
    time_s: float
    pairs: int
    rows: list[Probes] = field(default_factory=list)

    def levels_db(self) -> tuple[Pair, Real]:
        """The first pair, and SNR from it on: -inf where no PSS was found, NaN where unprobed."""
        first = Pair(min(row.bs for row in self.rows), min(min(row.ms) for row in self.rows))
        last = Pair(max(row.bs for row in self.rows), max(max(row.ms) for row in self.rows))
        levels = np.full((last.bs - first.bs + 1, last.ms - first.ms + 1), np.nan, np.float32)
        for row in self.rows:  # a retake comes later, and replaces its clipped reading
            snr_db = [-np.inf if snr is None else snr for snr in row.snr_db]
            levels[row.bs - first.bs, np.subtract(row.ms, first.ms)] = snr_db
        return first, levels


def with_sweeps(events: Iterable[Event]) -> Iterator[Event | Sweep]:
    """`events`, with the probes of each sweep replaced by one `Sweep`."""
    sweep = None
    for event in events:
        if sweep and isinstance(event, Probes) and event.purpose == "sweep":
            sweep.rows.append(event)
            continue
        if sweep and not isinstance(event, Fault | Joined | Moved):
            if sweep.rows:
                yield sweep
            sweep = None
        if isinstance(event, SweepStarted):
            sweep = Sweep(event.time_s, event.pairs)
        else:
            yield event
    if sweep and sweep.rows:
        yield sweep


def whole_sweeps(events: Iterable[Event], grid: Grid) -> Iterator[tuple[int, float, Real]]:
    """The episode, time and levels of each sweep of every serving pair, up to Mode II.

    Mode II's few sweeps are of outages, or repeat a stretch of the scene.
    """
    episode = -1
    for event in with_sweeps(events):
        if isinstance(event, PhaseStarted) and event.mode == 2:
            return
        episode += isinstance(event, EpisodeStarted)
        if isinstance(event, Sweep):
            first, levels_db = event.levels_db()
            if first == (0, 0) and levels_db.shape == grid and not np.isnan(levels_db).any():
                yield max(episode, 0), event.time_s, levels_db

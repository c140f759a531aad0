"""Puts whole sweeps back together from an event stream."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

import numpy as np

from testbed.core.events import (
    EpisodeStarted,
    Event,
    Fault,
    Joined,
    Moved,
    PhaseEnded,
    PhaseStarted,
    Probes,
    Skipped,
    SweepStarted,
)
from testbed.core.interfaces import Real
from testbed.core.readings import SPOILT, Grid, Pair


@dataclass
class Sweep:
    """The probes of one sweep, which was to cover `pairs` pairs."""

    time_s: float
    pairs: int
    rows: list[Probes] = field(default_factory=list)

    @property
    def is_whole(self) -> bool:
        """Whether every pair has been read."""
        return len({(row.bs, ms) for row in self.rows for ms in row.ms}) >= self.pairs

    def levels_db(self) -> tuple[Pair, Real]:
        """Give the first pair, and a map of SNR from it on: -inf with no PSS, NaN if not read."""
        first = Pair(min(row.bs for row in self.rows), min(min(row.ms) for row in self.rows))
        last = Pair(max(row.bs for row in self.rows), max(max(row.ms) for row in self.rows))
        levels = np.full((last.bs - first.bs + 1, last.ms - first.ms + 1), np.nan, np.float32)
        for row in self.rows:  # a retake comes later, and replaces the first reading
            levels[row.bs - first.bs, np.subtract(row.ms, first.ms)] = levels_of(row)
        return first, levels


def levels_of(row: Probes) -> list[float]:
    """Give SNRs in dB: -inf with no PSS, and NaN for a reading that says nothing of the channel."""
    return [
        math.nan if status in SPOILT else -math.inf if snr_db is None else snr_db
        for status, snr_db in zip(row.status, row.snr_db, strict=True)
    ]


def with_sweeps(events: Iterable[Event]) -> Iterator[Event | Sweep]:
    """Yield `events`, with the probes of each sweep replaced by one `Sweep`."""
    sweep = None
    for event in events:
        if sweep and isinstance(event, Probes) and event.purpose == "sweep":
            sweep.rows.append(event)
            continue
        is_look_back = isinstance(event, Probes) and event.purpose == "look_back"
        if sweep and not (is_look_back or isinstance(event, Fault | Joined | Moved | Skipped)):
            if sweep.rows:
                yield sweep
            sweep = None
        if isinstance(event, SweepStarted):
            sweep = Sweep(event.time_s, event.pairs)
        else:
            yield event
    if sweep and sweep.rows:
        yield sweep


def whole_sweeps(
    events: Iterable[Event], grid: Grid, *, to_the_end: bool = False
) -> Iterator[tuple[int, float, Real]]:
    """Yield the episode, time and levels of each sweep of every serving pair, outside Mode II.

    Mode II's few sweeps are of outages, or repeat a stretch of the scene. Only a script measures
    after Mode II, so the events from there on are read only if `to_the_end` asks for that.
    """
    episode, is_mode_two = -1, False
    for event in with_sweeps(events):
        if isinstance(event, PhaseStarted | PhaseEnded):
            is_mode_two = isinstance(event, PhaseStarted) and event.mode == 2
        if is_mode_two and not to_the_end:
            return
        if is_mode_two:
            continue
        episode += isinstance(event, EpisodeStarted)
        if isinstance(event, Sweep):
            first, levels_db = event.levels_db()
            if first == (0, 0) and levels_db.shape == grid and not np.isnan(levels_db).any():
                yield max(episode, 0), event.time_s, levels_db

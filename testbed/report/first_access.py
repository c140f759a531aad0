"""Gathers the probes of first access from a run's events, so that they can be shown as a sweep."""

from dataclasses import dataclass

import numpy as np
from typing_extensions import override

from testbed.core.events import EpisodeStarted, Established, Event, Probes, SweepStarted
from testbed.core.interfaces import Real
from testbed.core.readings import Grid, Pair
from testbed.core.sweeps import Sweep, levels_of


@dataclass(kw_only=True)
class AccessMap(Sweep):
    """The few pairs that one first access read, on a map of all the pairs."""

    grid: Grid

    @property
    def coverage(self) -> str:
        """How much it read, such as `32 of 512 pairs`."""
        return f"{len({(row.bs, ms) for row in self.rows for ms in row.ms})} of {self.pairs} pairs"

    @override
    def levels_db(self) -> tuple[Pair, Real]:
        levels = np.full(self.grid, np.nan, np.float32)
        for row in self.rows:
            levels[row.bs, row.ms] = levels_of(row)
        return Pair(0, 0), levels


class AccessMaps:
    """An event consumer that keeps the `first` and the `latest` search for a first link."""

    def __init__(self, grid: Grid) -> None:
        self.first: AccessMap | None = None
        self.latest: AccessMap | None = None
        self._grid = grid
        self._is_opening = self._is_new = True

    def __call__(self, event: Event) -> None:
        """Note the next event. Coming back from an outage is left out."""
        match event:
            case EpisodeStarted():
                self._is_opening = self._is_new = True
            case SweepStarted():
                self._is_new = True
            case Established():
                self._is_opening = False
            case Probes(purpose="access") if self._is_opening:
                pairs = self._grid.bs_beams * self._grid.ms_beams
                # A search that hears nothing may go on for hours.
                if self.latest is None or self._is_new or len(self.latest.rows) >= pairs:
                    self.latest = AccessMap(event.time_s[0], pairs, grid=self._grid)
                self.latest.rows.append(event)
                self.first = self.first or self.latest
                self._is_new = False

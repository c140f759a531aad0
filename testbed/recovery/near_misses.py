"""Pairs that may have missed only by their readings' noise, and so deserve another."""

import heapq

from testbed.core.readings import Pair, Reading

_NEAR_DB = 0.4  # twice the scatter of a reading at the usual threshold
_FIRST_WAIT = 2  # probes


class NearMisses:
    """Says when to read each near miss again: ever less often, while its mean stays near.

    Without it, a search passes over the only pair that works if that pair barely does.
    """

    def __init__(self, workable_db: float) -> None:
        self._workable_db = workable_db
        self._probes = 0
        self._levels_db: dict[Pair, list[float]] = {}
        self._due: list[tuple[int, Pair]] = []

    def note(self, best: Reading, probes: int) -> None:
        """Take in the strongest reading of some probes."""
        self._probes += probes
        is_near = self._workable_db - _NEAR_DB < best.level_db < self._workable_db
        if is_near or best.pair in self._levels_db:
            levels_db = self._levels_db.setdefault(best.pair, [])
            levels_db.append(best.level_db)
            short_db = self._workable_db - sum(levels_db) / len(levels_db)
            if short_db < _NEAR_DB / len(levels_db) ** 0.25:
                wait = _FIRST_WAIT ** len(levels_db)
                heapq.heappush(self._due, (self._probes + wait, best.pair))

    def due(self) -> Pair | None:
        """Return a pair that is to be read again now, if there is one."""
        return (
            heapq.heappop(self._due)[1] if self._due and self._due[0][0] <= self._probes else None
        )

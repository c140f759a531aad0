"""First access: finds the best pair with no history and no sweep. See docs/first-access.md."""

from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from testbed.core.readings import SPOILT, Pair, Reading
from testbed.phy.codebook import Codebooks
from testbed.phy.patterns import Patterns

_LEVELS_DB = np.arange(0, 61, 3, dtype=np.float32)
_DEEPEST_DB = 30
_LOSSES_DB = np.arange(2 * _DEEPEST_DB + 1, dtype=np.float32)
_FLOOR_DB = -8


@lru_cache(maxsize=16)
def _losses_db(patterns: Patterns) -> NDArray[np.intp]:
    return np.rint(-10 * np.log10(patterns.overlap)).clip(0, _DEEPEST_DB).astype(np.intp)


class FirstAccess:
    """Names pairs to probe, one at a time, so as to come upon the best pair early."""

    def __init__(self, codebooks: Codebooks, rng: np.random.Generator) -> None:
        self.best: Reading | None = None
        """The strongest reading so far that is not spoilt, or None before there is one."""
        self._bs, self._ms = (_losses_db(each.patterns) for each in codebooks)
        size = len(self._bs) * len(self._ms)
        self._belief = np.ones((size, len(_LEVELS_DB)), np.float32)
        self._open = rng.uniform(0.9, 1, size).astype(np.float32)

    def note(self, reading: Reading) -> None:
        """Take in a reading of any pair. Spoilt readings and those of wide beams are ignored."""
        bs, ms = reading.pair
        if reading.status in SPOILT or not (0 <= bs < len(self._bs) and 0 <= ms < len(self._ms)):
            return
        if self.best is None or reading.level_db > self.best.level_db:
            self.best = reading
        self._open[bs * len(self._ms) + ms] = 0
        seen_db = max(reading.level_db, _FLOOR_DB)
        error_db = seen_db - np.maximum(_LEVELS_DB - _LOSSES_DB[:, None], _FLOOR_DB)
        if reading.status == "clipped":
            error_db = error_db.clip(0)
        table = (1 + (error_db / np.where(error_db > 0, 5, 3)) ** 2) ** -2
        table[:, seen_db - 2 > _LEVELS_DB] *= 0.02
        losses_db = (self._bs[bs, :, None] + self._ms[ms]).ravel()
        self._belief *= table.astype(np.float32).take(losses_db, axis=0)
        self._belief *= 1 / self._belief.max()
        self._belief += 1e-25

    def next_pair(self) -> Pair | None:
        """Name a pair that has been neither named nor read, or None if none is left."""
        worth = self._belief @ np.ones(len(_LEVELS_DB), np.float32) * self._open
        if not worth[index := int(worth.argmax())]:
            return None
        self._open[index] = 0
        return Pair(*divmod(index, len(self._ms)))

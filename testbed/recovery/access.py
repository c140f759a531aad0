"""First access: finds the best pair with no history and no sweep. See docs/first-access.md."""

import math
from typing import NamedTuple

import numpy as np

from testbed.core.interfaces import Real
from testbed.core.readings import SPOILT, Pair, Reading
from testbed.phy.codebook import Codebooks
from testbed.recovery.path_model import (
    FLOOR_DB,
    LEVEL_STEP_DB,
    LEVELS,
    NO_KNOWN_PATH_DB,
    cells_of,
    levels_db,
    likelihoods,
)

_LOWEST_LEVEL_DB, _HIGHEST_LEVEL_DB = 3, 90
# A path is found when its best pair is unlikely to be unread, and all within 3 dB of that are read.
_FOUND_BELOW, _CLOSE_REACH = 0.06, 0.05
_FEWEST_READINGS_A_PATH = 4
_MOST_PATHS = 4
_WEIGHED_AT_ONCE = 6  # readings, which bounds the time of one call
_SAME_BS_BONUS = 1.6  # switching the BS's beam costs a round trip
# The belief is scaled to lie between these, so that float32 neither overflows nor goes subnormal.
_MOST_BELIEF, _LEAST_BELIEF = 1e15, 1e-3


class _Path(NamedTuple):
    bs_cell: int
    ms_cell: int
    level_db: float


class FirstAccess:
    """Names pairs to probe, one at a time, so as to come upon the best pair early.

    It keeps a belief about the strongest path that it has not found yet: the direction at each
    end, and the level. Through the beams' side lobes, every reading bears on all of it.
    """

    def __init__(self, codebooks: Codebooks, rng: np.random.Generator) -> None:
        self.best: Reading | None = None
        """The strongest reading so far that is not spoilt, or None before there is one."""
        self._bs, self._ms = (cells_of(each.patterns) for each in codebooks)
        # 0 for a pair that has been named or read. The others differ a little, to break ties.
        self._untried = 1 - 0.05 * rng.random((len(self._bs.codes), len(self._ms.codes)), "f")
        self._readings: list[Reading] = []
        self._paths: list[_Path] = []
        self._lowest_db = _LOWEST_LEVEL_DB
        self._readings_at_last_path = 0
        self._start_again()

    def note(self, reading: Reading) -> None:
        """Take in a reading of any pair. Spoilt readings and those of wide beams are ignored."""
        (bs, ms), (bs_beams, ms_beams) = reading.pair, self._untried.shape
        if reading.status in SPOILT or not (0 <= bs < bs_beams and 0 <= ms < ms_beams):
            return
        self._untried[bs, ms] = 0
        if self.best is None or reading.level_db > self.best.level_db:
            self.best = reading
        if reading.status == "clipped" and not reading.is_heard:
            return
        self._readings.append(reading)
        self._unweighed.append(reading)
        level_db = min(reading.level_db, _HIGHEST_LEVEL_DB)
        if level_db >= self._lowest_db + 2 * LEVEL_STEP_DB:  # the levels follow the best reading
            self._lowest_db = LEVEL_STEP_DB * int(level_db // LEVEL_STEP_DB)
            self._start_again()
        self._weigh()

    def next_pair(self) -> Pair | None:
        """Name a pair that has been neither named nor read, or None if none is left."""
        chances = self._chances()
        if self._is_found(chances):
            self._explain_away(int(chances.argmax()))
            chances = self._chances()
        worth = np.linalg.multi_dot([self._bs.reach, chances, self._ms.reach.T]) * self._untried
        if self._readings:
            worth[self._readings[-1].pair.bs] *= _SAME_BS_BONUS
        pair = Pair(*divmod(int(worth.argmax()), worth.shape[1]))
        if not self._untried[pair]:
            return None
        self._untried[pair] = 0
        return pair

    def _start_again(self) -> None:
        """Go back to the prior. The readings are weighed anew over the next calls."""
        prior = np.outer(self._bs.prior, self._ms.prior * _MOST_BELIEF) + _LEAST_BELIEF
        self._belief = prior.reshape(-1, 1).repeat(LEVELS, axis=1)
        self._unweighed = sorted(self._readings, key=lambda reading: reading.level_db)

    def _weigh(self) -> None:
        """Update the belief with the newest reading, and the strongest that still wait."""
        for _ in range(min(len(self._unweighed), _WEIGHED_AT_ONCE)):
            reading = self._unweighed.pop()
            seen_db = round(min(max(reading.level_db, FLOOR_DB - 1), _HIGHEST_LEVEL_DB))
            fits = likelihoods(
                seen_db, reading.status == "clipped", self._lowest_db, self._known_db(reading.pair)
            )
            bs, ms = reading.pair
            codes = self._bs.codes[bs, :, None] + self._ms.codes[ms]
            self._belief *= fits.take(codes.ravel(), axis=0, mode="clip")
        self._belief *= _MOST_BELIEF / self._belief.max()
        self._belief += _LEAST_BELIEF

    def _known_db(self, pair: Pair) -> int:
        """What the paths that have been found add to a pair, rounded so that tables are reused."""
        power = 10 ** (NO_KNOWN_PATH_DB / 10)
        for bs_cell, ms_cell, level_db in self._paths:
            loss_db = self._bs.loss_db(pair.bs, bs_cell) + self._ms.loss_db(pair.ms, ms_cell)
            power += 10 ** ((level_db - loss_db) / 10)
        return 2 * round(5 * math.log10(power))

    def _chances(self) -> Real:
        """BS cells x MS cells: the belief in a path that would match or beat the best reading."""
        above_db = levels_db(self._lowest_db) - (self.best.level_db if self.best else -math.inf)
        beats = (above_db / LEVEL_STEP_DB + 0.5).clip(0.01, 1)
        return (self._belief @ beats).reshape(len(self._bs.prior), -1)

    def _is_found(self, chances: Real) -> bool:
        """Whether the path that the belief points to has almost surely had its best pair read."""
        if (
            self._unweighed
            or len(self._paths) == _MOST_PATHS
            or len(self._readings) < self._readings_at_last_path + _FEWEST_READINGS_A_PATH
            or not (self.best and self.best.level_db > 0)
        ):
            return False
        is_unread = (self._untried > 0).take(self._ms.owners, 1).take(self._bs.owners, 0)
        if (chances * is_unread).sum() > _FOUND_BELOW * chances.sum():
            return False
        bs_cell, ms_cell = divmod(int(chances.argmax()), chances.shape[1])
        reach = np.outer(self._bs.reach[:, bs_cell], self._ms.reach[:, ms_cell])
        return bool((reach * self._untried).max() < _CLOSE_REACH * reach.max())

    def _explain_away(self, cells: int) -> None:
        """Take a path as known, so that what it does not explain points to the next one."""
        level_db = np.average(levels_db(self._lowest_db), weights=self._belief[cells])
        self._paths.append(_Path(*divmod(cells, len(self._ms.prior)), float(level_db)))
        self._readings_at_last_path = len(self._readings)
        self._start_again()
        self._weigh()

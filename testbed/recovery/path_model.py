"""What first access expects to read, if a path comes from some direction at some level."""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from testbed.core.interfaces import Index, Real
from testbed.phy.patterns import Patterns

FLOOR_DB = -8  # half of the PSSs that are this weak are found
LEVEL_STEP_DB = 3
LEVELS = 8
NO_KNOWN_PATH_DB = -30

# A beam's loss towards a cell is kept as one integer, with whole steps of its variance in the
# high places, so that the sum of two ends' codes is the code of the pair.
_DEEPEST_DB = 24  # element errors fill a null that is deeper
_LOSSES = 2 * _DEEPEST_DB + 1
_VARIANCE_STEP_DB2, _VARIANCE_STEPS = 5, 4
_SHARPNESS = 4

# How a reading scatters about what is expected, as scales of a logistic distribution.
_LEAST_SCALE_DB = 1.2
_KNOWN_PATH_SCALE_DB = 1.5
_SCATTER_SCALE_DB = 2.5
_SCATTER_DB = -36  # all weak paths together, relative to the strongest


@dataclass(frozen=True, eq=False)
class Cells:
    """The directions of one array, divided into cells: two for each beam that is ever the best."""

    owners: Index
    """Each cell's best beam."""
    prior: Real
    """How likely a link's path is to lie in each cell."""
    codes: NDArray[np.int16]
    """Beams x cells: how far below the best beam each one is, as an index into `likelihoods`."""
    reach: Real
    """Beams x cells: 1 where the beam is the best, and falling fast to 0 where it is weaker."""

    def loss_db(self, beam: int, cell: int) -> int:
        """Tell how much weaker a path in `cell` is on `beam` than on its best beam."""
        return int(self.codes.item(beam, cell) % _LOSSES)


@lru_cache(maxsize=16)
def cells_of(patterns: Patterns) -> Cells:
    """Divide the directions of `patterns` into cells."""
    best, owner = patterns.gains.max(axis=0) + 1e-12, patterns.gains.argmax(axis=0)
    # A direction counts for more where the array hears it well, since only those make links.
    weights = patterns.prior * best / best.max() + 1e-12
    found = []
    for beam in np.unique(owner):
        own = np.flatnonzero(owner == beam)
        shares = patterns.gains[:, own] / best[own]
        for half in _halves(shares, weights[own]):
            found.append((beam, *_summary(shares[:, half], weights[own][half])))
    owners, prior, codes, reach = (np.stack(each, axis=-1) for each in zip(*found, strict=True))
    return Cells(owners, (prior / prior.max()).astype(np.float32), codes, reach)


def _halves(shares: Real, weights: Real) -> list[Index]:
    """Split directions into two equally likely sets that the beams tell apart best."""
    amplitudes = np.sqrt(shares)
    amplitudes -= np.average(amplitudes, 1, weights, keepdims=True)
    axis = np.linalg.svd(amplitudes * np.sqrt(weights), full_matrices=False)[0][:, 0]
    order = (axis @ amplitudes).argsort(kind="stable")
    is_first = weights[order].cumsum() - weights[order] / 2 < weights.sum() / 2
    return [half for half in (order[is_first], order[~is_first]) if len(half)]


def _summary(shares: Real, weights: Real) -> tuple[float, NDArray[np.int16], Real]:
    """One cell's prior, and every beam's code and reach for it."""
    total = weights.sum()
    weights = weights / total
    losses_db = -10 * np.log10(shares + 10 ** (-_DEEPEST_DB / 10))
    mean_db = losses_db @ weights
    variance = (losses_db - mean_db[:, None]) ** 2 @ weights
    steps = np.rint(variance / _VARIANCE_STEP_DB2).clip(0, _VARIANCE_STEPS)
    codes = np.rint(mean_db).clip(0, _DEEPEST_DB) + _LOSSES * steps
    reach = np.maximum(shares**_SHARPNESS @ weights, 1e-7)
    return total, codes.astype(np.int16), reach.astype(np.float32)


def levels_db(lowest_db: int) -> Real:
    """List the SNRs that a path is supposed to have on its best pair."""
    return lowest_db + LEVEL_STEP_DB * np.arange(LEVELS, dtype=np.float32)


@lru_cache(maxsize=512)
def likelihoods(seen_db: int, is_clipped: bool, lowest_db: int, known_db: int) -> Real:
    """Give codes x levels: how well each path fits a reading, from 1 down to 1e-4.

    `seen_db` is below `FLOOR_DB` if no PSS was heard. `known_db` is what the paths that have
    been found already add to the reading.
    """
    expected_db, scale_db = _expected_db(lowest_db, known_db)

    def chance(mean_db: Real, scale: Real | float) -> Real:
        def below(level_db: float) -> Real:
            return 0.5 + 0.5 * np.tanh((level_db - mean_db) / (2 * scale))

        if seen_db < FLOOR_DB:
            return below(FLOOR_DB)
        return (1 if is_clipped else below(seen_db + 0.5)) - below(seen_db - 0.5)

    # One reading in five is raised by another path, and one in a hundred may be anything.
    fit = 0.8 * chance(expected_db, scale_db) + 0.2 * chance(expected_db + 5, 3)
    fit = fit + 0.01 * chance(expected_db, 6) + 1e-12
    if known_db == NO_KNOWN_PATH_DB:  # the strongest path is at least as strong as any reading
        fit[..., levels_db(lowest_db) < seen_db - 2] *= 0.05
    return np.maximum(fit / fit.max(), 1e-4).reshape(-1, LEVELS)


@lru_cache(maxsize=128)
def _expected_db(lowest_db: int, known_db: int) -> tuple[Real, Real]:
    """Variances x losses x levels: the reading that is expected, and its scale."""
    variances = _VARIANCE_STEP_DB2 * np.arange(2 * _VARIANCE_STEPS + 1, dtype=np.float32)
    losses_db = np.arange(_LOSSES, dtype=np.float32)[:, None]
    peak = 10 ** (levels_db(lowest_db) / 10)
    path, scatter = peak * 10 ** (-losses_db / 10), peak * 10 ** (_SCATTER_DB / 10)
    known = 10 ** (known_db / 10)
    total = path + scatter + known
    squared = (
        path**2 * (variances[:, None, None] / 4 + (0.03 * losses_db) ** 2)
        + (scatter * _SCATTER_SCALE_DB) ** 2
        + (known * _KNOWN_PATH_SCALE_DB) ** 2
    )
    return 10 * np.log10(total), np.sqrt(_LEAST_SCALE_DB**2 + squared / total**2)

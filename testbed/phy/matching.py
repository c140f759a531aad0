"""The test that decides whether a symbol holds a known sequence, and its false-alarm rate.

The score is the share of the power on the sequence's own subcarriers that matches it, so no gain,
gain change or neighbouring signal moves the threshold. On noise it is Beta(1, 126).
"""

import math

import numpy as np
from scipy import fft

from testbed.core.interfaces import Complex, Real
from testbed.phy.arrays import phasors
from testbed.phy.ssb import FFT_SIZE, LENGTH, SUBCARRIERS

# Windows open this many samples into the cyclic prefix, so that earlier paths fit too.
EARLY = 6
_BINS = SUBCARRIERS % FFT_SIZE


def subcarriers(windows: Complex) -> Complex:
    """Transform windows of samples, and keep the 127 subcarriers of the PSS and SSS."""
    return fft.fft(windows)[..., _BINS]


def derotation(cfo_subcarriers: float | Real, count: int = FFT_SIZE) -> Complex:
    """Return what to multiply `count` samples by, to remove each frequency offset."""
    return phasors(np.multiply.outer(cfo_subcarriers, np.arange(count) * (-2 * np.pi / FFT_SIZE)))


def delay_ramps(delays: Real) -> Complex:
    """Return the phase ramps (subcarriers x delays) that undo delays given in samples."""
    return phasors(np.outer(SUBCARRIERS, delays) * (2 * np.pi / FFT_SIZE))


def match_scores(received: Complex, references: Complex) -> Real:
    """Score `received` (... x subcarriers) against each unit-modulus column of `references`."""
    magnitude = np.abs(received) + 1e-30
    # A tone puts its power on a few subcarriers; cap them so that it cannot pass for a match.
    capped = np.minimum(magnitude, magnitude.sum(axis=-1, keepdims=True) * (2 / LENGTH))
    energy = (capped * capped).sum(axis=-1, keepdims=True) * LENGTH + 1e-30
    return np.abs((received * (capped / magnitude)) @ references) ** 2 / energy


def score_threshold(false_alarm: float, trials: float, free_axes: int = 0) -> float:
    """Return the score that noise exceeds with probability `false_alarm` in `trials` cells.

    Maximising over a continuous axis (timing, frequency) finds more peaks than one in each
    resolution cell. By Rice's formula, each of the `free_axes` gives sqrt(pi T / 3) times as many,
    at a threshold of T times the noise.
    """
    level = math.log(trials / false_alarm)
    level += free_axes / 2 * math.log(math.pi * level / 3)
    return 1 - math.exp(-level / (LENGTH - 1))

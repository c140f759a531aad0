"""Estimates SNR from one PSS symbol whose timing is roughly known.

Any channel that fits in the cyclic prefix lies in a small subspace of the 127 subcarriers. Power
inside it is signal; what is left over is noise and interference. SNR is per subcarrier.
"""

from collections import deque
from functools import cache
from typing import NamedTuple

import numpy as np
from scipy import fft

from testbed.core.interfaces import Complex, Real
from testbed.phy import ssb
from testbed.phy.matching import EARLY, delay_ramps, derotation, match_scores, subcarriers
from testbed.phy.ssb import CP, FFT_SIZE, LENGTH, SUBCARRIERS

_NEAR_PEAK = delay_ramps(EARLY + np.array([-1 / 3, 0, 1 / 3]))
_POOLED = 63
_AGREEMENT = 0.4  # four standard deviations of one symbol's estimate


@cache
def _channel_basis() -> Complex:
    """Orthonormal columns that span every delay within the cyclic prefix to -60 dB."""
    vectors, strengths, _ = np.linalg.svd(delay_ramps(np.arange(0, CP + 0.1, 0.25)).conj())
    return np.ascontiguousarray(vectors[:, : np.count_nonzero(strengths > 1e-3 * strengths[0])])


class Fit(NamedTuple):
    """One row for each window."""

    score: Real
    power: Real
    noise: Real
    channel: Complex
    smoothed: Complex


class PssMeter:
    """Measures windows that open `EARLY` samples before a PSS at one frequency offset."""

    def __init__(self, n_id_2: int, cfo_subcarriers: float) -> None:
        self.cfo_subcarriers = cfo_subcarriers
        self._sequence = ssb.pss(n_id_2)
        self._derotation = derotation(cfo_subcarriers)
        basis = _channel_basis()
        self._to_taps, self._from_taps = basis.conj(), basis.T
        # The receiver's DC offset is fitted along with the channel. Subtracting the window's mean
        # instead would take a subcarrier's worth of signal with it and cap SNR near 21 dB.
        self._dc = subcarriers(self._derotation) * self._sequence
        unexplained = self._dc - self._dc @ self._to_taps @ self._from_taps
        self._to_dc = unexplained.conj() / (np.vdot(unexplained, unexplained).real + 1e-3)

    def fit(self, windows: Complex) -> Fit:
        channel = subcarriers(windows * self._derotation) * self._sequence
        channel -= (channel @ self._to_dc)[:, None] * self._dc
        taps = channel @ self._to_taps
        smoothed = taps @ self._from_taps
        noise = energy(channel - smoothed) / (LENGTH - taps.shape[1] - 1) + 1e-30
        power = np.maximum(energy(taps) - taps.shape[1] * noise, noise) / LENGTH
        score = match_scores(channel, _NEAR_PEAK).max(axis=1)
        return Fit(score, power, noise, channel, smoothed)

    def cfo_error(self, fit: Fit, row: int) -> float:
        """The offset left in one window, in subcarriers: the turn from one half to the other."""
        grid = np.zeros((2, FFT_SIZE), np.complex64)
        grid[:, SUBCARRIERS] = np.array([fit.channel[row], fit.smoothed[row]]) * self._sequence
        received, expected = fft.ifft(grid).reshape(2, 2, -1)
        first, second = np.vecdot(expected, received)
        return float(np.angle(second * first.conjugate())) / np.pi


class NoiseFloor:
    """Pools recent captures' noise, which is what makes a single symbol's SNR uncertain."""

    def __init__(self) -> None:
        self._recent: deque[float] = deque(maxlen=_POOLED)

    def steadied(self, noise: list[float]) -> list[float]:
        """The pooled figure for each estimate that agrees with it. Others are left as they are."""
        self._recent.extend(noise)
        floor = sorted(self._recent)[len(self._recent) // 2]
        return [floor if abs(each - floor) < _AGREEMENT * floor else each for each in noise]


def energy(rows: Complex) -> Real:
    return np.vecdot(rows, rows).real

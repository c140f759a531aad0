"""Estimates the power and SNR of a PSS or SSS symbol whose timing is roughly known.

Any channel that fits in the cyclic prefix lies in a small subspace of the 127 subcarriers. Power
inside it is signal; what is left over is noise, interference and distortion. Both are per
subcarrier.
"""

from functools import cache
from typing import NamedTuple

import numpy as np
from scipy import fft

from testbed.core.interfaces import Complex, Real
from testbed.phy.matching import EARLY, delay_ramps, derotation, match_scores, subcarriers
from testbed.phy.ssb import CP, FFT_SIZE, LENGTH, SUBCARRIERS

_NEAR_PEAK = delay_ramps(EARLY + np.array([-1 / 3, 0, 1 / 3]))


@cache
def _channel_basis() -> Complex:
    """Return orthonormal columns that span every delay within the cyclic prefix, to -60 dB."""
    vectors, strengths, _ = np.linalg.svd(delay_ramps(np.arange(0, CP + 0.1, 0.25)).conj())
    return np.ascontiguousarray(vectors[:, : np.count_nonzero(strengths > 1e-3 * strengths[0])])


class Fit(NamedTuple):
    """The channel fitted to some windows, with one value or one row of subcarriers for each.

    `score` is how well the known sequence matches. `channel` is the raw estimate, and `smoothed` is
    the part of it that fits in the cyclic prefix.
    """

    score: Real
    power: Real
    noise: Real
    channel: Complex
    smoothed: Complex


class SymbolMeter:
    """Measures windows that open `EARLY` samples before a symbol, at one frequency offset.

    `sequences` is the symbol's own, or a row for each of several symbols that are fitted at once.
    """

    def __init__(self, sequences: Real, cfo_subcarriers: float) -> None:
        self.cfo_subcarriers = cfo_subcarriers
        self._sequences = sequences
        self._derotation = derotation(cfo_subcarriers)
        basis = _channel_basis()
        self._to_taps = basis.conj()
        self._from_taps = basis.T
        # The receiver's DC offset is fitted along with the channel. Subtracting the window's mean
        # instead would take a subcarrier's worth of signal with it and cap SNR near 21 dB.
        self._dc = subcarriers(self._derotation) * sequences
        unexplained = self._dc - self._dc @ self._to_taps @ self._from_taps
        self._to_dc = unexplained / (energy(unexplained)[..., None] + np.float32(1e-3))

    def fit(self, windows: Complex) -> Fit:
        """Fit the channel in each window, and split its power into signal and noise."""
        channel = subcarriers(windows * self._derotation) * self._sequences
        channel -= np.vecdot(self._to_dc, channel)[..., None] * self._dc
        shape = channel.shape[:-1]
        channel = channel.reshape(-1, LENGTH)
        taps = channel @ self._to_taps
        smoothed = taps @ self._from_taps
        noise = energy(channel - smoothed) / (LENGTH - taps.shape[1] - 1) + 1e-30
        power = np.maximum(energy(taps) - taps.shape[1] * noise, noise) / LENGTH
        score = match_scores(channel, _NEAR_PEAK).max(axis=1)
        return Fit(
            score.reshape(shape),
            power.reshape(shape),
            noise.reshape(shape),
            channel.reshape(*shape, LENGTH),
            smoothed.reshape(*shape, LENGTH),
        )

    def cfo_error(self, fit: Fit, *window: int) -> float:
        """Estimate the frequency offset that is left in one window, in subcarriers.

        It shows as a change of phase from the symbol's first half to its second.
        """
        grid = np.zeros((2, FFT_SIZE), np.complex64)
        sequence = self._sequences[window[1:]]
        grid[:, SUBCARRIERS] = np.array([fit.channel[window], fit.smoothed[window]]) * sequence
        received, expected = fft.ifft(grid).reshape(2, 2, -1)
        first, second = np.vecdot(expected, received)
        return float(np.angle(second * first.conjugate())) / np.pi


def energy(rows: Complex) -> Real:
    """Return the sum of squared magnitudes along the last axis."""
    return np.vecdot(rows, rows).real

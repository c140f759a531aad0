"""Measures noise where the burst is silent.

What is left of a symbol once its channel is fitted also holds distortion, which grows with the
signal and would cap SNR near 50 dB. The gaps between the symbols hold none.
"""

from collections import deque

import numpy as np
from scipy import fft

from testbed.core.interfaces import Complex, Real
from testbed.phy.ssb import FFT_SIZE

GAP_WINDOW = 128
# Where those windows open, from the start of the PSS. They stay clear of echoes within the prefix.
GAP_OPENINGS = np.array([268, 332, 396, 816, 872])
# The variance of a sample that rounding to 12 bits adds.
QUANTISATION = 1 / 6 / 2048**2

_HANN = np.sin(np.pi * np.arange(GAP_WINDOW) / GAP_WINDOW) ** 2
# Scaled so that a bin's power is that of one of a symbol's subcarriers.
_TAPER = (_HANN * np.sqrt(FFT_SIZE / np.sum(_HANN**2) / len(GAP_OPENINGS))).astype(np.float32)
_BAND = np.arange(-GAP_WINDOW // 4, GAP_WINDOW // 4)
_TONE_LIMIT = 3.5  # times the median bin
_POOLED = 63
_AGREEMENT = 0.4  # over four standard deviations of one capture's estimate


def gap_noise(windows: Complex, cfo_subcarriers: float) -> Real:
    """Measure each capture's noise per subcarrier in `windows`, leaving out bins with a tone."""
    band = _BAND + round(cfo_subcarriers * GAP_WINDOW / FFT_SIZE)
    spectra = fft.fft(windows * _TAPER, overwrite_x=True)[..., band]
    powers = np.sort(np.square(np.abs(spectra)).sum(axis=1))
    is_noise = powers <= _TONE_LIMIT * powers[:, len(band) // 2, None]
    return np.maximum(np.vecdot(powers, is_noise) / is_noise.sum(axis=1), QUANTISATION * FFT_SIZE)


class NoiseFloor:
    """The median noise of recent captures.

    Most of the uncertainty in one capture's SNR comes from its noise estimate, so pooling helps.
    """

    def __init__(self) -> None:
        self.level: float | None = None
        self._recent: deque[float] = deque(maxlen=_POOLED)

    def add(self, noise: list[float]) -> None:
        """Add the noise of some captures to the pool."""
        if noise:
            self._recent.extend(noise)
            self.level = sorted(self._recent)[len(self._recent) // 2]

    def best_estimate(self, noise: float, leftover: float) -> float:
        """Choose the noise for a capture's SNR: the pooled level, unless `noise` clearly differs.

        A rise counts only if it also shows in `leftover`, which is what remains after the symbols
        are fitted.
        """
        if self.level is None:
            return noise
        if noise > self.level * (1 + _AGREEMENT):
            noise = min(noise, max(leftover, self.level))
        return self.level if abs(noise - self.level) < _AGREEMENT * self.level else noise

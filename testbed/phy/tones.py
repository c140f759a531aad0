"""Subtracts interfering tones from captures, so that each costs only a sliver of the band.

Left in, a tone between two subcarriers would leak into all of them.
"""

import numpy as np
from numpy.typing import NDArray
from scipy import fft

from testbed.core.interfaces import Complex
from testbed.phy.ssb import PERIOD

# A tone's bin against the mean bin, in power. The burst's own peaks reach 13.
_PROMINENCE = 32
_MOST_TONES = 6


def without_tones(captures: Complex) -> Complex:
    """Return `captures` (rows x time) with their DC offset and any tones removed."""
    cleaned = captures - captures.sum(axis=1, keepdims=True) * np.float32(1 / captures.shape[1])
    for row in _has_tone(fft.fft(cleaned[:, :PERIOD])).nonzero()[0]:
        samples = captures[row].copy()  # taking out the mean would bend a tone near DC
        for _ in range(_MOST_TONES):
            if not _has_tone(spectrum := fft.fft(samples[:PERIOD])):
                break
            samples -= _strongest_tone(samples, spectrum)
        cleaned[row] = samples - samples.mean()
    return cleaned


def _has_tone(spectra: Complex) -> NDArray[np.bool_]:
    levels = np.abs(spectra)
    return levels.max(axis=-1) ** 2 > np.vecdot(levels, levels) * (_PROMINENCE / PERIOD)


def _strongest_tone(samples: Complex, spectrum: Complex) -> Complex:
    peak_bin = int(np.abs(spectrum).argmax())
    below, peak, above = spectrum.take(peak_bin + np.arange(-1, 2), mode="wrap").tolist()
    cycles = (peak_bin + ((below - above) / (2 * peak - below - above)).real) / PERIOD
    turns = 2j * np.pi * np.arange(len(samples))
    # What error is left shows as a turn of phase between the two halves.
    first, second = (samples * np.exp(-cycles * turns)).reshape(2, -1).sum(axis=1)
    cycles += np.angle(second * first.conjugate()) / (np.pi * len(samples))
    wave = np.exp(cycles * turns)
    return wave * (np.vdot(wave, samples) / len(samples))

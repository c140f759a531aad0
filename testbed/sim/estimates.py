"""Models what the MS would read at a given true SNR, without making any samples."""

import math
from collections.abc import Iterator
from itertools import chain

from testbed.core.readings import Pair, Reading
from testbed.phy.ssb import FFT_SIZE, LENGTH
from testbed.sim.devices import NOISE_DBFS
from testbed.sim.scene import Stream, generator

_FLOOR = 10 ** (-8 / 10)  # the SNR at which half of all PSS are found
_SUBCARRIERS = 2 * LENGTH  # of the PSS and the SSS
_FITTED_SHARE = 0.11  # of the noise, which passes for the channel
_POOLED_NOISE_ERROR = 0.012


class Estimator:
    """Turns true SNRs into readings, with the real estimator's noise and detection floor.

    `stretch` chooses the random stream. Turn `adds_noise` off for levels that were measured, which
    have noise of their own.
    """

    def __init__(self, rx_gain_db: float, seed: int, stretch: int, adds_noise: bool = True) -> None:
        self._rng = generator(seed, Stream.NOISE, stretch)
        self._spread = float(adds_noise)
        self._noise_dbfs = NOISE_DBFS + rx_gain_db + 10 * math.log10(LENGTH / FFT_SIZE)
        self._floor = _FLOOR * adds_noise
        self._normal = chain.from_iterable(self._normals())

    def read(self, pair: Pair, time_s: float, true_db: float) -> Reading:
        """Return a reading of `pair`, whose true SNR is `true_db`."""
        snr = 10 ** (true_db / 10)
        variance = (2 * snr + _FITTED_SHARE) / _SUBCARRIERS + (_POOLED_NOISE_ERROR * snr) ** 2
        snr += self._spread * math.sqrt(variance) * next(self._normal)
        time_s = round(time_s * 1e7) / 1e7  # several times quicker than rounding to decimals
        if snr <= self._floor:
            return Reading(pair, time_s, "not_detected", None)
        snr_db = round(1000 * math.log10(snr)) / 100
        power_dbfs = round(100 * (snr_db + self._noise_dbfs)) / 100
        return Reading(pair, time_s, "detected", snr_db, power_dbfs)

    def _normals(self) -> Iterator[list[float]]:
        while True:
            yield self._rng.standard_normal(1024).tolist()

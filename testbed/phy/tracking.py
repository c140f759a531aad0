"""Measures the BS's repeating burst in short captures, after acquiring it once.

Captures need not join up or carry a timestamp, as a Pluto's do not: each is one period and one
symbol long, so it holds a whole PSS, which one circular correlation locates. That follows any
sample-clock drift. Frequency is tracked from capture to capture.
"""

import math

import numpy as np
from scipy import fft

from testbed.core.interfaces import Complex, Real
from testbed.core.readings import Status
from testbed.phy import ssb
from testbed.phy.acquisition import find_pss
from testbed.phy.matching import EARLY, derotation, score_threshold
from testbed.phy.snr import Fit, NoiseFloor, PssMeter, energy
from testbed.phy.ssb import FFT_SIZE, LENGTH, PERIOD

CAPTURE = PERIOD + FFT_SIZE
CLIP_LEVEL = 2047 / 2048
_THRESHOLD = score_threshold(1e-5, PERIOD * LENGTH / FFT_SIZE, free_axes=1)
_WINDOW = np.arange(FFT_SIZE)

# Variances of the frequency estimate, in subcarriers squared.
_VARIANCE_AT_UNIT_SNR = 0.3 / LENGTH
_DRIFT_VARIANCE = 1e-6
_UNKNOWN_VARIANCE = 1.0
_RETUNE_SUBCARRIERS = 0.002  # leaks less than -48 dB between subcarriers

# A miss this much louder than earlier misses may be the burst on another frequency.
_LOUD = 1.15
_MISSES_BETWEEN_SEARCHES = 256

Measurement = tuple[Status, float | None]


class Tracker:
    def __init__(self, cell_id: int, max_cfo_subcarriers: float) -> None:
        self.acquisitions = 0
        self.cfo_subcarriers = 0.0
        self._n_id_2, self._max_cfo = cell_id % 3, max_cfo_subcarriers
        self._filter = fft.fft(ssb.symbol(ssb.pss(self._n_id_2)), PERIOD).conj()
        self._variance = _UNKNOWN_VARIANCE
        self._floor, self._quiet_energy = NoiseFloor(), 0.0
        self._misses = 0
        self._tune()

    def measure(self, captures: Complex) -> list[Measurement]:
        """The status and SNR in dB of each row of `captures` (rows x `CAPTURE`)."""
        fit, clipped = self._analyse(captures)
        noise = self._floor.steadied(fit.noise.tolist())
        rows = zip(fit.score.tolist(), fit.power.tolist(), noise, clipped, strict=True)
        return [_measurement(*row) for row in rows]

    def powers(self, captures: Complex) -> tuple[Real, list[Status]]:
        """Each PSS's power against full scale, which is near 0 if it is not detected."""
        fit, clipped = self._analyse(captures)
        rows = zip(fit.score.tolist(), clipped, strict=True)
        return fit.power * (LENGTH / FFT_SIZE**2), [
            _measurement(score, 1, 1, clip)[0] for score, clip in rows
        ]

    def _analyse(self, captures: Complex) -> tuple[Fit, list[bool]]:
        clipped = np.abs(captures.view(np.float32)).max(axis=1) >= CLIP_LEVEL
        centred = captures - captures.sum(axis=1, keepdims=True) * np.float32(1 / CAPTURE)
        fit = self._follow(centred)
        if fit.score.max() > _THRESHOLD:
            self._misses = 0
        elif self._reacquire(centred):
            fit = self._follow(centred)
        return fit, clipped.tolist()

    def _follow(self, captures: Complex) -> Fit:
        """Fit every capture, and again if the best shows that the frequency has moved."""
        for _ in range(4):
            fit = self._fit(captures)
            best = int(fit.score.argmax())
            if fit.score[best] <= _THRESHOLD:
                break
            snr = float(fit.power[best] / fit.noise[best])
            moved = self._update_frequency(self._meter.cfo_error(fit, best), snr)
            leaked_to_noise = (math.pi * moved) ** 2 / 3 * snr
            if leaked_to_noise < 0.02:
                break
        return fit

    def _fit(self, captures: Complex) -> Fit:
        spectra = fft.fft(captures[:, :PERIOD] * self._derotation, overwrite_x=True)
        spectra *= self._filter
        starts = np.abs(fft.ifft(spectra, overwrite_x=True)).argmax(axis=1)
        openings = (starts - EARLY) % PERIOD + np.arange(0, captures.size, CAPTURE)
        return self._meter.fit(captures.take(openings[:, None] + _WINDOW))

    def _update_frequency(self, error: float, snr: float) -> float:
        """One Kalman step. Returns how far the meter was retuned."""
        surprise = self._meter.cfo_subcarriers + error - self.cfo_subcarriers
        noise = _VARIANCE_AT_UNIT_SNR / snr
        self._variance += _DRIFT_VARIANCE
        if surprise**2 > 9 * (self._variance + noise):
            self._variance = surprise**2
        gain = self._variance / (self._variance + noise)
        self.cfo_subcarriers += gain * surprise
        self._variance *= 1 - gain
        moved = self.cfo_subcarriers - self._meter.cfo_subcarriers
        if abs(moved) < _RETUNE_SUBCARRIERS:
            return 0
        self._tune()
        return moved

    def _reacquire(self, misses: Complex) -> bool:
        """Search every frequency, but only when it may pay: most misses are beams facing away."""
        energies = energy(misses)
        loudest = int(energies.argmax())
        self._misses += len(misses)
        due = self._variance == _UNKNOWN_VARIANCE or self._misses >= _MISSES_BETWEEN_SEARCHES
        if due or energies[loudest] > _LOUD * self._quiet_energy:
            self._misses = 0
            if peaks := find_pss(misses[loudest], self._max_cfo, [self._n_id_2], 1e-5):
                self.acquisitions += 1
                self.cfo_subcarriers, self._variance = peaks[0].cfo_subcarriers, _UNKNOWN_VARIANCE
                self._tune()
                return True
        self._learn_quiet(energies)
        return False

    def _learn_quiet(self, energies: Real) -> None:
        level = float(energies.sum()) / len(energies)
        self._quiet_energy += (level - self._quiet_energy) * (0.1 if self._quiet_energy else 1)

    def _tune(self) -> None:
        self._meter = PssMeter(self._n_id_2, self.cfo_subcarriers)
        self._derotation = derotation(self.cfo_subcarriers, PERIOD)


def _measurement(score: float, power: float, noise: float, clipped: bool) -> Measurement:
    if score <= _THRESHOLD:
        return ("clipped" if clipped else "not_detected"), None
    return ("clipped" if clipped else "detected"), round(10 * math.log10(power / noise), 2)

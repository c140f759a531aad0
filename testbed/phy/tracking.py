"""Follows the BS's burst from capture to capture, and says what each capture holds."""

import math
from collections.abc import Iterator, Sequence
from itertools import compress
from typing import NamedTuple

import numpy as np

from testbed.core.interfaces import Complex, Real
from testbed.core.readings import SOUND, Status
from testbed.phy.acquisition import find_pss
from testbed.phy.burst_meter import Burst, BurstMeter, Bursts, gaps_of
from testbed.phy.cell_id import cell_id_of
from testbed.phy.matching import EARLY
from testbed.phy.noise import QUANTISATION, NoiseFloor
from testbed.phy.snr import energy
from testbed.phy.ssb import FFT_SIZE, LENGTH, PERIOD, SSS_DELAY
from testbed.phy.tones import without_tones

CLIP_LEVEL = 2047 / 2048
_TO_FULL_SCALE = LENGTH / FFT_SIZE**2  # from the power of one subcarrier to that of the PSS's band

# Variances of the frequency estimate, in subcarriers squared.
_VARIANCE_AT_UNIT_SNR = 0.3 / LENGTH
_DRIFT_VARIANCE = 1e-6
_UNKNOWN_VARIANCE = 1.0
_RETUNE_SUBCARRIERS = 0.002  # leaks less than -48 dB between subcarriers

# A miss this much louder than earlier misses may be the burst on another frequency.
_LOUD = 1.15
_MISSES_BETWEEN_SEARCHES = 256
_JAMMED = 2.5
_LEFT_OVER = 1.6
# Noise is even from block to block. A burst of 3 dB SNR makes one twice as loud as another.
_BLOCK = 128
_UNEVEN = 2.0


class Measurement(NamedTuple):
    """The status, SNR and powers of one capture.

    Powers are in the PSS's band, against full scale at the bench's own gain.

    `power` is near 0 without a PSS. `noise` is None where this capture could not measure it.
    `is_clean` is false if either symbol holds more than the noise that the gaps show.
    """

    status: Status
    snr_db: float | None
    power: float
    noise: float | None
    other_cell_id: int | None = None
    is_clean: bool = True

    @property
    def power_dbfs(self) -> float | None:
        """The signal's power in dB against full scale, or None if our burst was not found."""
        return None if self.snr_db is None else round(10 * math.log10(self.power), 2)


class Tracker:
    """Measures captures, while it acquires and tracks the frequency offset of one cell."""

    def __init__(self, cell_id: int, max_cfo_subcarriers: float) -> None:
        self.acquisitions = 0
        self.cfo_subcarriers = 0.0
        self._cell_id = cell_id
        self._max_cfo = max_cfo_subcarriers
        self._variance = _UNKNOWN_VARIANCE
        self._floor = NoiseFloor()
        self._quiet_energy = 0.0
        self._misses = 0
        self._tune()

    def measure(self, captures: Complex, backoff_db: float = 0) -> list[Measurement]:
        """Measure each row of `captures` (rows x `CAPTURE`).

        `backoff_db` is how far the RX gain was lowered for them. A receiver is noisier at less
        gain, so such captures are compared with the noise at full gain. That keeps their SNRs in
        the same order as their powers.
        """
        clipped = _is_clipped(captures)
        cleaned = without_tones(captures)
        bursts = self._follow(cleaned)
        if any(burst.is_ours for burst in bursts.rows):
            self._misses = 0
        elif self._reacquire(cleaned):
            bursts = self._follow(cleaned)
        rows = zip(cleaned, bursts.rows, clipped, strict=True)
        found = [self._classify(*row) for row in rows]
        noises = self._meter.noise(cleaned, bursts)
        if not backoff_db:
            shows_noise = [status == "detected" for status, _ in found]  # a dead feed has less
            if any(clipped):
                shows_noise = np.logical_or(shows_noise, _has_quiet_gaps(captures, bursts)).tolist()
            self._floor.add(list(compress(noises, shows_noise)))
        return [
            self._measurement(*row, backoff_db)
            for row in zip(found, bursts.rows, noises, strict=True)
        ]

    def _measurement(
        self, found: tuple[Status, int | None], burst: Burst, noise: float, backoff_db: float
    ) -> Measurement:
        (status, other_cell_id) = found
        scale = 10 ** (backoff_db / 10)
        # Less gain never adds noise against full scale, so more than at full gain is from outside.
        is_jammed = min(noise, burst.leftover) > _JAMMED * (self._floor.level or 0)
        if status in SOUND and not backoff_db:
            floor = self._floor.best_estimate(noise, burst.leftover)
            own_noise = floor * _TO_FULL_SCALE
        elif status in SOUND and is_jammed:
            floor, own_noise = noise * scale, noise * scale * _TO_FULL_SCALE
        else:
            floor, own_noise = self._floor.level or noise * scale, None
        power = burst.power * scale
        snr_db = round(10 * math.log10(power / floor), 2) if burst.is_ours else None
        is_clean = burst.symbols_agree and burst.leftover < _LEFT_OVER * noise
        power *= _TO_FULL_SCALE
        return Measurement(status, snr_db, power, own_noise, other_cell_id, is_clean)

    def _classify(self, capture: Complex, burst: Burst, clipped: bool) -> tuple[Status, int | None]:
        if clipped:
            return "clipped", None
        if burst.is_ours:
            return "detected", None
        blocks = energy(capture.reshape(-1, _BLOCK)).tolist()
        is_uneven = max(blocks) > _UNEVEN * (min(blocks) + _BLOCK * QUANTISATION)
        if is_uneven or burst.has_pss:
            for cell_id, _ in self._cells(capture, (0, 1, 2)):
                if cell_id != self._cell_id:
                    return "other_cell", cell_id
        return ("damaged" if is_uneven else "not_detected"), None

    def _follow(self, captures: Complex) -> Bursts:
        """Fit every capture, and again if the best shows that the frequency has moved."""
        for _ in range(4):
            bursts = self._meter.fit(captures)
            snrs = [burst.is_ours * burst.power / burst.leftover for burst in bursts.rows]
            if not (snr := max(snrs)):
                break
            moved = self._update_frequency(self._meter.cfo_error(bursts, snrs.index(snr)), snr)
            leaked_to_noise = (math.pi * moved) ** 2 / 3 * snr
            if leaked_to_noise < 0.02:
                break
        return bursts

    def _update_frequency(self, error: float, snr: float) -> float:
        """Take one Kalman step on the frequency offset. Return how far the meter was retuned."""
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
        self._misses += len(misses)
        due = self._variance == _UNKNOWN_VARIANCE or self._misses >= _MISSES_BETWEEN_SEARCHES
        if due or energies.max() > _LOUD * self._quiet_energy:
            self._misses = 0
            for row in (-energies).argsort()[:3]:  # the loudest may be damaged
                for cell_id, cfo_subcarriers in self._cells(misses[row], [self._cell_id % 3]):
                    if cell_id == self._cell_id:
                        self.acquisitions += 1
                        self.cfo_subcarriers = cfo_subcarriers
                        self._variance = _UNKNOWN_VARIANCE
                        self._tune()
                        return True
        self._learn_quiet(energies)
        return False

    def _cells(self, capture: Complex, sequences: Sequence[int]) -> Iterator[tuple[int, float]]:
        """Yield the id and frequency offset of each cell that repeats a burst as ours does."""
        for peak in find_pss(capture, self._max_cfo, sequences, 1e-5):
            start = round(peak.start)
            window = capture[(start + SSS_DELAY - EARLY) % PERIOD :][:FFT_SIZE]
            if (cell_id := cell_id_of(window, peak, EARLY + peak.start - start, 1e-4)) is not None:
                yield cell_id, peak.cfo_subcarriers

    def _learn_quiet(self, energies: Real) -> None:
        level = float(energies.sum()) / len(energies)
        self._quiet_energy += (level - self._quiet_energy) * (0.1 if self._quiet_energy else 1)

    def _tune(self) -> None:
        self._meter = BurstMeter(self._cell_id, self.cfo_subcarriers)


def _is_clipped(rows: Complex) -> list[bool]:
    return (np.abs(rows.view(np.float32)).max(axis=1) >= CLIP_LEVEL).tolist()


def _has_quiet_gaps(captures: Complex, bursts: Bursts) -> list[bool]:
    """Tell which captures hold our burst and do not clip in its gaps, and so show the noise."""
    clipped = _is_clipped(gaps_of(captures, bursts).reshape(len(captures), -1))
    return [burst.is_ours and not clips for burst, clips in zip(bursts.rows, clipped, strict=True)]

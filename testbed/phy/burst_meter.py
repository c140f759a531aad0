"""Finds one cell's burst in captures at a known frequency, and measures it.

Captures need not join up or carry a timestamp, as a Pluto's do not: each is one period and one
symbol long, so it holds a whole PSS, a whole SSS and the gaps between them. One circular
correlation locates them, which follows any sample-clock drift.
"""

from functools import cache
from typing import NamedTuple

import numpy as np
from scipy import fft

from testbed.core.interfaces import Complex, Index, Real
from testbed.phy import ssb
from testbed.phy.matching import EARLY, derotation, score_threshold
from testbed.phy.noise import GAP_OPENINGS, GAP_WINDOW, gap_noise
from testbed.phy.snr import Fit, SymbolMeter
from testbed.phy.ssb import FFT_SIZE, LENGTH, PERIOD, SSS_DELAY

CAPTURE = PERIOD + FFT_SIZE
_PSS_THRESHOLD = score_threshold(1e-5, PERIOD * LENGTH / FFT_SIZE, free_axes=1)
_SSS_THRESHOLD = score_threshold(1e-4, 1)
_SYMBOL_OPENINGS = np.array([0, SSS_DELAY]) - EARLY
# Two estimates of one capture's noise that differ by this factor are not of the same thing.
_DISAGREEMENT = 1.6


class Burst(NamedTuple):
    """The burst in one capture.

    `power` is the signal's, and `leftover` is what remains after the channel is fitted. Both are
    per subcarrier. `cleaner_symbol` is 0 if the PSS has less left over than the SSS, and otherwise
    1.
    """

    has_pss: bool
    is_ours: bool  # our SSS follows the PSS
    power: float
    leftover: float
    cleaner_symbol: int
    symbols_agree: bool  # on how much the fit leaves


class Bursts(NamedTuple):
    """The bursts of several captures, the sample at which each PSS starts, and the channel fits."""

    rows: list[Burst]
    starts: Index
    fit: Fit


class BurstMeter:
    """Measures the burst of one cell, at one frequency offset."""

    def __init__(self, cell_id: int, cfo_subcarriers: float) -> None:
        self.cfo_subcarriers = cfo_subcarriers
        sequences, self._filters = _references(cell_id)
        self._symbols = SymbolMeter(sequences, cfo_subcarriers)
        self._derotation = derotation(cfo_subcarriers, PERIOD)

    def fit(self, captures: Complex) -> Bursts:
        """Locate the PSS and SSS in each capture (rows x `CAPTURE`), and fit their channels."""
        spectra = fft.fft(captures[:, :PERIOD] * self._derotation, overwrite_x=True)
        matches = np.abs(fft.ifft(spectra[:, None] * self._filters, overwrite_x=True))
        # A product, so that a louder cell with the same PSS does not take our place.
        starts = (matches[:, 0] * matches[:, 1]).argmax(axis=1)
        fit = self._symbols.fit(_windows(captures, starts, _SYMBOL_OPENINGS, FFT_SIZE))
        rows = map(_burst, fit.score.tolist(), fit.power.tolist(), fit.noise.tolist())
        return Bursts(list(rows), starts, fit)

    def cfo_error(self, bursts: Bursts, row: int) -> float:
        """Estimate the frequency offset that is left in one capture, in subcarriers."""
        return self._symbols.cfo_error(bursts.fit, row, bursts.rows[row].cleaner_symbol)

    def noise(self, captures: Complex, bursts: Bursts) -> list[float]:
        """Measure each capture's noise per subcarrier, in the gaps between its symbols.

        Lost samples can move a symbol into a gap. The fit's leftover is then used instead.
        """
        in_gaps = gap_noise(gaps_of(captures, bursts), self.cfo_subcarriers).tolist()
        return [
            burst.leftover if burst.is_ours and noise > _DISAGREEMENT * burst.leftover else noise
            for noise, burst in zip(in_gaps, bursts.rows, strict=True)
        ]


def gaps_of(captures: Complex, bursts: Bursts) -> Complex:
    """Cut out the silent windows between each capture's symbols."""
    return _windows(captures, bursts.starts, GAP_OPENINGS, GAP_WINDOW)


def _burst(scores: list[float], powers: list[float], leftovers: list[float]) -> Burst:
    """Combine the PSS's and the SSS's fits. Lost samples can spoil only one of the two."""
    has_pss = scores[0] > _PSS_THRESHOLD
    cleaner = int(leftovers[1] < leftovers[0])
    is_ours = has_pss and scores[1] > _SSS_THRESHOLD
    if leftovers[1 - cleaner] > _DISAGREEMENT * leftovers[cleaner]:
        # A window that lost samples have moved into a gap is clean too, but holds no symbol.
        is_ours = is_ours and powers[cleaner] > powers[1 - cleaner] / 2
        return Burst(has_pss, is_ours, powers[cleaner], leftovers[cleaner], cleaner, False)
    return Burst(has_pss, is_ours, sum(powers) / 2, sum(leftovers) / 2, cleaner, True)


def _windows(captures: Complex, starts: Index, openings: Index, length: int) -> Complex:
    """Cut out rows x openings x `length` samples, each from the period that holds it whole."""
    firsts = (starts[:, None] + openings) % PERIOD + np.arange(0, captures.size, CAPTURE)[:, None]
    return captures.take(firsts[..., None] + np.arange(length))


@cache
def _references(cell_id: int) -> tuple[Real, Complex]:
    """Return the PSS and SSS, and matched filters that both peak at the start of the PSS."""
    sequences = np.array([ssb.pss(cell_id % 3), ssb.sss(cell_id)])
    waves = np.zeros((2, PERIOD), np.complex64)
    for wave, sequence, start in zip(waves, sequences, (0, SSS_DELAY), strict=True):
        wave[start : start + FFT_SIZE] = ssb.symbol(sequence)
    return sequences, fft.fft(waves).conj()

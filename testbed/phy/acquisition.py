"""Finds PSS symbols of unknown timing, sequence and frequency.

An overlap-save correlator on a coarse grid nominates candidates cheaply. Each is then refined
off the grid and must pass the test in `matching`, which alone sets the false-alarm rate.
"""

import math
import threading
from collections.abc import Iterator, Sequence
from functools import cache
from typing import NamedTuple

import numpy as np
from scipy import fft

from testbed.core.interfaces import Complex, Real
from testbed.phy import ssb
from testbed.phy.matching import (
    EARLY,
    delay_ramps,
    derotation,
    match_scores,
    score_threshold,
    subcarriers,
)
from testbed.phy.ssb import FFT_SIZE, LENGTH, SSS_DELAY

_BLOCK = 2048
_HOP = _BLOCK - FFT_SIZE
_BLOCKS_IN_CACHE = 24
_BINS_PER_STEP = _BLOCK // FFT_SIZE // 2  # hypotheses are half a subcarrier apart
# A PSS fills half the band, so inverse transforms keep 5/8 of it and give 5 lags in 8.
_KEPT = _BLOCK * 5 // 8
_LAGS = _HOP * 5 // 8
_LAG_GROUP = 32
_BETWEEN = np.float32(1.36)  # a difference has twice the noise; this also makes up a third of a dB
_ONE_SUBCARRIER = derotation(1.0 * _BLOCK / _KEPT, _KEPT)
# The coarse grid loses about 2 dB, so candidates need only this share of the final threshold.
_NOMINATING_SHARE = 0.65
_TONE_LIMIT = 3.0  # times the median magnitude of a block's spectrum

_FINE_CFO_STEP = 0.2
_FINE_DELAY_STEP = 0.5
_FINE_CFOS = np.arange(-2, 3) * _FINE_CFO_STEP
_FINE_DELAYS = np.arange(-4, 5) * _FINE_DELAY_STEP
_FINE_RAMPS = delay_ramps(_FINE_DELAYS)
_GHOST_LAGS = 2 * SSS_DELAY, 2 * SSS_DELAY - _BLOCK  # a block's transform wraps round
_STRONG_SCORE = 0.85


class Peak(NamedTuple):
    """A PSS that was found. `start` is the fractional sample just after its cyclic prefix."""

    n_id_2: int
    start: float
    cfo_subcarriers: float
    score: float


def find_pss(
    samples: Complex,
    max_cfo_subcarriers: float = 0,
    sequences: Sequence[int] = (0, 1, 2),
    false_alarm: float = 1e-3,
) -> list[Peak]:
    """Find every PSS in `samples` (at `FFT_SIZE` samples a symbol), best match first.

    `false_alarm` is the chance that this call finds anything in samples that hold no PSS.
    """
    if len(samples) < FFT_SIZE:
        return []
    samples = np.ascontiguousarray(samples, np.complex64)
    reach = math.ceil(2 * max_cfo_subcarriers - 0.5)
    cells = len(samples) * LENGTH / FFT_SIZE * len(sequences) * (reach + 0.5)
    threshold = score_threshold(false_alarm, cells, free_axes=2)
    peaks = []
    for first in range(0, len(samples) - FFT_SIZE + 1, _HOP * _BLOCKS_IN_CACHE):
        stretch = samples[first : first + _HOP * _BLOCKS_IN_CACHE + FFT_SIZE]
        band = _cleaned_spectra(stretch, reach)
        nominated = _nominate(band, reach, sequences, threshold)
        whole = [peak for peak in nominated if peak.start <= len(stretch) - FFT_SIZE + 2]
        for peak in _refine(band, _strongest_apart(whole)):
            if peak.score > threshold:
                peaks.append(peak._replace(start=first + peak.start))
    return _without_ghosts(_strongest_apart(peaks))


def _without_ghosts(peaks: list[Peak]) -> list[Peak]:
    """Drop the false peaks that follow a very strong PSS.

    Limiting the spectrum's bins mixes a strong PSS with its SSS. That makes a faint copy of the
    PSS, twice as far on as the SSS.
    """
    by_start = {(round(peak.start), peak.n_id_2): peak for peak in peaks}

    def is_ghost(peak: Peak) -> bool:
        starts = (round(peak.start) - lag + near for lag in _GHOST_LAGS for near in (-1, 0, 1))
        sources = (by_start.get((start, peak.n_id_2)) for start in starts)
        return any(source and source.score > max(peak.score, _STRONG_SCORE) for source in sources)

    return [peak for peak in peaks if not is_ghost(peak)]


class _Scratch(threading.local):
    """Work arrays, which are reused because fresh memory would cost a third of a short search."""

    def __init__(self) -> None:
        # Rows a power of two apart would compete for the same cache lines.
        self.spectra = np.empty((_BLOCKS_IN_CACHE, _BLOCK + 24), np.complex64)[:, :_BLOCK]
        self.band = np.empty(_BLOCKS_IN_CACHE * _BLOCK, np.complex64)
        self.magnitude = np.empty(_BLOCKS_IN_CACHE * _BLOCK, np.float32)
        self.outputs = np.empty((2, _BLOCKS_IN_CACHE, _KEPT), np.complex64)
        self.above = np.empty((_BLOCKS_IN_CACHE, _KEPT), bool)
        self.level = np.empty((_BLOCKS_IN_CACHE, _KEPT), np.float32)
        self.bar = np.empty((_BLOCKS_IN_CACHE, _KEPT), np.float32)


_scratch = _Scratch()


def _cleaned_spectra(samples: Complex, reach: int) -> Complex:
    """Return the middle of each overlapping block's spectrum, with tones and DC limited."""
    whole = (len(samples) - FFT_SIZE) // _HOP
    rest = samples[whole * _HOP :]
    count = whole + (len(rest) > FFT_SIZE or not whole)
    # scipy transforms four rows at once, faster than it does two or three singly.
    blocks = _scratch.spectra[: count + -count % 4 if count % 4 > 1 else count]
    strides = (_HOP * samples.itemsize, samples.itemsize)
    blocks[:whole] = np.ndarray((whole, _BLOCK), np.complex64, samples, strides=strides)
    blocks[whole:] = rest.sum() / len(rest)  # zeros would make a step of any DC offset
    blocks[whole:count, : len(rest)] = rest
    spectra = fft.fft(blocks, overwrite_x=True)
    half = min(_KEPT // 2 + reach * _BINS_PER_STEP, _BLOCK // 2)
    band = _scratch.band[: len(blocks) * 2 * half].reshape(len(blocks), -1)
    np.concatenate([spectra[:, -half:], spectra[:, :half]], axis=1, out=band)
    magnitude = np.abs(band, out=_scratch.magnitude[: band.size].reshape(band.shape))
    some = magnitude[:, half - _KEPT // 2 : half + _KEPT // 2 : 20]
    limit = _TONE_LIMIT * np.sort(some)[:, some.shape[1] // 2, None] + np.float32(1e-20)
    # Dividing by the limit also brings every block to one scale, whatever the input's.
    band *= np.reciprocal(np.maximum(magnitude, limit, out=magnitude), out=magnitude)
    return band


def _nominate(
    band: Complex, reach: int, sequences: Sequence[int], threshold: float
) -> Iterator[Peak]:
    """Yield candidate peaks on a grid of frequencies half a subcarrier apart.

    Only every other frequency is correlated. Those between are interpolated from them.
    """
    level = _scratch.level[: len(band)]
    above = _scratch.above[: len(band)]

    def correlate(n_id_2: int, step: int) -> Complex:
        low = (band.shape[1] - _KEPT) // 2 + step * _BINS_PER_STEP
        product = _scratch.outputs[step // 2 % 2, : len(band)]
        np.multiply(band[:, low : low + _KEPT], _matched_filter(n_id_2), out=product)
        output = fft.ifft(product, overwrite_x=True, norm="forward")
        np.abs(output, out=level)
        return output

    def peaks(n_id_2: int, step: int, bar: Real) -> Iterator[Peak]:
        for index in np.greater(level, bar, out=above).ravel().nonzero()[0].tolist():
            block, lag = divmod(index, _KEPT)
            excess = level.item(index) / bar.item(index)
            yield Peak(n_id_2, block * _HOP + lag * _BLOCK / _KEPT, step / 2, excess)

    output = correlate(sequences[0], 0)
    bar = _lag_thresholds(level, threshold)
    bar_between = bar * _BETWEEN if reach else bar
    for n_id_2 in sequences:
        for step in range(-reach, reach + 1, 2):
            previous = output
            if reach or n_id_2 != sequences[0]:
                output = correlate(n_id_2, step)
            yield from peaks(n_id_2, step, bar)
            if step > -reach:
                # Two outputs a subcarrier apart hold 81% of a PSS that lies midway between them.
                previous *= _ONE_SUBCARRIER
                previous -= output
                np.abs(previous, out=level)
                yield from peaks(n_id_2, step - 1, bar_between)


def _lag_thresholds(level: Real, threshold: float) -> Real:
    """Return the level that the correlation must exceed at each lag.

    It follows the local mean, so that a loud stretch of samples does not hide a quiet PSS
    elsewhere.
    """
    groups = level.reshape(-1, _LAG_GROUP) @ np.ones(_LAG_GROUP, np.float32)
    mean = groups.reshape(len(level), -1) @ _neighbourhoods()
    rayleigh_power = 4 / math.pi
    mean *= math.sqrt(rayleigh_power * _NOMINATING_SHARE * threshold * LENGTH)
    mean[:, _LAGS // _LAG_GROUP :] = np.inf  # these lags wrap round the block
    bar = _scratch.bar[: len(level)]
    bar.reshape(-1, _LAG_GROUP)[:] = mean.reshape(-1, 1) + np.float32(1e-3)
    return bar


@cache
def _neighbourhoods() -> Real:
    """Return a matrix that averages the groups of lags within about a symbol of each group."""
    groups = _KEPT // _LAG_GROUP
    apart = np.abs((np.arange(groups)[:, None] - np.arange(groups) + 5) % groups - 5)
    return ((apart <= 5) / (11 * _LAG_GROUP)).astype(np.float32)


@cache
def _matched_filter(n_id_2: int) -> Complex:
    whole = fft.fft(ssb.symbol(ssb.pss(n_id_2)), _BLOCK)
    return np.concatenate([whole[-_KEPT // 2 :], whole[: _KEPT // 2]]).conj()


def _refine(band: Complex, candidates: list[Peak]) -> Iterator[Peak]:
    """Score each candidate on a fine grid of timing and frequency around it."""
    if not candidates:
        return
    n_id_2, starts, cfos, _ = zip(*candidates, strict=True)
    blocks, offsets = np.divmod(starts, _HOP)
    rows = band[blocks.astype(int)]
    half = band.shape[1] // 2
    spectra = np.zeros((len(rows), _BLOCK), np.complex64)
    spectra[:, -half:], spectra[:, :half] = rows[:, :half], rows[:, half:]
    openings = np.maximum(offsets.astype(int) - EARLY, 0)
    firsts = openings + np.arange(len(rows)) * _BLOCK
    windows = fft.ifft(spectra, overwrite_x=True).take(firsts[:, None] + np.arange(FFT_SIZE))
    trials = subcarriers(windows[:, None] * np.array([_derotations(each) for each in cfos]))
    delays = zip(n_id_2, (offsets - openings).round(1).tolist(), strict=True)
    trials *= np.array([_reference(*each) for each in delays])[:, None]
    for candidate, scores in zip(candidates, match_scores(trials, _FINE_RAMPS), strict=True):
        row, column = divmod(int(scores.argmax()), len(_FINE_DELAYS))
        delay = (_parabolic_peak(scores[row], column) - len(_FINE_DELAYS) // 2) * _FINE_DELAY_STEP
        cfo = (_parabolic_peak(scores[:, column], row) - len(_FINE_CFOS) // 2) * _FINE_CFO_STEP
        yield Peak(
            candidate.n_id_2,
            candidate.start + delay,
            candidate.cfo_subcarriers + cfo,
            float(scores[row, column]),
        )


@cache
def _derotations(cfo_subcarriers: float) -> Complex:
    return derotation(cfo_subcarriers + _FINE_CFOS)


@cache
def _reference(n_id_2: int, delay: float) -> Complex:
    return ssb.pss(n_id_2) * delay_ramps(np.array([delay]))[:, 0]


def _parabolic_peak(values: Real, index: int) -> float:
    """Interpolate the position of a maximum, with a parabola through it and its neighbours."""
    if not 0 < index < len(values) - 1:
        return index
    before, peak, after = values[index - 1 : index + 2].tolist()
    return index + (after - before) / (2 * (2 * peak - before - after) or 1)


def _strongest_apart(peaks: list[Peak]) -> list[Peak]:
    """Drop the side lobes of stronger peaks, but keep other cells that send in the same symbol."""
    kept: list[Peak] = []
    by_symbol: dict[int, list[Peak]] = {}
    for peak in sorted(peaks, key=lambda peak: -peak.score):
        slot = int(peak.start // FFT_SIZE)
        near = (other for step in (-1, 0, 1) for other in by_symbol.get(slot + step, ()))
        if not any(_is_side_lobe(peak, other) for other in near):
            kept.append(peak)
            by_symbol.setdefault(slot, []).append(peak)
    return kept


def _is_side_lobe(peak: Peak, stronger: Peak) -> bool:
    # The three sequences are one m-sequence, 43 subcarriers apart.
    aliased = abs(peak.cfo_subcarriers - stronger.cfo_subcarriers) > 40
    same = peak.n_id_2 == stronger.n_id_2 or aliased
    return same and abs(peak.start - stronger.start) < FFT_SIZE / 2

"""Finds NR cells in a recording of any length and sample rate, a piece at a time."""

import math
import os
from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass

import numpy as np
from scipy import fft

from testbed.core.interfaces import Complex
from testbed.phy import ssb
from testbed.phy.acquisition import Peak, find_pss
from testbed.phy.cell_id import cell_id_of
from testbed.phy.matching import EARLY
from testbed.phy.snr import SymbolMeter
from testbed.phy.ssb import FFT_SIZE, SSS_DELAY

# In samples at the search rate.
_PIECE = 2**16
_OVERLAP = 2048
_MAX_INPUT_PIECE = 2**22
_THREADS = min(os.cpu_count() or 1, 4)


@dataclass(frozen=True)
class Cell:
    """One synchronisation block of a cell. `pss_start` is the first sample after the prefix."""

    pci: int
    pss_start: int
    cfo_hz: float
    snr_db: float
    power_dbfs: float
    scs_khz: int
    inverted: bool


def find_blocks(
    read: Callable[[int, int], Complex],
    count: int,
    rate_hz: float,
    scs_khz: int,
    offset_hz: float,
    max_cfo_hz: float,
    inverted: bool,
) -> Iterator[Cell]:
    """Yield every synchronisation block in the `count` samples that `read(start, length)` gives.

    `offset_hz` is where the block is, from the recording's centre. With `inverted`, the spectrum is
    mirrored before it is searched.
    """
    scs_hz = scs_khz * 1e3
    ratio = rate_hz / ssb.sample_rate_hz(scs_hz)
    size = fft.next_fast_len(min(round(_PIECE * ratio), _MAX_INPUT_PIECE))
    kept = round(size / ratio)
    centre_bin = round(offset_hz / rate_hz * size)
    leftover_hz = centre_bin * rate_hz / size - offset_hz
    overlap = round(_OVERLAP * ratio)

    def search(first: int, piece: Complex) -> Iterator[Cell]:
        # Brought to unit peak: float32 powers of raw counts or tiny volts would leave its range.
        scale = float(np.abs(piece).max()) or 1.0
        narrow = _channelise(piece / np.float32(scale), size, centre_bin, kept)
        narrow = narrow[: math.ceil(len(piece) * kept / size)]
        narrow = narrow.conj() if inverted else narrow
        for peak in find_pss(narrow, max_cfo_hz / scs_hz):
            if block := _identify(narrow, peak):
                pci, cfo_subcarriers, snr, power = block
                yield Cell(
                    pci=pci,
                    pss_start=first + round(peak.start * size / kept),
                    cfo_hz=round(
                        cfo_subcarriers * (-scs_hz if inverted else scs_hz) + leftover_hz, 1
                    ),
                    snr_db=round(10 * math.log10(snr), 2),
                    power_dbfs=round(10 * math.log10(power) + 20 * math.log10(scale), 3),
                    scs_khz=scs_khz,
                    inverted=inverted,
                )

    # numpy and scipy work without the GIL. Only a few pieces are in memory at once.
    with ThreadPoolExecutor(_THREADS) as threads:
        searching = deque[Future[list[Cell]]]()
        for first in range(0, max(count - overlap, 1), size - overlap):
            piece = read(first, min(size, count - first))
            searching.append(threads.submit(list, search(first, piece)))
            if len(searching) > _THREADS:
                yield from searching.popleft().result()
        for each in searching:
            yield from each.result()


def strongest_per_cell(blocks: Iterator[Cell]) -> list[Cell]:
    """Keep each cell's strongest block, and list the strongest cell first."""
    best: dict[int, Cell] = {}
    for block in blocks:
        if block.pci not in best or block.power_dbfs > best[block.pci].power_dbfs:
            best[block.pci] = block
    return sorted(best.values(), key=lambda cell: -cell.power_dbfs)


def _channelise(piece: Complex, size: int, centre_bin: int, kept: int) -> Complex:
    """Shift, filter and resample in one pair of transforms."""
    spectrum = fft.fft(piece - piece.mean(), size, norm="forward")
    bins = fft.ifftshift(np.arange(kept) - kept // 2) + centre_bin
    recorded = np.abs(bins) <= size // 2
    return fft.ifft(spectrum[bins % size] * recorded, norm="forward")


def _identify(samples: Complex, peak: Peak) -> tuple[int, float, float, float] | None:
    """Return the cell id, frequency offset, SNR and power of a PSS, if an SSS follows it."""
    opening = max(round(peak.start) - EARLY, 0)
    sss_window = samples[opening + SSS_DELAY :][:FFT_SIZE]
    if len(sss_window) < FFT_SIZE:
        return None
    if (cell_id := cell_id_of(sss_window, peak, peak.start - opening, 1e-3)) is None:
        return None
    cfo = peak.cfo_subcarriers
    window = samples[None, opening : opening + FFT_SIZE]
    for _ in range(2):
        meter = SymbolMeter(ssb.pss(peak.n_id_2), cfo)
        fit = meter.fit(window)
        cfo += meter.cfo_error(fit, 0)
    power = float(fit.power[0]) * ssb.LENGTH / FFT_SIZE**2
    return cell_id, cfo, float(fit.power[0] / fit.noise[0]), power

"""The NR synchronisation signals of TS 38.211, as sequences and as OFDM waveforms.

Every subcarrier spacing is sampled at `FFT_SIZE` samples a symbol, so the same samples serve 15,
30 and 120 kHz and only the sample rate differs.
"""

from functools import cache

import numpy as np

from testbed.core.interfaces import Complex, Real

SPACINGS_KHZ = (15, 30, 120)
LENGTH = 127
FFT_SIZE = 256
CP = 18  # 5.3.1: 144 of 2048
SYMBOL = CP + FFT_SIZE
SSS_DELAY = 2 * SYMBOL
# 7.4.3.1: subcarriers 56 to 182 of a block whose centre is subcarrier 120.
SUBCARRIERS = np.arange(56, 183) - 120
# The BS repeats one block every `PERIOD` samples.
PERIOD = 1024
# Of a symbol, against full scale. It leaves room for the peaks of any SSS.
SYMBOL_RMS = 0.25


def sample_rate_hz(scs_hz: float) -> float:
    """Return the sample rate that the testbed uses for a subcarrier spacing."""
    return FFT_SIZE * scs_hz


@cache
def _m_sequence(tap: int, first: tuple[int, ...]) -> Real:
    bits = list(first)
    for index in range(LENGTH - 7):
        bits.append(bits[index + tap] ^ bits[index])
    return 1 - 2 * np.array(bits, np.float32)


def pss(n_id_2: int) -> Real:
    """Return the 127 values of one of the three PSS sequences (7.4.2.2.1)."""
    return np.roll(_m_sequence(4, (0, 1, 1, 0, 1, 1, 1)), -43 * n_id_2)


def sss(cell_id: int) -> Real:
    """Return the 127 values of a cell's SSS sequence (7.4.2.3.1)."""
    n_id_1, n_id_2 = divmod(cell_id, 3)
    first = (1, 0, 0, 0, 0, 0, 0)
    m0, m1 = 15 * (n_id_1 // 112) + 5 * n_id_2, n_id_1 % 112
    return np.roll(_m_sequence(4, first), -m0) * np.roll(_m_sequence(1, first), -m1)


def symbol(sequence: Real) -> Complex:
    """Return the OFDM symbol that carries `sequence`, without its cyclic prefix."""
    grid = np.zeros(FFT_SIZE, np.complex64)
    grid[SUBCARRIERS] = sequence
    return np.fft.ifft(grid) * np.float32(SYMBOL_RMS * FFT_SIZE / np.sqrt(LENGTH))


def burst(cell_id: int) -> Complex:
    """Return one period of the BS's signal: PSS and SSS in symbols 0 and 2, and no PBCH."""
    samples = np.zeros(PERIOD, np.complex64)
    for start, sequence in ((0, pss(cell_id % 3)), (SSS_DELAY, sss(cell_id))):
        body = symbol(sequence)
        samples[start : start + SYMBOL] = np.concatenate([body[-CP:], body])
    return samples

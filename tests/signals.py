"""Synthetic received signals, built without the simulator so that they can check it too."""

import numpy as np

from testbed.phy import ssb
from testbed.phy.acquisition import find_pss

# The noise variance a sample at which a unit-gain burst has 0 dB SNR a subcarrier.
UNIT_SNR_NOISE = ssb.SYMBOL_RMS**2 * ssb.FFT_SIZE / ssb.LENGTH


def noise(rng, count, variance=UNIT_SNR_NOISE):
    return rng.standard_normal(2 * count, np.float32).view(np.complex64) * np.float32(
        np.sqrt(variance / 2)
    )


def tone(count, subcarrier):
    return np.exp(2j * np.pi * subcarrier * np.arange(count) / ssb.FFT_SIZE).astype(np.complex64)


def delayed(samples, delay):
    ramp = np.exp(-2j * np.pi * np.fft.fftfreq(len(samples)) * delay)
    return np.fft.ifft(np.fft.fft(samples) * ramp).astype(np.complex64)


def one_block(rng, count, cell_id, start, snr_db, cfo=0.0):
    """Noise with one block whose PSS starts, after its prefix, at sample `start`."""
    samples = np.zeros(count, np.complex64)
    first, fraction = divmod(start - ssb.CP, 1)
    block = delayed(ssb.burst(cell_id), fraction)[: count - int(first)]
    samples[int(first) : int(first) + len(block)] = block
    return samples * tone(count, cfo) * np.float32(10 ** (snr_db / 20)) + noise(rng, count)


def repeating(rng, count, cell_id, snr_db, cfo=0.0, taps=((0, 1),)):
    """The repeating burst at a random timing, scaled well below full scale."""
    shift = rng.uniform(0, ssb.PERIOD)
    period = sum(gain * delayed(ssb.burst(cell_id), shift + delay) for delay, gain in taps)
    signal = np.resize(period, count) * tone(count, cfo) * 10 ** (snr_db / 20)
    return ((signal + noise(rng, count)) * 0.005).astype(np.complex64)


def detection_rate(rng, snr_db, trials):
    """In a 5 ms window at 30 kHz, over 3 sequences and 9 frequencies, with Pfa 0.001."""
    hits = 0
    for _ in range(trials):
        cell_id, start = rng.integers(1008), rng.uniform(100, 37_000)
        peaks = find_pss(one_block(rng, 38_400, cell_id, start, snr_db, rng.uniform(-2, 2)), 2)
        hits += bool(peaks) and peaks[0].n_id_2 == cell_id % 3 and abs(peaks[0].start - start) < 2
    return hits / trials


def _any_level(rng, count=None):
    return np.asarray(10 ** rng.uniform(-2, 2, count), np.float32)


INTERFERENCE = {
    "noise alone": lambda rng, x: x,
    "DC offset": lambda rng, x: x + _any_level(rng),
    "tone": lambda rng, x: x + _any_level(rng) * tone(len(x), rng.uniform(-64, 64)),
    "changing gain": lambda rng, x: x * np.repeat(_any_level(rng, len(x) // 600), 600),
}

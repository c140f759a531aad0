"""Synthetic received signals, built without the simulator so that they can check it too."""

import numpy as np

from testbed.phy import ssb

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

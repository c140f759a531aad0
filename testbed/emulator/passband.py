"""The part of a repeating signal that a receiver's filter passes, at the receiver's rate."""

from typing import NamedTuple

import numpy as np
from scipy import fft

from testbed.core.interfaces import Complex, Real

_SHORTEST_PERIOD = 1024
_FPGA_FACTOR = 8
_CORNER = 1.4  # the analog filter's, as a multiple of half of `rf_bandwidth`


class Passed(NamedTuple):
    """A filtered signal.

    `samples` (paths x one period) repeat at `rate_hz`, centred `offset_hz` from the receiver.
    """

    samples: Complex
    rate_hz: float
    offset_hz: float


def filter_gain(offset_hz: Real, rate_hz: float, bandwidth_hz: float) -> Real:
    """Return the amplitude gain of a third-order Butterworth filter, cut off at half the rate."""
    corner_hz = _CORNER * max(bandwidth_hz, 1) / 2
    return (np.abs(offset_hz) < rate_hz / 2) / np.sqrt(1 + (offset_hz / corner_hz) ** 6)


def passed(
    samples: Complex, sent_rate_hz: float, offset_hz: float, rate_hz: float, bandwidth_hz: float
) -> Passed | None:
    """Filter and resample a repeating signal, or return None if none of it passes.

    `offset_hz` is how far the sender is tuned above the receiver.
    """
    laps = -(-_SHORTEST_PERIOD // samples.shape[1])
    if sent_rate_hz > 2 * rate_hz and laps * samples.shape[1] % _FPGA_FACTOR:
        laps *= _FPGA_FACTOR  # so that a decimated period is a whole number of samples
    samples = np.tile(samples, laps)
    period = samples.shape[1]
    bin_hz = sent_rate_hz / period
    kept = max(round(rate_hz / bin_hz), 1)
    shift = round(offset_hz / bin_hz)
    bins = fft.ifftshift(np.arange(period) - period // 2)
    gains = filter_gain((bins + shift) * bin_hz, rate_hz, bandwidth_hz)
    inside = gains > 0
    if not (inside.any() and samples.any()):
        return None
    filtered = gains * fft.fft(samples, norm="forward")
    spectrum = np.zeros((len(samples), kept), np.complex64)
    spectrum[:, (bins[inside] + shift) % kept] = filtered[:, inside]
    return Passed(fft.ifft(spectrum, norm="forward"), kept * bin_hz, offset_hz - shift * bin_hz)

"""Finds each beam's samples in one capture of a timed list.

The array is switched off before each beam and after the last, which takes its noise away. A list
of N beams makes N + 1 such gaps and no more. So if N + 1 quiet stretches are found with loud ones
between them, the k-th loud one is the k-th beam's, whatever the clocks did and whatever was lost.
"""

import numpy as np

from testbed.core.devices import Pace
from testbed.core.interfaces import Complex, Index, Real
from testbed.phy.burst_meter import CAPTURE
from testbed.phy.noise import QUANTISATION
from testbed.phy.snr import energy

_BLOCK = 8  # samples
_STRETCH = 16  # blocks: enough to know a power within 10%
_GUARD_S, _GUARD_SAMPLES = 5e-6, 40  # for the bridge's timestamps, and the receiver's filter
_QUIET_S = 20e-6
_CONTRAST = 1.5


def pace_for(rate_hz: float) -> Pace:
    """Return the shortest gap and dwell that `find_beams` can work with at a sample rate."""
    guards_s = 2 * _guard(rate_hz) / rate_hz
    quiet_s = max(_QUIET_S, _STRETCH * _BLOCK / rate_hz)
    return Pace(gap_s=quiet_s + guards_s, dwell_s=CAPTURE / rate_hz + guards_s)


def find_beams(samples: Complex, switched_s: Real, rate_hz: float) -> Index | None:
    """Return where each beam's `CAPTURE` samples start, or None if a gap cannot be found.

    `switched_s` has a row for each gap: when the array went off, and when it came on again.
    """
    gap, dwell = (int(each * rate_hz / _BLOCK) for each in pace_for(rate_hz))
    off, on = np.rint(switched_s.T * (rate_hz / _BLOCK)).astype(int)
    blocks = samples[: len(samples) // _BLOCK * _BLOCK].reshape(-1, _BLOCK)
    places = len(blocks) - off[-1] - gap
    if places < 1 or (off[1:] < on[:-1] + dwell - 1).any():
        return None
    power = energy(blocks - samples.mean()) + _BLOCK * QUANTISATION
    shift = _best_shift(power, off, on[:-1], gap, dwell, places)
    guard = round(_guard(rate_hz) / _BLOCK)
    starts = on[:-1] + shift + guard
    gaps = _means(power, gap - 2 * guard)[off + shift + guard]
    faintest = _means(power, _STRETCH)[
        starts[:, None] + np.arange(CAPTURE // _BLOCK - _STRETCH + 1)
    ]
    quiet, loud = np.median(gaps), faintest.min()
    if loud < _CONTRAST * quiet or gaps.max() > np.sqrt(quiet * loud):
        return None
    return starts * _BLOCK


def _best_shift(power: Real, off: Index, on: Index, gap: int, dwell: int, places: int) -> int:
    """Find the delay that puts the gaps on quiet samples, and each dwell's ends on loud ones."""
    level = np.log(np.minimum(power, np.median(power[::7])))  # a strong beam gets no extra say
    in_gap = 2 * _means(level, gap)
    at_end = _means(level, _STRETCH)
    contrast = np.zeros(places)
    for first in off.tolist():
        contrast -= in_gap[first : first + places]
    for first in [*on.tolist(), *(on + dwell - _STRETCH).tolist()]:
        contrast += at_end[first : first + places]
    return int(contrast.argmax())


def _means(values: Real, length: int) -> Real:
    sums = np.concatenate([[0], values.cumsum(dtype=float)])
    return (sums[length:] - sums[:-length]) / length


def _guard(rate_hz: float) -> float:
    return max(_GUARD_S * rate_hz, _GUARD_SAMPLES)

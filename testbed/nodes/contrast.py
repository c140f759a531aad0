"""Measures how far the array's noise stands above the radio's own, and picks a gain by it.

That contrast is what marks the beams of a timed list, and tells an open feed from blockage.
"""

import math
from typing import NamedTuple

import numpy as np

from testbed.core.devices import Receiver, SteerableArray
from testbed.nodes.gain import Gain
from testbed.phy.noise import QUANTISATION

LEAST_DB, AMPLE_DB = 4.5, 6.0  # for the gaps of a timed list to show
_SAMPLES = 4096  # which know a power within 0.07 dB
# Above the bench's gain. One step of back-off undoes any clipping that the highest causes.
_RAISES_DB = (-30, -20, -10, -5, 0, 5, 10, 15)
_NEARLY_DB = 0.5


class Contrast(NamedTuple):
    """The gain that was chosen, and the contrast that it gives.

    `least_gain_db` is the lowest gain at which the gaps of a timed list show, or None if none does.
    """

    gain_db: float
    contrast_db: float
    least_gain_db: float | None


def noise_powers(radio: Receiver, array: SteerableArray) -> tuple[float, float]:
    """Measure the noise with the array on its first beam, and off. The BS must be silent."""
    array.select(0)
    on = _noise(radio)
    array.go_safe()
    return on, _noise(radio)


def measure_contrast(radio: Receiver, array: SteerableArray, gain: Gain) -> Contrast:
    """Choose the least gain, from the bench's upwards, that gives ample contrast or the most."""
    bench_db = gain.nominal.gain_db
    tried_db = [bench_db + each for each in _RAISES_DB]
    lowest_db, highest_db = gain.range_db
    gains_db = [each for each in tried_db if each == bench_db or lowest_db <= each <= highest_db]

    def noise_at_each_gain() -> list[float]:
        powers = []
        for gain_db in gains_db:
            gain.back_off(bench_db - gain_db)
            powers.append(_noise(radio))
        return powers

    array.go_safe()
    off = noise_at_each_gain()
    array.select(0)
    found_db = {
        gain_db: round(10 * math.log10(on / quiet), 1)
        for gain_db, on, quiet in zip(gains_db, noise_at_each_gain(), off, strict=True)
    }
    gain.back_off(0)
    usable_db = [each for each in gains_db if found_db[each] >= LEAST_DB]
    if not (higher_db := [each for each in usable_db if each >= bench_db]):
        return Contrast(bench_db, found_db[bench_db], None)
    enough_db = min(AMPLE_DB, max(found_db[each] for each in higher_db) - _NEARLY_DB)
    chosen_db = next(each for each in higher_db if found_db[each] >= enough_db)
    return Contrast(chosen_db, found_db[chosen_db], usable_db[0])


def _noise(radio: Receiver) -> float:
    return max(float(np.var(radio.capture(_SAMPLES))), QUANTISATION)

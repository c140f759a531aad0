"""A steady tone from far in front of the MS's array, like the HB100 that comes with a Phaser."""

import numpy as np

from testbed.core.array_config import Array
from testbed.core.devices import RadioSettings
from testbed.core.interfaces import Complex
from testbed.emulator.passband import filter_gain
from testbed.phy.arrays import Geometry

_LEVEL_DB = 56  # at an isotropic element, on the simulator's scale


class Hb100:
    """A tone source that turns with the MS's array. Nothing in the scene blocks or reflects it."""

    def __init__(
        self,
        frequency_hz: float,
        azimuth_deg: float,
        array: Array,
        errors: Complex,
        clock_ppm: float,
    ) -> None:
        geometry = Geometry.of(array, frequency_hz)
        response = geometry.response(azimuth_deg) @ errors
        self._at_channels = response * 10 ** (_LEVEL_DB / 20)
        self._frequency_hz = frequency_hz
        self._clock = 1 + 1e-6 * clock_ppm

    def receive(
        self,
        tuned: RadioSettings,
        bandwidth_hz: float,
        weights: Complex,
        start_s: float,
        count: int,
    ) -> Complex:
        """Return `count` samples of the tone, after the array's weights and the radio's filter."""
        offset_hz = self._frequency_hz - tuned.carrier_hz * self._clock
        gain = filter_gain(np.array(offset_hz), tuned.sample_rate_hz, bandwidth_hz)
        turns = offset_hz * start_s % 1 + offset_hz / tuned.sample_rate_hz * np.arange(count)
        return (gain * weights @ self._at_channels * np.exp(2j * np.pi * turns)).astype(
            np.complex64
        )

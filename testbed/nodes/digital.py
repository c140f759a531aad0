"""The paper's digital BS: one radio channel an element, with weights applied in baseband."""

import numpy as np
from typing_extensions import override

from testbed.core.devices import Beamformer, Identity, RadioSettings, Transmitter
from testbed.core.interfaces import Complex
from testbed.phy.arrays import unit_norm


class DigitalArray(Transmitter, Beamformer):
    """Serves as both the transmitter and the beamformer of a radio with several channels.

    Each change of beam sends the radio the burst again, with a weighted copy for each channel.
    """

    def __init__(self, radio: Transmitter, elements: int) -> None:
        self._radio = radio
        self._codebook = np.zeros((0, elements), np.complex64)
        self._weights: Complex = np.zeros(elements, np.complex64)
        self._samples: Complex | None = None

    @override
    def identity(self) -> Identity:
        return self._radio.identity()

    @override
    def check(self) -> None:
        self._radio.check()

    @override
    def close(self) -> None:
        self._radio.close()

    @override
    def configure(self, settings: RadioSettings) -> RadioSettings:
        return self._radio.configure(settings)

    @override
    def transmit(self, samples: Complex) -> None:
        self._samples = samples
        self.apply(self._weights)

    @override
    def mute(self) -> None:
        self._samples = None
        self._radio.mute()

    @override
    def load(self, codebook: Complex) -> None:
        self._codebook = unit_norm(codebook)

    @override
    def select(self, beam: int) -> None:
        self.apply(self._codebook[beam])

    @override
    def apply(self, weights: Complex) -> Complex:
        self._weights = unit_norm(weights)
        if self._samples is not None:
            self._radio.transmit(self._weights[:, None] * self._samples)
        return self._weights * np.float32(len(self._weights) ** 0.5)  # the total power is fixed

    @override
    def go_safe(self) -> None:
        self._weights = np.zeros_like(self._weights)
        if self._samples is not None:
            self.apply(self._weights)

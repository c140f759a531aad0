"""The paper's digital BS: one radio channel an element, with weights applied in baseband."""

import numpy as np

from testbed.core.devices import Identity, RadioSettings, Transmitter
from testbed.core.interfaces import Complex
from testbed.phy.arrays import unit_norm


class DigitalArray:
    """Is both the transmitter and the beamformer of a multi-channel radio."""

    def __init__(self, radio: Transmitter, elements: int) -> None:
        self._radio = radio
        self._codebook = np.zeros((0, elements), np.complex64)
        self._weights: Complex = np.zeros(elements, np.complex64)
        self._samples: Complex | None = None

    def identity(self) -> Identity:
        return self._radio.identity()

    def check(self) -> None:
        self._radio.check()

    def close(self) -> None:
        self._radio.close()

    def configure(self, settings: RadioSettings) -> RadioSettings:
        return self._radio.configure(settings)

    def transmit(self, samples: Complex) -> None:
        self._samples = samples
        self.apply(self._weights)

    def mute(self) -> None:
        self._samples = None
        self._radio.mute()

    def load(self, codebook: Complex) -> None:
        self._codebook = unit_norm(codebook)

    def select(self, beam: int) -> None:
        self.apply(self._codebook[beam])

    def apply(self, weights: Complex) -> Complex:
        self._weights = unit_norm(weights)
        if self._samples is not None:
            self._radio.transmit(self._weights[:, None] * self._samples)
        return self._weights * np.float32(len(self._weights) ** 0.5)  # the total power is fixed

    def go_safe(self) -> None:
        self._weights = np.zeros_like(self._weights)
        if self._samples is not None:
            self.apply(self._weights)

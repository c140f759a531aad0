"""What the BS is transmitting, and the bytes in which a simulated BS tells the MS's simulator."""

import struct
from typing import NamedTuple, Self

import numpy as np

from testbed.core.devices import RadioSettings
from testbed.core.interfaces import Complex

_HEADER = struct.Struct("<dddII")


class Emission(NamedTuple):
    """Repeating `samples` (channels x time), sent through `weights` (elements x channels)."""

    settings: RadioSettings
    weights: Complex
    samples: Complex

    def differs_only_in_steering(self, other: Self) -> bool:
        """Tell whether only an analog array's beam differs, so that no path's waveform does."""
        same = self.settings == other.settings and self.samples.tobytes() == other.samples.tobytes()
        return same and len(self.samples) == len(other.samples) == 1

    def wrapping(self, is_usual: bool) -> tuple[bytes, bytes]:
        """Return the bytes that go before and after the weights in a packed emission.

        With `is_usual`, the samples are the standard burst and are left out. They would take longer
        to send than all the rest.
        """
        radio = self.settings
        header = _HEADER.pack(
            radio.carrier_hz, radio.sample_rate_hz, radio.gain_db, *self.weights.shape
        )
        return header, b"" if is_usual else self.samples.tobytes()

    @classmethod
    def unpack(cls, packed: bytes, usual: Complex) -> Self:
        """Rebuild an emission from its bytes, with the `usual` burst if they hold no samples."""
        *settings, elements, channels = _HEADER.unpack_from(packed)
        values = np.frombuffer(packed, np.complex64, offset=_HEADER.size)
        weights = values[: elements * channels]
        samples = values[elements * channels :]
        samples = samples.reshape(channels, -1) if len(samples) else usual[None]
        return cls(RadioSettings(*settings), weights.reshape(-1, channels), samples)

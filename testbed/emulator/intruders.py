"""What else may be on the air at the MS: a tone, and another cell."""

import numpy as np

from testbed.core.interfaces import Complex
from testbed.phy import ssb

# Against the noise of a whole array, on the simulator's scale.
_TONE_DB = 20
_CELL_DB = 15
_TONE_SUBCARRIERS = 60  # it falls anywhere within this many of the centre


class Intruders:
    """Makes the interference for the faults `tone` and `other_cell`."""

    def __init__(self, cell_id: int, rng: np.random.Generator) -> None:
        self._rng = rng
        self._tone_subcarrier = rng.uniform(-_TONE_SUBCARRIERS, _TONE_SUBCARRIERS)
        # The next cell that shares our PSS, which is the hardest to tell from ours.
        scale = 10 ** (_CELL_DB / 20) * np.sqrt(ssb.LENGTH / ssb.FFT_SIZE) / ssb.SYMBOL_RMS
        self._burst = ssb.burst((cell_id + 3) % 1008) * np.float32(scale)

    def tone(self, count: int) -> Complex:
        """Return `count` samples of a tone within the PSS's band, at a random phase."""
        turns = self._rng.random() + self._tone_subcarrier / ssb.FFT_SIZE * np.arange(count)
        return (10 ** (_TONE_DB / 20) * np.exp(2j * np.pi * turns)).astype(np.complex64)

    def other_cell(self, count: int) -> Complex:
        """Return `count` samples of another cell's burst, at a random timing."""
        return np.resize(np.roll(self._burst, self._rng.integers(ssb.PERIOD)), count)

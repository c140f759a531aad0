"""A receiver's gain and noise, stage by stage: array, amplifier, mixer and AD936x.

Powers are at the radio's input, in units of thermal noise at 290 K.
"""

import math
from typing import Any

from testbed.core.emulator_config import Emulator
from testbed.sim.devices import NOISE_DBFS

# The AD936x's noise figure is 3 dB at full gain. At this gain its converter's noise, which gain
# does not lift, equals thermal noise.
_RADIO_NOISE = 2.0
_CONVERTER_GAIN_DB = 49
# With the default settings at this gain, levels and SNR are those of the `sim` backend.
_REFERENCE_GAIN_DB = 40


class Cascade:
    """The MS's receive chain. `gain` is its power gain from the array's output to the radio."""

    def __init__(self, settings: Emulator) -> None:
        self._array = 10 ** (settings.array_noise_db / 10)
        has_amplifier = settings.amplifier_gain_db > 0
        self._amplifier_noise = 10 ** (settings.amplifier_noise_db / 10) if has_amplifier else 1
        self.gain = 10 ** ((settings.amplifier_gain_db - settings.mixer_loss_db) / 10)
        # The mixer is passive: it replaces what it loses with thermal noise.
        self._mixer_noise = 1 - 10 ** (-settings.mixer_loss_db / 10)

    def noise(self, array_share: Any, gain_db: float) -> Any:
        """Return the chain's total noise power at an RX gain of `gain_db`.

        `array_share` is 1 with every element at full gain, and 0 with the array off.
        """
        before_mixer = (self._array - 1) * array_share + self._amplifier_noise
        from_radio = _RADIO_NOISE - 1 + 10 ** ((_CONVERTER_GAIN_DB - gain_db) / 10)
        return before_mixer * self.gain + self._mixer_noise + from_radio

    @property
    def signal(self) -> float:
        """The power of what the simulator calls 0 dB of SNR."""
        return _REFERENCE_NOISE * self.gain / _REFERENCE.gain


_REFERENCE = Cascade(Emulator())
_REFERENCE_NOISE = _REFERENCE.noise(1, _REFERENCE_GAIN_DB)
THERMAL_DBFS = NOISE_DBFS - 10 * math.log10(_REFERENCE_NOISE)  # at 0 dB of gain

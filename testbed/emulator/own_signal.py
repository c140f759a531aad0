"""What a radio adds to its own samples: its transmitter, its test signals, and its offsets.

Levels are at the radio's input, in units of thermal noise.
"""

import numpy as np

from testbed.core.interfaces import Complex, Real
from testbed.emulator.ad9361 import Transceiver
from testbed.emulator.cascade import THERMAL_DBFS
from testbed.emulator.passband import Passed, passed
from testbed.emulator.radio import EmulatedRadio
from testbed.sim.devices import FULL_SCALE

_OWN_LO = 45.0  # how loudly a radio hears its own TX LO, at any TX gain
_DC_OFFSET, _IMAGE = 100.0, 0.03  # while they are not tracked
_INTO_RX = 2
_TEST_TONE_PERIOD = 32


class OwnSignal:
    """Adds a radio's own leakage and offsets to what it receives.

    `loss_db` is from its transmitter to its receiver. With no loss and both gains at 0 dB, the
    transmitter's full scale is the receiver's.
    """

    def __init__(self, loss_db: float) -> None:
        self._amplitude = np.float32(10 ** (-(THERMAL_DBFS + loss_db) / 20))
        self._key: object = None
        self._heard: Passed | None = None

    def added(self, radio: EmulatedRadio, path: int, signal: Complex, start_s: float) -> Complex:
        """Return `signal` plus the transmitter's leakage, and any untracked image and DC offset."""
        chip = radio.chips[path // 2]
        if chip.transmits and chip.receives:
            signal = signal + self._transmitter(radio, path, start_s, len(signal))
        if not chip.tracks_quadrature:
            signal = signal + np.float32(_IMAGE) * signal.conj()
        if not (chip.tracks_baseband_dc and chip.tracks_rf_dc):
            signal = signal + np.float32(_DC_OFFSET)
        return signal

    def _transmitter(self, radio: EmulatedRadio, path: int, start_s: float, count: int) -> Complex:
        chip = radio.chips[path // 2]
        signal = np.zeros(count, np.complex64)
        if (key := (radio, chip, radio.changes, radio.rate_hz)) != self._key:
            self._heard = self._in_band(radio, chip)
            self._key = key
        if self._heard:
            places = round(start_s * radio.rate_hz) + np.arange(count)
            signal = self._heard.samples[path].take(places % self._heard.samples.shape[1])
            if self._heard.offset_hz:
                signal *= np.exp(2j * np.pi * (self._heard.offset_hz / radio.rate_hz * places % 1))
        apart = (chip.tx_lo_hz - chip.rx_lo_hz) / radio.rate_hz
        if abs(apart) < 0.5 and (apart or not chip.tracks_baseband_dc):
            signal += _OWN_LO * np.exp(2j * np.pi * apart * np.arange(count))
        return signal

    def _in_band(self, radio: EmulatedRadio, chip: Transceiver) -> Passed | None:
        sent = radio.at_antenna_ports() * self._amplitude
        offset_hz = chip.tx_lo_hz - chip.rx_lo_hz
        if chip.tracks_baseband_dc and not offset_hz:
            sent -= sent.mean(axis=1, keepdims=True)
        return passed(sent, radio.tx.rate_hz, offset_hz, radio.rate_hz, chip.rx_bandwidth_hz)


def digital_signal(radio: EmulatedRadio, path: int, count: int) -> Real | None:
    """Return a test mode's samples as interleaved I and Q in counts, or None if none is on."""
    chip = radio.chips[path // 2]
    if chip.test_noise == _INTO_RX:
        return np.random.default_rng(0).integers(-FULL_SCALE, FULL_SCALE, 2 * count).astype(float)
    if chip.test_tone == _INTO_RX:
        period = np.exp(2j * np.pi * np.arange(_TEST_TONE_PERIOD) / _TEST_TONE_PERIOD)
    elif chip.loopback == 1:
        period = radio.at_converters()[path]
    else:
        return None
    parts = np.resize(period.astype(np.complex64), count).view(np.float32)
    return np.rint(FULL_SCALE * parts).clip(-FULL_SCALE, FULL_SCALE - 1)

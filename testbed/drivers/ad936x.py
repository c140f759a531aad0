"""A Pluto, or another AD936x radio, as a transmitter or a receiver."""

import secrets
from contextlib import ExitStack
from dataclasses import replace

import numpy as np
from typing_extensions import override

from testbed.core import board_config
from testbed.core.devices import Identity, Radio, RadioSettings, Receiver, Transmitter
from testbed.core.errors import DeviceError, SwitchedOffError
from testbed.core.interfaces import Complex
from testbed.drivers import libiio
from testbed.drivers.ad936x_chip import Transceivers
from testbed.drivers.ad936x_driver import MIN_TX_GAIN_DB
from testbed.drivers.connection import Connection

_RX_FULL_SCALE, _TX_FULL_SCALE = 2048, 32767
# The DAC core's source for channel 0. It falls back to the tone generator when a buffer is freed.
_DAC_SOURCE, _DAC_CHANNEL_STRIDE = 0x80000418, 0x80
# The DAC core's scratch register. `off` leaves a mark there, which a BS on any computer sees.
_SCRATCH = 0x80000008


class _Radio(Radio):
    """What the transmitter and the receiver share. After a fault it reconnects and tunes again."""

    _transmits: bool

    def __init__(self, name: str, radio: board_config.RadioConfig, timeout_s: float) -> None:
        self._name = name
        self._channels = radio.channels
        self._serial: str | None = None
        self._wanted: RadioSettings | None = None
        self._made: RadioSettings | None = None

        def connect() -> Transceivers:
            self._made = None
            chips = Transceivers(name, radio, timeout_s)
            if self._serial not in (None, chips.serial):
                chips.close()
                raise DeviceError(f"{name}: radio {chips.serial} has replaced {self._serial}")
            self._serial = chips.serial
            return chips

        self._connection = Connection(name, connect, Transceivers.close)

    @override
    def identity(self) -> Identity:
        with self._connection as chips:
            made = vars(self._made) if self._made else {}
            return chips.identity | made

    def refuse_unless_possible(self, settings: RadioSettings) -> None:
        """Raise InputError if `settings` are outside the ranges that this radio reports."""
        with self._connection as chips:
            chips.refuse_unless_possible(settings, self._transmits)

    @override
    def configure(self, settings: RadioSettings) -> RadioSettings:
        before, self._wanted = self._wanted, settings
        with self._connection as chips:
            if self._made and before and replace(before, gain_db=settings.gain_db) == settings:
                self._made = replace(self._made, gain_db=self._set_gain(chips, settings.gain_db))
            else:
                self._made = None
            return self._tuned(chips)

    @override
    def mute(self) -> None:
        self._connection.insist(self._silence)

    def switch_off(self) -> None:
        """Mute. A receiver has no command to tell of it."""
        self.mute()

    @override
    def close(self) -> None:
        self._connection.close()

    def _silence(self, chips: Transceivers) -> None:
        chips.silence()

    def _tuned(self, chips: Transceivers) -> RadioSettings:
        """Tune the radio unless it already is, and return what it read back."""
        if self._made is None:
            assert self._wanted is not None, "configure comes first"
            self._silence(chips)
            chips.rx_buffer = None
            tuned = chips.tune(self._wanted, self._transmits)
            self._made = replace(tuned, gain_db=self._set_gain(chips, tuned.gain_db))
        return self._made

    def _set_gain(self, chips: Transceivers, gain_db: float) -> float:
        raise NotImplementedError


class Ad936xReceiver(_Radio, Receiver):
    """Captures samples. It averages two channels, to join the halves of a Phaser's array."""

    _transmits = False
    rx_gain_range_db = (0.0, 62.0)  # it has these in every band

    @override
    def check(self) -> None:
        with self._connection as chips:
            if chips.tx_lo_is_on():
                raise DeviceError(f"{self._name}: it has restarted, or another program uses it")

    @override
    def capture(self, count: int) -> Complex:
        width = 2 * len(self._channels)
        with self._connection as chips:
            rate_hz = self._tuned(chips).sample_rate_hz
            # A buffer's size is fixed when it is made, whatever is asked of it later.
            if chips.rx_buffer is None or len(chips.rx_buffer) != 2 * width * count:
                self._make_buffer(chips, count)
            chips.deadline.refill(chips.rx_buffer, count / rate_hz)
            counts = np.frombuffer(chips.rx_buffer.read(), "<i2")
            if len(counts) != width * count:
                raise DeviceError(
                    f"{self._name}: it gave {len(counts) // width} of {count} samples"
                )
        samples = counts * np.float32(1 / _RX_FULL_SCALE)
        if width > 2:
            samples = _combined(samples.reshape(count, -1, 2))
        return samples.view(np.complex64).ravel()

    def _make_buffer(self, chips: Transceivers, count: int) -> None:
        is_first, chips.rx_buffer = chips.rx_buffer is None, None
        # Queued blocks would hold samples from before a beam change. A lone block is filled only
        # once it is asked for.
        if is_first:
            chips.rx_data.set_kernel_buffers_count(1)
        for channel in chips.rx_data.channels:
            if channel.scan_element:
                channel.enabled = channel.index // 2 in self._channels
        chips.rx_buffer = libiio.load("iio").Buffer(chips.rx_data, count)

    def _set_gain(self, chips: Transceivers, gain_db: float) -> float:
        return chips.set_rx_gain(gain_db)


def _combined(samples: np.ndarray) -> np.ndarray:
    """Average the channels, but give full scale wherever one clipped, so that clipping shows."""
    mean = samples.mean(axis=1)
    clipped = np.abs(samples).max(axis=1) >= (_RX_FULL_SCALE - 1) / _RX_FULL_SCALE
    return np.where(clipped, np.copysign(np.float32(1), mean), mean)


class Ad936xTransmitter(_Radio, Transmitter):
    """Repeats a buffer. Until then its LO is off and its gain is at the minimum."""

    _transmits = True

    def __init__(self, name: str, radio: board_config.RadioConfig, timeout_s: float) -> None:
        super().__init__(name, radio, timeout_s)
        self._source_register = _DAC_SOURCE + _DAC_CHANNEL_STRIDE * radio.channels[0]
        self._source: int | None = None  # set while transmitting
        self._off_mark: int | None = None

    @override
    def configure(self, settings: RadioSettings) -> RadioSettings:
        with self._connection as chips:
            self._heed_off(chips)
        return super().configure(settings)

    def switch_off(self) -> None:
        """Mute, and tell whichever command is using this radio to stop."""

        def mark_and_silence(chips: Transceivers) -> None:
            with ExitStack() as afterwards:
                afterwards.callback(self._silence, chips)
                chips.tx_data.reg_write(_SCRATCH, 1 + secrets.randbelow(2**31 - 1))

        self._connection.insist(mark_and_silence)

    @override
    def transmit(self, samples: Complex) -> None:
        counts = np.rint(samples * _TX_FULL_SCALE)
        with self._connection as chips:
            if self._source is None:
                self._heed_off(chips)
            gain_db, sdr = self._tuned(chips).gain_db, chips.sdr
            sdr.tx_destroy_buffer()
            sdr.tx_enabled_channels = list(self._channels)
            sdr.tx_cyclic_buffer = True
            sdr.tx(counts[0] if len(counts) == 1 else list(counts))
            if self._source is None:
                chips.power_tx_lo(True)
                chips.set_tx_gain(gain_db)
                self._source = chips.tx_data.reg_read(self._source_register)
                self._heed_off(chips, again=True)  # it may have muted just before the LO came on

    @override
    def check(self) -> None:
        with self._connection as chips:
            if chips.tx_data.reg_read(self._source_register) != self._source or not self._made:
                problem = "it has stopped transmitting"
            elif not chips.tx_lo_is_on():
                problem = "another program has silenced it"
            else:
                return
            self._heed_off(chips)
            raise DeviceError(f"{self._name}: {problem}")

    def _heed_off(self, chips: Transceivers, again: bool = False) -> None:
        """Mute and raise SwitchedOffError if `testbed off` has left a new mark in the radio.

        It raises once for each mark, or twice with `again`. A restart clears the mark.
        """
        before, self._off_mark = self._off_mark, chips.tx_data.reg_read(_SCRATCH)
        if before is not None and self._off_mark not in (0, before):
            self._off_mark = before if again else self._off_mark
            self._silence(chips)
            raise SwitchedOffError

    def _silence(self, chips: Transceivers) -> None:
        self._source = None
        chips.silence()

    def _set_gain(self, chips: Transceivers, gain_db: float) -> float:
        made_db = chips.set_tx_gain(gain_db)
        if self._source is None:
            chips.set_tx_gain(MIN_TX_GAIN_DB)  # it was only tried, with the LO off
        return made_db

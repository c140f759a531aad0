"""One connection to a radio built on AD936x transceivers: a Pluto, an FMCOMMS2/3 or an FMCOMMS5."""

import errno
from typing import Any

from testbed.core import board_config
from testbed.core.devices import Identity, RadioSettings
from testbed.core.errors import DeviceError, bad_value
from testbed.drivers import ad936x_reset, libiio
from testbed.drivers.ad936x_driver import MIN_TX_GAIN_DB
from testbed.drivers.attributes import Attributes, RefusedError
from testbed.drivers.deadline import RefillDeadline

_MIN_RATE_HZ = 521e3  # with the FIR filter, which pyadi-iio loads
_STOCK_BANDWIDTH_HZ = 20e6  # the kernel silently holds an AD9363 to this
_RX_LO, _TX_LO = "altvoltage0", "altvoltage1"


class Transceivers:
    """Opens a radio through libiio, checks that it is the one asked for, and sets its chips."""

    def __init__(self, name: str, radio: board_config.RadioConfig, timeout_s: float) -> None:
        self.name = name
        self._radio = radio
        self._io = Attributes(name)
        uri = _resolve(name, radio)
        self._context = libiio.open_context(uri, timeout_s)
        try:
            self._explore(uri, timeout_s)
        except BaseException:
            libiio.close_context(self._context)
            raise
        self.deadline = RefillDeadline(timeout_s)

    def _explore(self, uri: str, timeout_s: float) -> None:
        name, radio, context = self.name, self._radio, self._context
        self.serial = context.attrs.get("hw_serial", "")
        if radio.serial and radio.serial.lower() != self.serial.lower():
            remedy = f"the radio at {uri} is {self.serial or 'unnumbered'}, so correct one of them"
            raise bad_value(name, "serial", radio.serial, remedy)
        phys = [context.find_device(each) for each in ("ad9361-phy", "ad9361-phy-B")]
        if phys[0] is None:
            raise bad_value(
                name, "uri", uri, "there is no AD936x there, so give the radio's address"
            )
        self.identity: Identity = {
            "origin": libiio.origin_of(context),
            "uri": uri,
            "model": context.attrs.get("hw_model", ""),
            "serial": self.serial or uri,
            "firmware": context.attrs.get("fw_version", ""),
        }
        self._phys = [phy for phy in phys if phy]
        # Some AD936x channels that are named like signal paths are auxiliary converters.
        pairs = [(phy, f"voltage{number}") for phy in self._phys for number in range(2)]
        self.tx_paths, self.rx_paths = (
            [path for phy, id_ in pairs if (path := _path(phy, id_, output))]
            for output in (True, False)
        )
        if max(radio.channels) >= len(self.tx_paths):
            remedy = f"this radio has {len(self.tx_paths)}; docs/radios.md unlocks a Pluto's second"
            raise bad_value(name, "channels", list(radio.channels), remedy)
        self.sdr = _pyadi(context, uri, len(self.tx_paths), timeout_s)
        self.rx_data = self.sdr._rxadc
        self.tx_data = self.sdr._txdac
        self.rx_buffer: Any = None

    def close(self) -> None:
        """Free the buffers and the connection. This does not mute the radio."""
        self.deadline.close()
        libiio.close_context(self._context, self.rx_buffer, self.sdr._txbuf)

    def refuse_unless_possible(self, settings: RadioSettings, transmits: bool) -> None:
        """Raise InputError if `settings` are outside the radio's own ranges. This only reads."""
        io, phy, lo = self._io, self._phys[0], self._los(transmits)[0]
        unlock = "; docs/radios.md has the unlocked range, and a converter reaches further"
        lo_range = io.limits(lo.attrs, "frequency")
        self._require("the radio's frequency", settings.carrier_hz, lo_range, unlock)
        highest_hz = io.limits(self.rx_paths[0].attrs, "sampling_frequency")[1]
        self._require("the sample rate", settings.sample_rate_hz, (_MIN_RATE_HZ, highest_hz))
        if self._radio.crystal_hz:
            crystals_hz = io.limits(phy.attrs, "xo_correction")
            self._require("crystal_hz", self._radio.crystal_hz, crystals_hz)
        if "fdd" not in io.text(phy.attrs, "ensm_mode_available").split():
            message = "ensm_mode offers no fdd, as another program has made it half duplex"
            raise DeviceError(f"{self.name}: {message}; restart the radio")

    def tune(self, settings: RadioSettings, transmits: bool) -> RadioSettings:
        """Set the frequency and sample rate, from any state, and leave the transmitter silent."""
        self.refuse_unless_possible(settings, transmits)
        self.silence()
        # Changing the rate calibrates the transmitter, which needs its LO.
        self.power_tx_lo(True)
        self._reset(transmits)
        at_start = self._context.attrs.get("ad9361-phy,xo_correction")
        if crystal_hz := self._radio.crystal_hz or at_start:
            self._io.restore(self._phys[0].attrs, "xo_correction", int(crystal_hz))
        rate_hz = self._set_rate(round(settings.sample_rate_hz), transmits)
        for lo in self._los(transmits):
            carrier_hz = self._io.set(lo.attrs, "frequency", round(settings.carrier_hz), 20)
        for path in self.tx_paths if transmits else self.rx_paths:
            self._set_bandwidth(path, round(settings.sample_rate_hz))
        self.power_tx_lo(False)  # a Pluto hears its own
        return RadioSettings(carrier_hz, rate_hz, settings.gain_db)

    def set_rx_gain(self, gain_db: float) -> float:
        """Set a manual RX gain, in whole dB, and return what the radio read back."""
        # The range depends on the frequency, so it is read after tuning.
        gains = self._io.limits(self.rx_paths[0].attrs, "hardwaregain")
        self._require("rx_gain_db", gain_db, gains, " at this frequency")
        for channel in self._radio.channels:
            self._io.set(self.rx_paths[channel].attrs, "gain_control_mode", "manual")
            made_db = self._io.set(self.rx_paths[channel].attrs, "hardwaregain", round(gain_db))
        return made_db

    def set_tx_gain(self, gain_db: float) -> float:
        """Set the TX gain, rounded down to 0.25 dB, and return what the radio read back."""
        quarter_below_db = gain_db // 0.25 * 0.25  # never above what was asked
        for channel in self._radio.channels:
            made_db = self._io.set(self.tx_paths[channel].attrs, "hardwaregain", quarter_below_db)
        return made_db

    def silence(self) -> None:
        """Lower the gains, free the buffer, stop the tones and power the TX LO down.

        Each step is needed: a tone plays without a buffer, and the LO leaks with neither.
        """
        try:
            self._lower_tx_gains()
        except RefusedError:
            # A sleeping chip refuses everything. In `alert` it is awake, and does not transmit.
            for phy in self._phys:
                self._io.write(phy.attrs, "ensm_mode", "alert")
            self._lower_tx_gains()
        self.sdr.tx_destroy_buffer()
        # This switch serves every tone, and also cuts off another program's buffer.
        self._io.write(self.tx_data.find_channel("altvoltage0", True).attrs, "raw", 0)
        self.power_tx_lo(False)
        for path in self.tx_paths:
            self._io.expect(path.attrs, "hardwaregain", MIN_TX_GAIN_DB)

    def power_tx_lo(self, on: bool) -> None:
        """Switch the transmitter's local oscillator on or off."""
        for lo in self._los(True):
            self._io.set(lo.attrs, "powerdown", int(not on))

    def tx_lo_is_on(self) -> bool:
        """Read whether the transmitter's local oscillator is powered."""
        return not self._io.number(self._los(True)[0].attrs, "powerdown")

    def _lower_tx_gains(self) -> None:
        for path in self.tx_paths:
            self._io.write(path.attrs, "hardwaregain", MIN_TX_GAIN_DB)

    def _reset(self, transmits: bool) -> None:
        if transmits:
            ad936x_reset.zero_tones(self._io, self._context)
        for phy in self._phys:
            ad936x_reset.reset_transceiver(self._io, phy)
        ad936x_reset.reset_tdd_engine(self._io, self._context)

    def _set_rate(self, wanted_hz: int, transmits: bool) -> float:
        try:
            self.sdr.sample_rate = wanted_hz
        except OSError as error:
            message = f"setting sampling_frequency to {wanted_hz}, with its filter_fir_config"
            raise DeviceError(f"{self.name}: {message}, failed ({error.strerror})") from None
        rate_hz = self._io.expect(self.rx_paths[0].attrs, "sampling_frequency", wanted_hz, 5)
        data = self.tx_data if transmits else self.rx_data
        ad936x_reset.bypass_fpga_filter(self._io, data, transmits, rate_hz)
        return rate_hz

    def _set_bandwidth(self, path: Any, wanted_hz: int) -> None:
        """Set the analog filter. A stock radio's limit will do for the 15.2 MHz of our burst."""
        self._io.write(path.attrs, "rf_bandwidth", wanted_hz)
        if not _STOCK_BANDWIDTH_HZ == self._io.number(path.attrs, "rf_bandwidth") < wanted_hz:
            self._io.expect(path.attrs, "rf_bandwidth", wanted_hz, 1e3)

    def _los(self, transmits: bool) -> list[Any]:
        return [phy.find_channel(_TX_LO if transmits else _RX_LO, True) for phy in self._phys]

    def _require(
        self, field: str, value: float, limits: tuple[float, float], more: str = ""
    ) -> None:
        if not limits[0] <= value <= limits[1]:
            remedy = f"this radio allows {limits[0]:.8g} to {limits[1]:.8g}{more}"
            raise bad_value(self.name, field, value, remedy)


def _resolve(name: str, radio: board_config.RadioConfig) -> str:
    """Return the radio's URI. A USB one changes at every restart, so a serial overrides it."""
    if radio.uri and not (radio.serial and radio.uri.startswith("usb:")):
        return radio.uri
    if not radio.serial:
        raise bad_value(name, "uri", None, "give the radio's address or its serial")
    attached = libiio.usb_contexts()
    for uri, description in attached.items():
        if description.lower().rpartition("serial=")[2].strip() == radio.serial.lower():
            return uri
    seen = ", ".join(attached.values()) or "none"
    raise OSError(errno.ENODEV, f"no radio on USB has serial {radio.serial}; attached: {seen}")


def _pyadi(context: Any, uri: str, channels: int, timeout_s: float) -> Any:
    adi = libiio.load("adi")
    if channels <= 2:
        return (adi.ad9361 if channels == 2 else adi.ad9364)(uri_ctx=context)
    try:
        sdr = adi.FMComms5(uri=uri)
    except Exception as error:  # all that pyadi-iio raises
        raise OSError(errno.ENODEV, str(error.__context__ or error)) from None
    sdr.ctx.set_timeout(round(1000 * timeout_s))
    return sdr


def _path(phy: Any, id_: str, output: bool) -> Any:
    channel = phy.find_channel(id_, output)
    return channel if channel and "hardwaregain" in channel.attrs else None

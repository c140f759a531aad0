"""An ADF4159 synthesiser on a Linux host, and the Phaser's switches for its LO."""

import time
from contextlib import suppress
from typing import Any

from typing_extensions import override

from testbed.core.errors import DeviceError, bad_value
from testbed.drivers import libiio
from testbed.drivers.attributes import Attributes
from testbed.drivers.connection import Connection
from testbed.drivers.converted import LocalOscillator
from testbed.phy.phaser import PHASER_TX_PIN

_MUXOUT_SELECT, _LOCK_DETECT = "adi,muxout-select", 6
_OWN_LO_PIN = "VCTRL_1"  # or the Phaser takes its LO from a connector
_LOCK_POLLS, _POLL_S = 20, 0.005
_TOLERANCE_HZ = 100  # its steps are 3 Hz on the Phaser


class _Host:
    """A connection to the Linux host, with the synthesiser's attributes and the board's pins."""

    def __init__(self, name: str, uri: str, timeout_s: float) -> None:
        self.context = libiio.open_context(uri, timeout_s)
        try:
            if (device := self.context.find_device("adf4159")) is None:
                raise bad_value(name, "synthesiser", "adf4159", f"{uri} has none, so use manual")
            self.output = device.find_channel("altvoltage0", True).attrs
            self.debug = device.debug_attrs
            self.pins: dict[str, Any] = {
                channel.attrs["label"].value.upper(): channel.attrs
                for each in self.context.devices
                if each.name == "one-bit-adc-dac"
                for channel in each.channels
                if "label" in channel.attrs
            }
        except BaseException:
            self.close()
            raise
        self.shows_lock = "MUXOUT" in self.pins and _MUXOUT_SELECT in self.debug

    def close(self) -> None:
        libiio.close_context(self.context)


class Adf4159(LocalOscillator):
    """Holds the synthesiser at one frequency, with its ramps off.

    Its attributes are the kernel's memory, and not the chip's state. Only the MUXOUT pin shows
    whether it is locked.
    """

    def __init__(self, name: str, uri: str, timeout_s: float) -> None:
        self._name = name
        self._io = Attributes(name)
        self._connection = Connection(name, lambda: _Host(name, uri, timeout_s), _Host.close)
        self._frequency_hz = 0
        self._muxout_before: str | None = None

    @override
    def refuse_unless_present(self) -> None:
        with self._connection as host:
            for name in self._settings():
                self._io.text(host.output, name)

    @override
    def tune(self, frequency_hz: float) -> None:
        self._frequency_hz = round(frequency_hz)
        io = self._io
        with self._connection as host:
            if host.shows_lock:  # it reaches the chip with the next write
                self._muxout_before = self._muxout_before or io.text(host.debug, _MUXOUT_SELECT)
                io.set(host.debug, _MUXOUT_SELECT, _LOCK_DETECT)
            for name, value in self._settings().items():
                io.write(host.output, name, value)
            self._set_pin(host, _OWN_LO_PIN, 1)
            for _ in range(_LOCK_POLLS):
                if self._is_locked(host):
                    break
                time.sleep(_POLL_S)
        self.check()

    @override
    def check(self) -> None:
        with self._connection as host:
            for name, value in self._settings().items():
                tolerance = _TOLERANCE_HZ if name == "frequency" else 0
                self._io.expect(host.output, name, value, tolerance)
            is_locked = self._is_locked(host)
        if not is_locked:
            raise DeviceError(
                f"{self._name}: MUXOUT shows no lock at {self._frequency_hz} Hz; check its supply "
                "and reference, and that its VCO reaches the LO"
            )

    @override
    def open_tx_path(self) -> None:
        with self._connection as host:
            self._set_pin(host, PHASER_TX_PIN, 1)

    @override
    def close_tx_path(self) -> None:
        self._connection.insist(lambda host: self._set_pin(host, PHASER_TX_PIN, 0))

    @override
    def close(self) -> None:
        # ADI's radar scripts expect MUXOUT as they left it.
        if self._muxout_before and self._connection.is_open:
            with suppress(DeviceError), self._connection as host:
                self._io.write(host.debug, _MUXOUT_SELECT, self._muxout_before)
        self._connection.close()

    def _settings(self) -> dict[str, int | str]:
        return {"ramp_mode": "disabled", "frequency": self._frequency_hz, "powerdown": 0}

    def _is_locked(self, host: _Host) -> bool:
        return not host.shows_lock or bool(self._io.number(host.pins["MUXOUT"], "raw"))

    def _set_pin(self, host: _Host, label: str, level: int) -> None:
        if label in host.pins:
            self._io.set(host.pins[label], "raw", level)

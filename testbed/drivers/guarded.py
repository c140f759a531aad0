"""The safety rules that every radio is held to, whoever wrote its driver."""

from dataclasses import replace
from typing import Protocol, cast

import numpy as np
from typing_extensions import override

from testbed.core.config import BsConfig, Station
from testbed.core.devices import Identity, Radio, RadioSettings, Receiver, Transmitter
from testbed.core.errors import DeviceError, bad_value
from testbed.core.interfaces import Complex
from testbed.drivers.base import RadioDriver

_ROUNDING_DB = 1e-3


class NodeRadio(Transmitter, Receiver, Protocol):
    """A node's radio as commands use it. Its TX gain is 0 at full power, and is capped."""

    def refuse_unless_possible(self, settings: RadioSettings) -> None:
        """Raise InputError if the radio cannot be tuned like this. It changes nothing."""

    def switch_off(self) -> None:
        """Mute, and if the radio can, tell a command on another computer that uses it to stop."""


class GuardedRadio(NodeRadio):
    """Wraps a driver's radio. It converts and caps the TX gain, and supplies optional methods."""

    def __init__(
        self, name: str, radio: Radio, driver: type[RadioDriver], station: Station
    ) -> None:
        self._name = name
        self._radio = radio
        self._driver = driver
        self._address = station.radio.serial or station.radio.uri or name
        self._cap_db = station.max_tx_gain_db if isinstance(station, BsConfig) else None
        lowest_db, highest_db = driver.tx_gain_range_db or (0, 0)
        self._lowest_db = lowest_db - highest_db
        self._full_power_db = 0 if self._cap_db is None else highest_db
        self._may_transmit = False

    @property
    @override
    def rx_gain_range_db(self) -> tuple[float, float]:
        return getattr(self._radio, "rx_gain_range_db", None) or cast(
            tuple[float, float], self._driver.rx_gain_range_db
        )

    @override
    def identity(self) -> Identity:
        identity = dict(self._radio.identity())
        identity.setdefault("origin", "measured")
        identity["serial"] = str(identity.get("serial") or self._address)
        return identity

    @override
    def refuse_unless_possible(self, settings: RadioSettings) -> None:
        if refuse := getattr(self._radio, "refuse_unless_possible", None):
            refuse(replace(settings, gain_db=settings.gain_db + self._full_power_db))

    @override
    def configure(self, settings: RadioSettings) -> RadioSettings:
        if self._cap_db is None:
            return self._radio.configure(settings)
        if not self._lowest_db <= settings.gain_db <= self._cap_db:
            remedy = f"allowed {self._lowest_db:g} to max_tx_gain_db ({self._cap_db:g})"
            raise bad_value(self._name, "tx_gain_db", settings.gain_db, remedy)
        self._may_transmit = False
        own_scale = replace(settings, gain_db=settings.gain_db + self._full_power_db)
        made = self._radio.configure(own_scale)
        made_db = made.gain_db - self._full_power_db
        if not made_db <= self._cap_db + _ROUNDING_DB:
            self.mute()
            remedy = (
                f"the radio made it {made_db:g}, which is above max_tx_gain_db "
                f"({self._cap_db:g}), so lower it"
            )
            raise bad_value(self._name, "tx_gain_db", settings.gain_db, remedy)
        self._may_transmit = True
        return replace(made, gain_db=made_db)

    @override
    def transmit(self, samples: Complex) -> None:
        if not self._may_transmit:
            raise RuntimeError("only the BS's radio transmits, and only once its gain has been set")
        if not max(np.abs(samples.real).max(), np.abs(samples.imag).max()) <= 1:
            raise ValueError("samples exceed full scale, and would wrap round in the converter")
        cast(Transmitter, self._radio).transmit(samples)

    @override
    def capture(self, count: int) -> Complex:
        samples = np.ascontiguousarray(cast(Receiver, self._radio).capture(count), np.complex64)
        if samples.shape != (count,):
            raise DeviceError(f"{self._name}: it gave {samples.shape} samples, and not {count}")
        return samples

    @override
    def mute(self) -> None:
        self._radio.mute()

    @override
    def switch_off(self) -> None:
        getattr(self._radio, "switch_off", self._radio.mute)()

    @override
    def check(self) -> None:
        self._radio.check()

    @override
    def close(self) -> None:
        self._radio.close()

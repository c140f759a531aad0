"""The frequency plan: a radio behind a mixer, seen as one radio at the carrier."""

from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import replace
from typing import Any

from testbed.core import board_config
from testbed.core.devices import Identity, RadioSettings
from testbed.core.interfaces import Complex
from testbed.drivers.adf4159 import Adf4159


class Converted:
    """Undoes the mixer's inversion, so that nothing above it needs to know of it."""

    def __init__(self, radio: Any, plan: board_config.Converter, lo: Adf4159 | None) -> None:
        self._radio, self._plan, self._lo = radio, plan, lo
        self._inverts = plan.lo_side == "high"
        self._lo_hz = 0.0
        self._lo_is_set = self._tx_path_is_open = False

    @property
    def rx_gain_range_db(self) -> tuple[float, float]:
        return self._radio.rx_gain_range_db

    def identity(self) -> Identity:
        return self._radio.identity() | ({"lo_hz": self._lo_hz} if self._lo_hz else {})

    def refuse_unless_possible(self, settings: RadioSettings) -> None:
        self._radio.refuse_unless_possible(replace(settings, carrier_hz=self._plan.if_hz))
        if self._lo:
            self._lo.refuse_unless_present()

    def configure(self, settings: RadioSettings) -> RadioSettings:
        if (lo_hz := self._plan.lo_hz(settings.carrier_hz)) != self._lo_hz:
            self._lo_hz, self._lo_is_set = lo_hz, False
        made = self._radio.configure(replace(settings, carrier_hz=self._plan.if_hz))
        self._set_lo()
        error_hz = (made.carrier_hz - self._plan.if_hz) * (-1 if self._inverts else 1)
        return replace(made, carrier_hz=settings.carrier_hz + error_hz)

    def transmit(self, samples: Complex) -> None:
        self._set_lo()
        if self._lo and not self._tx_path_is_open:
            self._lo.open_tx_path()
            self._tx_path_is_open = True
        self._radio.transmit(samples.conj() if self._inverts else samples)

    def capture(self, count: int) -> Complex:
        self._set_lo()
        samples = self._radio.capture(count)
        return samples.conj() if self._inverts else samples

    def mute(self) -> None:
        self._silence(self._radio.mute)

    def switch_off(self) -> None:
        self._silence(self._radio.switch_off)

    def check(self) -> None:
        self._radio.check()
        if self._lo:
            self._lo_is_set = False
            self._lo.check()
            self._lo_is_set = True

    def close(self) -> None:
        self._radio.close()
        if self._lo:
            self._lo.close()

    def _silence(self, silence_radio: Callable[[], None]) -> None:
        """The radio comes first, and neither failing skips the other."""
        self._tx_path_is_open = False
        with ExitStack() as afterwards:
            if self._lo:
                afterwards.callback(self._lo.close_tx_path)
            silence_radio()

    def _set_lo(self) -> None:
        if self._lo and not self._lo_is_set:
            self._tx_path_is_open = False  # its host may have restarted
            self._lo.tune(self._lo_hz / self._plan.lo_divider)
        self._lo_is_set = True

"""A radio behind a mixer, made to look like one radio at the carrier."""

from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import replace
from typing import Protocol

from typing_extensions import override

from testbed.core.board_config import Converter
from testbed.core.devices import Identity, RadioSettings
from testbed.core.interfaces import Complex
from testbed.drivers.guarded import NodeRadio


class LocalOscillator(Protocol):
    """The source of a mixer's local oscillator (LO)."""

    def refuse_unless_present(self) -> None:
        """Raise an error unless it answers. This changes nothing, so it cannot show a lock."""

    def tune(self, frequency_hz: float) -> None:
        """Set the frequency, and raise DeviceError unless it locks."""

    def check(self) -> None:
        """Raise DeviceError if it has lost its frequency or its lock."""

    def open_tx_path(self) -> None:
        """Send the LO to the transmit mixer, on a board that can switch it."""

    def close_tx_path(self) -> None:
        """Take the LO from the transmit mixer. It must work in any state."""

    def close(self) -> None:
        """Release the connection."""


class Converted(NodeRadio):
    """Tunes the radio to the IF and the synthesiser, if there is one, to the LO.

    An LO above the carrier inverts the spectrum. That is undone here, so no caller need know.
    """

    def __init__(self, radio: NodeRadio, plan: Converter, lo: LocalOscillator | None) -> None:
        self._radio = radio
        self._plan = plan
        self._lo = lo
        self._inverts = plan.lo_side == "high"
        self._lo_hz = 0.0
        self._lo_is_set = False
        self._tx_path_is_open = False

    @property
    @override
    def rx_gain_range_db(self) -> tuple[float, float]:
        return self._radio.rx_gain_range_db

    @override
    def identity(self) -> Identity:
        return self._radio.identity() | ({"lo_hz": self._lo_hz} if self._lo_hz else {})

    @override
    def refuse_unless_possible(self, settings: RadioSettings) -> None:
        self._radio.refuse_unless_possible(replace(settings, carrier_hz=self._plan.if_hz))
        if self._lo:
            self._lo.refuse_unless_present()

    @override
    def configure(self, settings: RadioSettings) -> RadioSettings:
        if (lo_hz := self._plan.lo_hz(settings.carrier_hz)) != self._lo_hz:
            self._lo_hz, self._lo_is_set = lo_hz, False
        made = self._radio.configure(replace(settings, carrier_hz=self._plan.if_hz))
        self._set_lo()
        error_hz = (made.carrier_hz - self._plan.if_hz) * (-1 if self._inverts else 1)
        return replace(made, carrier_hz=settings.carrier_hz + error_hz)

    @override
    def transmit(self, samples: Complex) -> None:
        self._set_lo()
        if self._lo and not self._tx_path_is_open:
            self._lo.open_tx_path()
            self._tx_path_is_open = True
        self._radio.transmit(samples.conj() if self._inverts else samples)

    @override
    def capture(self, count: int) -> Complex:
        self._set_lo()
        samples = self._radio.capture(count)
        return samples.conj() if self._inverts else samples

    @override
    def mute(self) -> None:
        self._silence(self._radio.mute)

    @override
    def switch_off(self) -> None:
        self._silence(self._radio.switch_off)

    @override
    def check(self) -> None:
        self._radio.check()
        if self._lo:
            self._lo_is_set = False
            self._lo.check()
            self._lo_is_set = True

    @override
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

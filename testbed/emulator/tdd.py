"""A Pluto's TDD engine, as far as it can block the data path. Its timing is not emulated."""

from functools import partial

from testbed.emulator.iio import (
    Attribute,
    Attributes,
    IioChannel,
    IioDevice,
    parse_decimal,
    parse_integer,
    stored,
)

_RX_SYNC, _TX_RESET = 1, 2  # what its channels drive; channel 0 is a pin
_TIMES = "frame_length startup_delay internal_sync_period"
_COUNTS = "burst_count sync_external sync_internal sync_reset"


class TddEngine:
    """Gates the receive and transmit buffers.

    An idle channel rests at its polarity. A new polarity takes effect only while the engine is
    enabled.
    """

    def __init__(self) -> None:
        self.changes = 0
        self._is_enabled = self._is_running = False
        self._channels = [{"enable": 0, "polarity": int(at == _RX_SYNC)} for at in range(3)]
        self._resting = [channel["polarity"] for channel in self._channels]

    @property
    def lets_rx_start(self) -> bool:
        """Whether the receive buffer gets the sync signal that starts it."""
        return self._pulses(_RX_SYNC) or self._resting[_RX_SYNC] == 1

    @property
    def lets_tx_run(self) -> bool:
        """Whether the transmit buffer is out of reset."""
        return self._pulses(_TX_RESET) or self._resting[_TX_RESET] == 0

    def device(self) -> IioDevice:
        """Build the engine's IIO device."""
        attributes = {name: stored(0, parse_integer) for name in _COUNTS.split()} | _times(_TIMES)
        attributes["enable"] = Attribute(lambda: int(self._is_enabled), self._enable)
        attributes["sync_soft"] = Attribute(lambda: 0, self._trigger)
        channels = []
        for number, channel in enumerate(self._channels):
            switches = {
                name: Attribute(partial(channel.get, name), partial(self._set, number, name))
                for name in channel
            }
            channels.append(IioChannel(f"channel{number}", True, switches | _times("on off")))
        return IioDevice("iio-axi-tdd-0", channels, attributes)

    def _pulses(self, number: int) -> bool:
        return self._is_running and bool(self._channels[number]["enable"])

    def _enable(self, text: str) -> None:
        self._is_enabled = bool(parse_integer(text, 0))
        self._is_running &= self._is_enabled
        self._update()

    def _trigger(self, text: str) -> None:
        self._is_running |= bool(parse_integer(text, 0)) and self._is_enabled
        self._update()

    def _set(self, number: int, name: str, text: str) -> None:
        self._channels[number][name] = int(bool(parse_integer(text, 0)))
        self._update()

    def _update(self) -> None:
        if self._is_enabled:
            self._resting = [channel["polarity"] for channel in self._channels]
        self.changes += 1


def _times(names: str) -> Attributes:
    units = ("ms", "raw")
    return {f"{name}_{unit}": stored(0, parse_decimal) for name in names.split() for unit in units}

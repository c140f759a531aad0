"""The base classes of drivers, through which they state their options, limits and checks."""

from collections.abc import Iterable, Iterator, Mapping
from typing import ClassVar, NamedTuple

from testbed.core.board_config import Option
from testbed.core.config import Station
from testbed.core.devices import Identity


class Problem(NamedTuple):
    """A setting that is wrong, and what to do about it.

    `field` is relative to the node, as in "radio.uri", unless it starts with "signal.".
    A `value` of None is shown as missing.
    """

    field: str
    value: object
    remedy: str


class Driver:
    """A base class for an array's driver. Its class methods are called before any board is opened.

    A subclass adds the methods of `Beamformer` or `BeamSelector`. `name` is for error messages,
    `station` holds the node's settings, `transmits` is true at the BS, and `timeout_s` is how
    long one request to the board may take.
    """

    # Each option and its default, whose type a bench's value must have. None accepts any options.
    default_options: ClassVar[Mapping[str, Option] | None] = {}

    def __init__(self, name: str, station: Station, transmits: bool, timeout_s: float) -> None:
        self.name = name
        self.station = station
        self.transmits = transmits
        self.timeout_s = timeout_s

    @classmethod
    def create(cls, name: str, station: Station, transmits: bool, timeout_s: float) -> object:
        """Make the device. Override this to choose among several classes."""
        return cls(name, station, transmits, timeout_s)

    @classmethod
    def problems(cls, station: Station, transmits: bool, carrier_hz: float) -> Iterable[Problem]:
        """Yield each setting that this kind of device cannot follow."""
        return ()

    @classmethod
    def address_problems(cls, station: Station) -> Iterable[Problem]:
        """Yield what keeps the settings from leading to one device. Emulated boards skip this."""
        return ()

    @classmethod
    def libraries(cls) -> dict[str, str]:
        """Import all that the driver needs, and return versions by name for `doctor` to show.

        Raise TestbedError, saying how to install it, if a library is missing.
        """
        return {}

    def identity(self) -> Identity:
        """Read what the device is. Every driver must implement this."""
        raise NotImplementedError(f"{type(self).__name__} needs an identity method")

    def check(self) -> None:
        """Raise DeviceError if the device has lost its settings. By default it need only answer."""
        self.identity()

    def close(self) -> None:
        """Release the connection. By default there is none."""


class RadioDriver(Driver):
    """The base class of a radio's driver. A subclass adds `Transmitter`, `Receiver` or both.

    Gains are on the radio's own scale, both in these ranges and in `configure`. A bench's
    `tx_gain_db` counts down from the top of `tx_gain_range_db`, and the testbed converts it.
    """

    # The lowest and highest gain. None means that the radio cannot transmit, or cannot receive.
    tx_gain_range_db: ClassVar[tuple[float, float] | None] = None
    rx_gain_range_db: ClassVar[tuple[float, float] | None] = None
    frequency_range_hz: ClassVar[tuple[float, float]] = (1e3, 300e9)
    channel_count: ClassVar[int] = 1

    @classmethod
    def address_problems(cls, station: Station) -> Iterable[Problem]:
        """Require `radio.uri` or `radio.serial`, so that no radio is picked by chance."""
        if not (station.radio.uri or station.radio.serial):
            yield Problem("radio.uri", None, "give the radio's address or its serial")

    @classmethod
    def known_as(cls, station: Station) -> list[str]:
        """Return the names that the radio is locked under, so that one command has it at a time."""
        return [name for name in (station.radio.serial, station.radio.uri) if name]


def outside(
    field: str, value: float | None, allowed: tuple[float, float], note: str = ""
) -> Iterator[Problem]:
    """Yield a problem if `value` is given and is not within the inclusive range."""
    if value is not None and not allowed[0] <= value <= allowed[1]:
        as_written = int(value) if isinstance(value, float) and value.is_integer() else value
        yield Problem(field, as_written, f"allowed {allowed[0]:.10g} to {allowed[1]:.10g}{note}")

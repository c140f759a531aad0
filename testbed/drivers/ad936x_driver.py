"""The `ad936x` radio driver's limits and checks. ad936x.py talks to the radio."""

from collections.abc import Iterator
from importlib import import_module

from typing_extensions import override

from testbed.core.board_config import RadioConfig
from testbed.core.config import MsConfig, Station
from testbed.drivers.base import Problem, RadioDriver, outside
from testbed.drivers.iio_address import uri_problems

MIN_TX_GAIN_DB = -89.75
_CRYSTAL_RANGE_HZ = (39_992_000, 40_008_000)  # 200 ppm


class Ad936xDriver(RadioDriver):
    """A Pluto, an FMCOMMS2 or 3, or an FMCOMMS5.

    Reading any bench imports this module, so the code that talks to a radio is imported later.
    """

    tx_gain_range_db = (MIN_TX_GAIN_DB, 0)
    rx_gain_range_db = (-10, 73)  # over all its bands
    frequency_range_hz = (47e6, 6e9)
    channel_count = 4

    @classmethod
    @override
    def create(cls, name: str, station: Station, transmits: bool, timeout_s: float) -> object:
        from testbed.drivers.ad936x import Ad936xReceiver, Ad936xTransmitter

        return (Ad936xTransmitter if transmits else Ad936xReceiver)(name, station.radio, timeout_s)

    @classmethod
    @override
    def problems(cls, station: Station, transmits: bool, carrier_hz: float) -> Iterator[Problem]:
        radio_hz = station.converter.if_hz if station.converter else carrier_hz
        if isinstance(station, MsConfig) and radio_hz <= cls.frequency_range_hz[1]:
            low_db, high_db = _rx_gain_range_db(radio_hz)
            if not low_db <= station.rx_gain_db <= high_db:
                remedy = f"at {radio_hz / 1e9:g} GHz an AD936x allows {low_db} to {high_db}"
                yield Problem("rx_gain_db", station.rx_gain_db, remedy)

    @classmethod
    @override
    def address_problems(cls, station: Station) -> Iterator[Problem]:
        for problem in super().address_problems(station):
            yield problem._replace(remedy="give the radio's address (ip:192.168.2.1) or its serial")

    @classmethod
    @override
    def known_as(cls, station: Station) -> list[str]:
        radio = station.radio
        if radio.serial and (radio.uri or "").startswith("usb:"):  # it changes at every restart
            return [radio.serial]
        return super().known_as(station)

    @classmethod
    @override
    def libraries(cls) -> dict[str, str]:
        from testbed.drivers import libiio

        import_module("testbed.drivers.ad936x")
        return libiio.versions()


def setting_problems(radio: RadioConfig) -> Iterator[Problem]:
    """Check the address, and `crystal_hz`, which no other driver takes."""
    if radio.driver == "ad936x":
        yield from uri_problems("radio.uri", radio.uri)
        yield from outside("radio.crystal_hz", radio.crystal_hz, _CRYSTAL_RANGE_HZ)
    elif radio.crystal_hz is not None:
        remedy = "only the ad936x driver takes it, so remove it"
        yield Problem("radio.crystal_hz", radio.crystal_hz, remedy)


def _rx_gain_range_db(frequency_hz: float) -> tuple[int, int]:
    if frequency_hz < 1.3e9:
        return -1, 73
    return (-3, 71) if frequency_hz <= 4e9 else (-10, 62)

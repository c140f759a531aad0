"""Checks a node's settings against the limits and options that its drivers state."""

from collections.abc import Iterator, Mapping

from testbed.core.board_config import Option
from testbed.core.config import BsConfig, MsConfig, Station
from testbed.core.errors import choices_remedy
from testbed.drivers import ad936x_driver, adar1000_driver
from testbed.drivers.base import Driver, Problem, RadioDriver, outside
from testbed.drivers.catalogue import OUR_RADIOS, OUR_SYNTHESISERS

_COUNTS_DOWN = ", because it counts down from the radio's full power"
_KINDS = {bool: "true or false", int: "a whole number", float: "a number", str: "text in quotes"}


class _AnyRadio(RadioDriver):
    """Limits that hold for every radio. They stand in for a plug-in's until that is imported."""

    default_options = None
    tx_gain_range_db = (-100, 100)
    rx_gain_range_db = (-100, 200)
    channel_count = 256


def problems_on_loading(station: Station) -> Iterator[Problem]:
    """Yield what is refused whenever a bench is read, whatever its backend.

    This imports no plug-in, so a stored run opens where its drivers are not installed.
    """
    yield from ad936x_driver.setting_problems(station.radio)
    yield from adar1000_driver.setting_problems(station.board)
    radio = OUR_RADIOS.get(station.radio.driver, _AnyRadio)
    yield from radio_problems(radio, station)
    yield from option_problems(radio, "radio", station.radio.options)
    synthesisers = ["manual", *OUR_SYNTHESISERS]
    if station.converter and (named := station.converter.synthesiser) not in synthesisers:
        yield Problem("converter.synthesiser", named, choices_remedy(named, synthesisers))


def radio_problems(driver: type[RadioDriver], station: Station) -> Iterator[Problem]:
    """Yield each gain, channel and IF that is outside what a radio's driver offers."""
    if isinstance(station, BsConfig) and driver.tx_gain_range_db:
        lowest_db, highest_db = driver.tx_gain_range_db
        allowed_db = (lowest_db - highest_db, 0)
        note = _COUNTS_DOWN if highest_db else ""
        yield from outside("tx_gain_db", station.tx_gain_db, allowed_db, note)
        yield from outside("max_tx_gain_db", station.max_tx_gain_db, allowed_db, note)
    elif isinstance(station, MsConfig) and driver.rx_gain_range_db:
        yield from outside("rx_gain_db", station.rx_gain_db, driver.rx_gain_range_db)
    else:
        job, side = ("transmit", "tx") if isinstance(station, BsConfig) else ("receive", "rx")
        remedy = f"it states no {side}_gain_range_db, so name a driver that can {job}"
        yield Problem("radio.driver", station.radio.driver, remedy)
    for at, channel in enumerate(station.radio.channels):
        yield from outside(f"radio.channels.{at}", channel, (0, driver.channel_count - 1))
    if station.converter:
        yield from outside("converter.if_hz", station.converter.if_hz, driver.frequency_range_hz)


def option_problems(
    driver: type[Driver], table: str, options: Mapping[str, Option]
) -> Iterator[Problem]:
    """Yield each option in `table` that the driver does not have, or that is of the wrong type."""
    if driver.default_options is None:
        return
    defaults = {key.lower(): value for key, value in driver.default_options.items()}
    seen = set()
    for key, value in options.items():
        field, key = f"{table}.options.{key}", key.lower()
        if key not in defaults:
            remedy = choices_remedy(key, defaults) if defaults else "this driver has none"
            yield Problem(field, value, f"no such option: {remedy}")
        elif key in seen:
            yield Problem(field, value, "it is given twice, in different letter case; keep one")
        else:
            kind = type(defaults[key])
            if type(value) not in ((float, int) if kind is float else (kind,)):
                yield Problem(field, value, f"it should be {_KINDS.get(kind, kind.__name__)}")
        seen.add(key)


def with_options(driver: type[Driver], station: Station, table: str) -> Station:
    """Return the settings with the driver's default for each option that `table` leaves out."""
    if not driver.default_options:
        return station
    section = getattr(station, table)
    given = {key.lower(): value for key, value in section.options.items()}
    options = {key: given.get(key.lower(), value) for key, value in driver.default_options.items()}
    return station.model_copy(update={table: section.model_copy(update={"options": options})})

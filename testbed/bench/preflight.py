"""Finds, from the settings alone, what a bench asks for and its boards cannot do."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress

from testbed.core.board_config import NODES, Node
from testbed.core.config import Bench, Station
from testbed.core.errors import bad_value, complaint
from testbed.drivers import catalogue
from testbed.drivers.base import Driver, Problem, RadioDriver
from testbed.drivers.limits import option_problems, radio_problems, with_options
from testbed.nodes.shared_settings import ONE_RADIO_TWICE

_FINDERS: dict[str, Callable[[Station], type[Driver] | None]] = {
    "radio": catalogue.radio_driver,
    "board": catalogue.array_driver,
    "converter": catalogue.synthesiser_driver,
}


def chosen_nodes(bench: Bench, asked: str | None, usual: Iterable[Node]) -> list[Node]:
    """Return the node that `--node` asks for, or the usual ones if it is not given."""
    chosen = [node for node in NODES if node == (asked or "").lower()]
    if asked is not None and not chosen:
        raise bad_value(bench.source, "--node", asked, "use bs or ms")
    return chosen or list(usual)


def problems(bench: Bench, nodes: Sequence[Node]) -> list[str]:
    """Return a message for each setting of these nodes that their drivers cannot follow."""
    found = []
    for node in nodes:
        station = bench.station(node)
        for table, find in _FINDERS.items():
            try:
                if driver := find(station):
                    found += _driver_problems(bench, node, table, driver)
            except catalogue.NoDriverError as error:
                named = getattr(station, table).driver
                found.append(Problem(f"{node}.{table}.driver", named, str(error)))
    return _messages(bench.source, found)


def driver_problems(bench: Bench, node: Node, table: str, driver: type[Driver]) -> list[str]:
    """Return a message for each setting or address that this driver of a node's `table` refuses."""
    station = with_options(driver, bench.station(node), table)
    found = _driver_problems(bench, node, table, driver)
    found = found or [_in_node(node, problem) for problem in driver.address_problems(station)]
    return _messages(bench.source, found)


def address_problems(bench: Bench, nodes: Sequence[Node]) -> list[str]:
    """Return a message for each address of these nodes that is missing, malformed or repeated."""
    found = [
        _in_node(node, problem)
        for node in nodes
        for table in _FINDERS
        for problem in _address_problems(bench.station(node), table)
    ]
    for name, motor in (("turntable", bench.turntable), ("rail", bench.rail)):
        if "ms" in nodes and motor and not motor.port:
            remedy = "give its serial port, for example /dev/ttyUSB0"
            found.append(Problem(f"{name}.port", None, remedy))
    bs, ms = bench.bs.radio, bench.ms.radio
    is_one_radio = ms.uri and (ms.driver, ms.uri, ms.serial) == (bs.driver, bs.uri, bs.serial)
    if is_one_radio and not bench.link.address:
        found.append(Problem("ms.radio.uri", ms.uri, ONE_RADIO_TWICE))
    return _messages(bench.source, found)


def can_be_opened(station: Station, table: str) -> bool:
    """Tell whether a node's "radio" or "board" has a driver, valid options and an address."""
    try:
        driver = _FINDERS[table](station)
    except catalogue.NoDriverError:
        return False
    return driver is not None and not (
        any(_option_problems(driver, station, table)) or any(_address_problems(station, table))
    )


def only_selects_beams(station: Station) -> bool:
    """Tell whether a node's array driver is installed here, and is known to take no weights."""
    return catalogue.driver_takes_weights(station) is False


def _driver_problems(bench: Bench, node: Node, table: str, driver: type[Driver]) -> list[Problem]:
    station, carrier_hz = bench.station(node), bench.signal.carrier_hz
    found = list(_option_problems(driver, station, table))
    if not found:  # the driver's own checks may rely on its options' types
        found += driver.problems(with_options(driver, station, table), node == "bs", carrier_hz)
    if issubclass(driver, RadioDriver):
        found += radio_problems(driver, station)
        found += _frequency_problems(driver, station, carrier_hz)
        found += _channel_problems(driver, station, node == "bs")
    return [_in_node(node, problem) for problem in found]


def _option_problems(driver: type[Driver], station: Station, table: str) -> Iterator[Problem]:
    return option_problems(driver, table, getattr(getattr(station, table), "options", {}))


def _address_problems(station: Station, table: str) -> Iterator[Problem]:
    with suppress(catalogue.NoDriverError):  # `problems` reports that, and wrong options
        if (driver := _FINDERS[table](station)) and not any(
            _option_problems(driver, station, table)
        ):
            yield from driver.address_problems(with_options(driver, station, table))


def _frequency_problems(
    driver: type[RadioDriver], station: Station, carrier_hz: float
) -> Iterator[Problem]:
    low_hz, high_hz = driver.frequency_range_hz
    if station.converter:
        if station.converter.if_hz >= carrier_hz:
            remedy = "make it lower than the carrier"
            yield Problem("converter.if_hz", station.converter.if_hz, remedy)
    elif carrier_hz > high_hz:
        remedy = f"the radio stops at {high_hz / 1e9:g} GHz, so describe the mixer"
        yield Problem("converter", None, remedy)
    elif carrier_hz < low_hz:
        yield Problem("signal.carrier_hz", carrier_hz, f"the radio starts at {low_hz / 1e9:g} GHz")


def _channel_problems(
    driver: type[RadioDriver], station: Station, transmits: bool
) -> Iterator[Problem]:
    channels, count = station.radio.channels, station.array.elements
    used = tuple(sorted({chip.radio_channel for chip in station.board.wiring(count)}))
    remedy = None
    if station.is_digital:
        if len(channels) != count:
            most = driver.channel_count
            remedy = f"a digital BS needs one for each of its {count} elements, up to {most}"
    elif transmits and (len(channels) > 1 or used != (0,)):
        remedy = "an analog BS sends on one channel, which feeds every chip"
    elif used != channels and (used != (0,) or len(channels) > 1):
        remedy = f"the chips' radio_channel settings need {list(used)}"
    if remedy:
        yield Problem("radio.channels", channels, remedy)


def _in_node(node: Node, problem: Problem) -> Problem:
    field, value, remedy = problem
    return Problem(field if field.startswith("signal.") else f"{node}.{field}", value, remedy)


def _messages(source: str, found: Iterable[Problem]) -> list[str]:
    return list(dict.fromkeys(complaint(source, *problem) for problem in found))

"""Finds the drivers that a bench names: ours, or another package's through its entry points."""

from importlib.metadata import entry_points
from typing import Any

from testbed.core.config import Station
from testbed.core.errors import choices_remedy
from testbed.drivers.ad936x_driver import Ad936xDriver
from testbed.drivers.adar1000_driver import Adar1000Driver
from testbed.drivers.adf4159_driver import Adf4159Driver
from testbed.drivers.antenna import Antenna
from testbed.drivers.base import Driver, RadioDriver

RADIO_GROUP = "testbed.radios"
ARRAY_GROUP = "testbed.beamformers"
# Ours are found without a search, and no other package can take their names.
OUR_RADIOS: dict[str, type[RadioDriver]] = {"ad936x": Ad936xDriver}
OUR_ARRAYS: dict[str, type[Driver]] = {"adar1000": Adar1000Driver, "none": Antenna}
OUR_SYNTHESISERS: dict[str, type[Driver]] = {"adf4159": Adf4159Driver}


class NoDriverError(Exception):
    """A driver cannot be found or imported. The message is the remedy."""


def radio_driver(station: Station) -> type[RadioDriver]:
    """Return the driver that `radio.driver` names, importing it if it is a plug-in."""
    name = station.radio.driver
    found = OUR_RADIOS.get(name) or _plug_in(RADIO_GROUP, name, [*OUR_RADIOS])
    if not (isinstance(found, type) and issubclass(found, RadioDriver)):
        raise NoDriverError("its entry point must name a subclass of testbed.RadioDriver")
    return found


def array_driver(station: Station) -> type[Driver]:
    """Return the driver that `board.driver` names. A digital BS has no board to drive."""
    name = station.board.driver if station.has_board else "none"
    return as_driver(OUR_ARRAYS.get(name) or _plug_in(ARRAY_GROUP, name, [*OUR_ARRAYS]))


def driver_takes_weights(station: Station) -> bool | None:
    """Tell whether a node's array takes weights, or give None if only opening it would show."""
    if not station.has_board or station.board.driver in OUR_ARRAYS:
        return True
    try:
        driver = array_driver(station)
    except NoDriverError:
        return None
    made = driver.create if isinstance(driver.create, type) else driver
    if hasattr(made, "apply"):
        return True
    return False if hasattr(made, "beam_count") else None


def synthesiser_driver(station: Station) -> type[Driver] | None:
    """Return the driver of the converter's LO, or None if there is none or it is set by hand."""
    return OUR_SYNTHESISERS.get(station.converter.synthesiser) if station.converter else None


def as_driver(factory: Any) -> type[Driver]:
    """Treat any class or function that makes an array as a driver with no checks of its own."""
    if isinstance(factory, type) and issubclass(factory, Driver):
        return factory
    if not callable(factory):
        raise NoDriverError("its entry point must name a class, as in my_lab:MyArray")
    return type("Unchecked", (Driver,), {"create": staticmethod(factory), "default_options": None})


def _plug_in(group: str, name: str, ours: list[str]) -> Any:
    installed = entry_points(group=group)
    named = {point.value: point for point in installed if point.name.lower() == name}
    if not named:
        choices = [*ours, *sorted(each.lower() for each in installed.names)]
        raise NoDriverError(f"{choices_remedy(name, choices)}, or install the package that has it")
    if len(named) > 1:
        raise NoDriverError(f"{' and '.join(sorted(named))} both have that name, so uninstall one")
    (point,) = named.values()
    try:
        return point.load()
    except (Exception, SystemExit) as error:  # importing another package can raise anything
        raise NoDriverError(
            f"importing {point.value} failed ({type(error).__name__}: {error}), so repair or "
            "reinstall its package"
        ) from error

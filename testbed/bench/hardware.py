"""Builds the drivers that a bench file describes. Ours connect only when they are first used."""

from collections.abc import Callable
from contextlib import ExitStack, closing
from functools import partial
from typing import Literal, TypeVar, cast, overload

from testbed.core.board_config import Node
from testbed.core.config import Bench, Station
from testbed.core.devices import (
    Device,
    Positioner,
    Radio,
    Receiver,
    SteerableArray,
    Transmitter,
)
from testbed.core.errors import InputError, bad_value
from testbed.drivers import catalogue
from testbed.drivers.base import Driver, RadioDriver
from testbed.drivers.converted import Converted, LocalOscillator
from testbed.drivers.grbl import Grbl
from testbed.drivers.gs232 import Gs232
from testbed.drivers.guarded import GuardedRadio, NodeRadio
from testbed.drivers.limits import with_options
from testbed.drivers.locks import Claims
from testbed.nodes.digital import DigitalArray
from testbed.nodes.silence import at_once, keep_trying

_PATIENCE_S = 1.0  # with a board that is away, or that `off` has open, when a command ends
D = TypeVar("D", bound=Driver)


def radio_driver_of(bench: Bench, node: Node) -> type[RadioDriver]:
    """Return the driver of a node's radio, or raise InputError if it cannot be had."""
    return _find(bench, node, "radio", catalogue.radio_driver)


def array_driver_of(bench: Bench, node: Node) -> type[Driver]:
    """Return the driver of a node's array, or raise InputError if it cannot be had."""
    return _find(bench, node, "board", catalogue.array_driver)


def libraries_of(bench: Bench, *nodes: Node) -> dict[str, str]:
    """Import the drivers of these nodes and the libraries they need, and return the versions."""
    versions: dict[str, str] = {}
    for node in nodes:
        synthesiser = catalogue.synthesiser_driver(bench.station(node))
        for driver in filter(
            None, (radio_driver_of(bench, node), array_driver_of(bench, node), synthesiser)
        ):
            versions |= driver.libraries()
    return versions


def radio_of(bench: Bench, node: Node, driver: type[RadioDriver] | None = None) -> NodeRadio:
    """Make a node's radio, with its converter. `driver` replaces the one that the bench names."""
    station = bench.station(node)
    driver = driver or radio_driver_of(bench, node)
    made = cast(Radio, _create(driver, bench, node, "radio"))
    radio = GuardedRadio(_name(bench, node, "radio"), made, driver, station)
    if station.converter is None:
        return radio
    synthesiser = catalogue.synthesiser_driver(station)
    lo = synthesiser and _create(synthesiser, bench, node, "converter")
    return Converted(radio, station.converter, cast(LocalOscillator | None, lo))


def array_of(bench: Bench, node: Node, driver: type[Driver] | None = None) -> SteerableArray:
    """Make a node's array. `driver` replaces the one that the bench names."""
    array = _create(driver or array_driver_of(bench, node), bench, node, "board")
    if set_carrier_hz := getattr(array, "set_carrier_hz", None):
        set_carrier_hz(bench.signal.carrier_hz)
    return cast(SteerableArray, array)


def positioners_of(bench: Bench) -> dict[str, Positioner]:
    """Make the bench's turntable and rail, by name, as far as it has them."""
    return {
        name: (Gs232 if motor.driver == "gs232" else Grbl)(
            f"{bench.source}: {name}", motor, bench.device_timeout_s
        )
        for name, motor in (("turntable", bench.turntable), ("rail", bench.rail))
        if motor
    }


def radio_keys(bench: Bench, node: Node) -> list[str]:
    """Return the names that a node's radio is locked under, without opening it."""
    try:
        driver = radio_driver_of(bench, node)
    except InputError:  # `off` must still be able to stop a command that is using the radio
        driver = RadioDriver
    return driver.known_as(bench.station(node))


def claim_addresses(bench: Bench, node: Node, claims: Claims) -> None:
    """Lock a node against other commands. Its radio stands for all of its boards."""
    for key in radio_keys(bench, node):
        claims.take(_name(bench, node, "radio"), key)


def claim_serial(bench: Bench, node: Node, radio: Device, claims: Claims) -> None:
    """Also lock a radio's serial number, as another command may reach it by another address."""
    claims.take(_name(bench, node, "radio"), str(radio.identity()["serial"]))


@overload
def open_node(
    bench: Bench, node: Literal["bs"], stack: ExitStack, claims: Claims | None = None
) -> tuple[Transmitter, SteerableArray]: ...
@overload
def open_node(
    bench: Bench, node: Literal["ms"], stack: ExitStack, claims: Claims | None = None
) -> tuple[Receiver, SteerableArray]: ...
def open_node(
    bench: Bench, node: Node, stack: ExitStack, claims: Claims | None = None
) -> tuple[Radio, SteerableArray]:
    """Lock and open a node's radio and array, and mute the radio.

    Both are silenced when `stack` closes, whatever else fails.
    """
    libraries_of(bench, node)
    claims = stack.enter_context(closing(claims or Claims()))
    claim_addresses(bench, node, claims)  # first, because a plug-in may connect as it is made
    radio = stack.enter_context(closing(radio_of(bench, node)))
    claim_serial(bench, node, radio, claims)
    try:
        array = stack.enter_context(closing(array_of(bench, node)))
    except BaseException:
        radio.mute()
        raise
    patience_s = min(_PATIENCE_S, bench.link.rejoin_s)
    mute, go_safe = (partial(keep_trying, each, patience_s) for each in (radio.mute, array.go_safe))
    stack.callback(at_once, mute, go_safe)
    radio.mute()
    if bench.station(node).is_digital:
        digital = DigitalArray(radio, bench.station(node).array.elements)
        return digital, digital
    return radio, array


def _find(bench: Bench, node: Node, table: str, find: Callable[[Station], type[D]]) -> type[D]:
    station = bench.station(node)
    try:
        return find(station)
    except catalogue.NoDriverError as error:
        named = getattr(station, table).driver
        raise bad_value(bench.source, f"{node}.{table}.driver", named, str(error)) from error


def _create(driver: type[Driver], bench: Bench, node: Node, table: str) -> object:
    station = with_options(driver, bench.station(node), table)
    return driver.create(_name(bench, node, table), station, node == "bs", bench.device_timeout_s)


def _name(bench: Bench, node: Node, table: str) -> str:
    return f"{bench.source}: {node}.{table}"

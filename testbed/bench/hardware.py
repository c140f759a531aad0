"""Builds the drivers that a bench file describes. Nothing is connected until it is first used."""

from contextlib import ExitStack, closing
from functools import partial
from typing import Any

from testbed.core.board_config import Node
from testbed.core.config import Bench
from testbed.core.devices import Beamformer, Positioner
from testbed.drivers import libiio
from testbed.drivers.ad936x import Ad936xReceiver, Ad936xTransmitter
from testbed.drivers.adf4159 import Adf4159
from testbed.drivers.beamformers import Antenna, find_driver
from testbed.drivers.converted import Converted
from testbed.drivers.grbl import Grbl
from testbed.drivers.gs232 import Gs232
from testbed.drivers.locks import Claims
from testbed.nodes.digital import DigitalArray
from testbed.nodes.silence import at_once, keep_trying

_PATIENCE_S = 1.0  # with a board that is away, or that `off` has open, when a command ends


def radio_of(bench: Bench, node: Node) -> Any:
    """A Transmitter for the BS, and a Receiver for the MS."""
    station, timeout_s, name = (
        bench.station(node),
        bench.device_timeout_s,
        _name(bench, node, "radio"),
    )
    radio: Ad936xTransmitter | Ad936xReceiver
    if node == "bs":
        radio = Ad936xTransmitter(name, station.radio, timeout_s, bench.bs.max_tx_gain_db)
    else:
        radio = Ad936xReceiver(name, station.radio, timeout_s)
    if (plan := station.converter) is None:
        return radio
    lo = None
    if plan.synthesiser == "adf4159":
        lo = Adf4159(_name(bench, node, "converter"), station.board.uri or "", timeout_s)
    return Converted(radio, plan, lo)


def array_of(bench: Bench, node: Node) -> Beamformer:
    station, name = bench.station(node), _name(bench, node, "board")
    driver = Antenna if station.is_digital else find_driver(name, station.board.driver)
    return driver(name, station, node == "bs", bench.device_timeout_s)


def positioners_of(bench: Bench) -> dict[str, Positioner]:
    return {
        name: (Gs232 if motor.driver == "gs232" else Grbl)(
            f"{bench.source}: {name}", motor, bench.device_timeout_s
        )
        for name, motor in (("turntable", bench.turntable), ("rail", bench.rail))
        if motor
    }


def radio_keys(bench: Bench, node: Node) -> list[str]:
    """What a node's radio is known by before it is opened, which USB may not allow."""
    radio = bench.station(node).radio
    is_found_by_serial = radio.serial and (radio.uri or "").startswith("usb:")
    return [key for key in (radio.serial, None if is_found_by_serial else radio.uri) if key]


def claim_node(bench: Bench, node: Node, radio: Any, claims: Claims) -> None:
    """A node's boards go together, so its radio stands for all of them."""
    name = _name(bench, node, "radio")
    for key in radio_keys(bench, node):
        claims.take(name, key)
    claims.take(name, radio.identity()["serial"])


def open_node(
    bench: Bench, node: Node, stack: ExitStack, claims: Claims | None = None
) -> tuple[Any, Beamformer]:
    """A node's radio and array, silent now and again when `stack` closes, whatever else fails."""
    libiio.versions()
    radio, array = radio_of(bench, node), array_of(bench, node)
    claims = stack.enter_context(closing(claims or Claims()))
    stack.callback(array.close)
    stack.callback(radio.close)
    claim_node(bench, node, radio, claims)
    patience_s = min(_PATIENCE_S, bench.link.rejoin_s)
    mute, go_safe = (partial(keep_trying, each, patience_s) for each in (radio.mute, array.go_safe))
    stack.callback(at_once, mute, go_safe)
    radio.mute()
    if bench.station(node).is_digital:
        digital = DigitalArray(radio, bench.station(node).array.elements)
        return digital, digital
    return radio, array


def _name(bench: Bench, node: Node, table: str) -> str:
    return f"{bench.source}: {node}.{table}"

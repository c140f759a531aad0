"""What can be told from a bench file alone about whether its boards can do what it asks."""

from collections.abc import Iterable, Iterator, Sequence

from testbed.core.board_config import NODES, Node
from testbed.core.config import Bench
from testbed.core.errors import bad_value, complaint
from testbed.drivers.adar1000_registers import BAND_HZ
from testbed.nodes.terms import ONE_RADIO_TWICE

_RADIO_TOP_HZ = 6e9
Problem = tuple[str, object, str]


def chosen_nodes(bench: Bench, asked: str | None, usual: Iterable[Node]) -> list[Node]:
    chosen = [node for node in NODES if node == (asked or "").lower()]
    if asked is not None and not chosen:
        raise bad_value(bench.source, "--node", asked, "use bs or ms")
    return chosen or list(usual)


def problems(bench: Bench, nodes: Sequence[Node]) -> list[str]:
    found = [each for node in nodes for each in (*_frequencies(bench, node), *_wiring(bench, node))]
    return [complaint(bench.source, *each) for each in dict.fromkeys(found)]


def address_problems(bench: Bench, nodes: Sequence[Node]) -> list[str]:
    found = [each for node in nodes for each in _addresses(bench, node)]
    return [complaint(bench.source, *each) for each in dict.fromkeys(found)]


def _frequencies(bench: Bench, node: Node) -> Iterator[Problem]:
    station, carrier_hz = bench.station(node), bench.signal.carrier_hz
    is_adar = station.has_board and station.board.driver == "adar1000"
    if is_adar and not BAND_HZ[0] <= carrier_hz <= BAND_HZ[1]:
        yield "signal.carrier_hz", carrier_hz, "the ADAR1000 works from 8e9 to 16e9"
    if (plan := station.converter) is None:
        if carrier_hz > _RADIO_TOP_HZ:
            yield f"{node}.converter", None, "an AD936x stops at 6 GHz, so describe the mixer"
    elif (lo_hz := plan.lo_hz(carrier_hz)) <= 0 or plan.if_hz >= carrier_hz:
        yield f"{node}.converter.if_hz", plan.if_hz, "make it lower than the carrier"
    elif plan.synthesiser == "adf4159":
        low_hz, high_hz = plan.lo_range_hz(station.board)
        if not low_hz <= lo_hz <= high_hz:
            remedy = (
                f"that needs an LO of {lo_hz / 1e9:g} GHz, and the ADF4159 and its VCO lock from "
                f"{low_hz / 1e9:g} to {high_hz / 1e9:g} GHz; change it or the carrier, or correct "
                "lo_side, lo_divider or vco_range_hz"
            )
            yield f"{node}.converter.if_hz", plan.if_hz, remedy
        if station.board.serial_port is not None:
            remedy = "the serial bridge cannot reach one, so use manual"
            yield f"{node}.converter.synthesiser", plan.synthesiser, remedy
    radio_hz = plan.if_hz if plan else carrier_hz
    low_db, high_db = (-1, 73) if radio_hz < 1.3e9 else (-3, 71) if radio_hz <= 4e9 else (-10, 62)
    if node == "ms" and radio_hz <= _RADIO_TOP_HZ and not low_db <= bench.ms.rx_gain_db <= high_db:
        remedy = f"at {radio_hz / 1e9:g} GHz an AD936x allows {low_db} to {high_db}"
        yield "ms.rx_gain_db", bench.ms.rx_gain_db, remedy


def _wiring(bench: Bench, node: Node) -> Iterator[Problem]:
    station, field = bench.station(node), f"{node}.radio.channels"
    channels, count = station.radio.channels, station.array.elements
    used = tuple(sorted({chip.radio_channel for chip in station.board.wiring(count)}))
    if station.is_digital:
        if len(channels) != count:
            yield (
                field,
                channels,
                f"a digital BS needs one for each of its {count} elements, up to 4",
            )
    elif node == "bs" and (len(channels) > 1 or used != (0,)):
        yield field, channels, "an analog BS sends on one channel, which feeds every chip"
    elif used != channels and (used != (0,) or len(channels) > 1):
        yield field, channels, f"the chips' radio_channel settings need {list(used)}"


def _addresses(bench: Bench, node: Node) -> Iterator[Problem]:
    station = bench.station(node)
    if not (station.radio.uri or station.radio.serial):
        yield f"{node}.radio.uri", None, "give the radio's address (ip:192.168.2.1) or its serial"
    is_adar = station.has_board and station.board.driver == "adar1000"
    has_lo = station.converter and station.converter.synthesiser == "adf4159"
    if (is_adar or has_lo) and not station.board.uri:
        yield f"{node}.board.uri", None, "give the array's host (ip:HOST) or bridge (serial:PORT)"
    if node == "ms":
        for name, motor in (("turntable", bench.turntable), ("rail", bench.rail)):
            if motor and not motor.port:
                yield f"{name}.port", None, "give its serial port, for example /dev/ttyUSB0"
    bs, ms = bench.bs.radio, bench.ms.radio
    if not bench.link.address and ms.uri and (ms.uri, ms.serial) == (bs.uri, bs.serial):
        yield "ms.radio.uri", ms.uri, ONE_RADIO_TWICE

"""The `doctor` procedure: checks everything that can be checked without transmitting."""

from collections.abc import Callable
from contextlib import ExitStack, closing
from functools import partial
from typing import Any

from testbed.bench import hardware
from testbed.bench.bs_server import keys_for
from testbed.bench.calibration_tables import calibrated, require_serial, table_of
from testbed.bench.preflight import chosen_nodes, problems
from testbed.bench.rig import nodes_here, with_boards
from testbed.bench.timeline import Timeline
from testbed.core.addresses import DEFAULT_ADDRESS
from testbed.core.board_config import Node
from testbed.core.config import Bench
from testbed.core.devices import Device
from testbed.core.errors import BusyError, LinkError, TestbedError, bad_value
from testbed.drivers import libiio
from testbed.drivers.locks import Claims, InUseError
from testbed.link.client import Client
from testbed.link.messages import Stop
from testbed.nodes.terms import ONE_RADIO_TWICE, radio_settings
from testbed.sim.imperfections import virtual_serial


class _Checks:
    def __init__(self) -> None:
        self.results: list[dict[str, Any]] = []

    def run(self, name: str, check: Callable[[], object]) -> TestbedError | None:
        try:
            self.results.append({"name": name, "ok": True, "detail": check()})
        except TestbedError as error:
            self.fail(name, str(error))
            return error
        return None

    def fail(self, name: str, detail: str) -> None:
        self.results.append({"name": name, "ok": False, "detail": detail})


def doctor(bench: Bench, *, node: str | None = None) -> dict[str, Any]:
    checks, nodes = _Checks(), chosen_nodes(bench, node, nodes_here(bench))
    no_scene = checks.run("experiment", partial(_durations, bench))
    checks.run("link", partial(_link, bench, nodes))
    for each in nodes:
        checks.run(f"{each}_table", partial(_table, bench, each))
    if bench.backend != "sim":
        found = problems(bench, nodes)
        for problem in found:
            checks.fail("plan", problem)
        if not found:
            checks.run("plan", partial(_frequency_plan, bench, nodes))
        no_libiio = checks.run("libraries", libiio.versions)
        if not (no_libiio or (bench.backend == "emulated" and (found or no_scene))):
            with ExitStack() as stack:
                _boards(checks, with_boards(bench, Timeline(bench), stack), nodes)
    return {"ok": all(each["ok"] for each in checks.results), "checks": checks.results}


def _durations(bench: Bench) -> dict[str, float]:
    return dict(zip(("learn_s", "hold_s"), Timeline(bench).durations_s(), strict=True))


def _table(bench: Bench, node: Node) -> str:
    if (table := table_of(bench, node)) is None:
        return "none, so the array is used uncalibrated"
    if bench.backend != "hardware":
        require_serial(bench, node, table, virtual_serial(bench, node))
    return f"for board {table.serial}, made {table.date}"


def _frequency_plan(bench: Bench, nodes: list[Node]) -> dict[str, str]:
    carrier_hz, plans = bench.signal.carrier_hz, dict[str, str]()
    for node in nodes:
        plans[node] = f"the radio at {carrier_hz / 1e9:g} GHz"
        if plan := bench.station(node).converter:
            inversion = ", inverted" if plan.lo_side == "high" else ""
            plans[node] = (
                f"IF {plan.if_hz / 1e9:g} GHz, LO {plan.lo_hz(carrier_hz) / 1e9:g} GHz "
                f"({plan.synthesiser}){inversion}"
            )
    return plans


def _link(bench: Bench, nodes: list[Node]) -> str:
    address = bench.link.address
    keys = {node: keys_for(bench, node, address or DEFAULT_ADDRESS) for node in nodes}
    if not address or "bs" in nodes:
        return f"the BS will listen on {address or 'loopback'}"
    with closing(Client(address, bench.link.timeout_s, keys["ms"])) as link:
        try:
            link.request(Stop())  # from a stranger, this changes nothing
        except LinkError as error:
            raise LinkError(f"{error}; start it with `testbed bs`, and check link.keys") from None
    return f"the BS at {address} answers"


def _boards(checks: _Checks, bench: Bench, nodes: list[Node]) -> None:
    serials: set[object] = set()
    for node in nodes:
        station = bench.station(node)
        with closing(Claims()) as claims, closing(hardware.radio_of(bench, node)) as radio:
            failure = None
            if station.radio.uri or station.radio.serial:
                check = partial(_radio, bench, node, radio, serials, claims)
                failure = checks.run(f"{node}_radio", check)
            # Testing an array's wiring would disturb a program that is using it.
            is_in_use = isinstance(failure, InUseError | BusyError)
            is_addressed = station.board.uri or station.board.driver != "adar1000"
            if station.has_board and is_addressed and not is_in_use:
                checks.run(f"{node}_array", partial(_array, bench, node, radio))
    for name, positioner in hardware.positioners_of(bench).items():
        if "ms" in nodes and getattr(bench, name).port:
            checks.run(name, partial(_identity, positioner))


def _radio(bench: Bench, node: Node, radio: Any, serials: set[object], claims: Claims) -> object:
    hardware.claim_node(bench, node, radio, claims)
    identity = radio.identity()
    if identity["serial"] in serials:
        raise bad_value(bench.source, f"{node}.radio's serial", identity["serial"], ONE_RADIO_TWICE)
    serials.add(identity["serial"])
    radio.refuse_unless_possible(radio_settings(bench, 0))
    return identity


def _array(bench: Bench, node: Node, radio: Device) -> object:
    with closing(hardware.array_of(bench, node)) as array:
        return calibrated(bench, node, radio, array).identity()


def _identity(device: Device) -> object:
    with closing(device):
        return device.identity()

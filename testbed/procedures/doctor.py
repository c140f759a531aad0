"""The `doctor` procedure: checks everything that can be checked without transmitting."""

from collections.abc import Callable
from contextlib import ExitStack, closing
from functools import partial
from typing import Any

from testbed.bench import hardware
from testbed.bench.backends import Backend, backend_of
from testbed.bench.backends.hardware import HardwareBackend
from testbed.bench.calibration_tables import require_serial, table_of
from testbed.bench.link_keys import keys_for
from testbed.bench.preflight import can_be_opened, chosen_nodes
from testbed.core.addresses import DEFAULT_ADDRESS
from testbed.core.board_config import Node
from testbed.core.config import Bench
from testbed.core.devices import Device, takes_weights
from testbed.core.errors import BusyError, LinkError, TestbedError, bad_value
from testbed.drivers.locks import Claims, InUseError
from testbed.link.client import Client
from testbed.link.messages import Stop
from testbed.nodes.shared_settings import ONE_RADIO_TWICE, radio_settings
from testbed.nodes.stored_beams import require_beam_count
from testbed.phy.codebook import Codebook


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
    """Check the settings, libraries and boards without transmitting, and list every failure."""
    backend, checks = backend_of(bench), _Checks()
    nodes = chosen_nodes(bench, node, backend.local_nodes)
    no_scene = checks.run("experiment", partial(_durations, backend))
    checks.run("link", partial(_link, bench, nodes))
    for each in nodes:
        checks.run(f"{each}_table", partial(_table, backend, each))
    if backend.uses_drivers:
        found = backend.problems(nodes)
        for problem in found:
            checks.fail("plan", problem)
        if not found:
            checks.run("plan", partial(_frequency_plan, bench, nodes))
        no_libraries = checks.run("libraries", partial(hardware.libraries_of, bench, *nodes))
        # Real boards are there whatever is wrong, but emulated ones are built from the settings.
        if not no_libraries and (backend.is_real_time or not (found or no_scene)):
            with ExitStack() as stack:
                _boards(checks, backend.with_boards(stack), nodes)
    return {"ok": all(each["ok"] for each in checks.results), "checks": checks.results}


def _durations(backend: Backend) -> dict[str, float]:
    return dict(zip(("learn_s", "hold_s"), backend.durations_s(), strict=True))


def _table(backend: Backend, node: Node) -> str:
    if (table := table_of(backend.bench, node)) is None:
        return "none, so the array is used uncalibrated"
    if not backend.is_real_time:  # a real board's serial is checked with the board
        require_serial(backend.bench, node, table, backend.array_serial(node, {}))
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
        with closing(Claims()) as claims:
            failure = None
            if can_be_opened(station, "radio"):
                failure = checks.run(f"{node}_radio", partial(_radio, bench, node, serials, claims))
            # Testing an array's wiring would disturb a program that is using it.
            is_in_use = isinstance(failure, InUseError | BusyError)
            if station.has_board and can_be_opened(station, "board") and not is_in_use:
                checks.run(f"{node}_array", partial(_array, bench, node))
    for name, positioner in hardware.positioners_of(bench).items():
        if "ms" in nodes and getattr(bench, name).port:
            checks.run(name, partial(_identity, positioner))


def _radio(bench: Bench, node: Node, serials: set[object], claims: Claims) -> object:
    hardware.claim_addresses(bench, node, claims)
    with closing(hardware.radio_of(bench, node)) as radio:
        hardware.claim_serial(bench, node, radio, claims)
        identity = radio.identity()
        if (serial := identity["serial"]) in serials:
            raise bad_value(bench.source, f"{node}.radio's serial", serial, ONE_RADIO_TWICE)
        serials.add(serial)
        gain_db = bench.bs.tx_gain_db if node == "bs" else bench.ms.rx_gain_db
        radio.refuse_unless_possible(radio_settings(bench, gain_db))
    return identity


def _array(bench: Bench, node: Node) -> object:
    station = bench.station(node)
    with ExitStack() as stack:
        array = stack.enter_context(closing(hardware.array_of(bench, node)))
        if not takes_weights(array):
            codebook = Codebook.of(station.array, bench.signal.carrier_hz)
            require_beam_count(array, len(codebook.weights), bench.source, node)
        if station.calibration.table:  # an array with no serial number goes by its radio's
            radio = stack.enter_context(closing(hardware.radio_of(bench, node)))
            array = HardwareBackend(bench).calibrated(node, radio, array)
        return array.identity()


def _identity(device: Device) -> object:
    with closing(device):
        return device.identity()

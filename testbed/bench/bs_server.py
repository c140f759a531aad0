"""Serves a bench's BS until told to stop. Its transmitter is silenced however that ends."""

import threading
from collections.abc import Callable
from contextlib import ExitStack, closing
from functools import partial

from testbed.bench import simulated
from testbed.bench.calibration_tables import calibrated
from testbed.bench.signals import stop_on_signals
from testbed.core.addresses import DEFAULT_ADDRESS, host_of, is_loopback
from testbed.core.config import Bench
from testbed.core.errors import bad_value
from testbed.link.keys import Keys, load_keys
from testbed.link.messages import Answer, Command
from testbed.link.server import Server
from testbed.nodes.base_station import BaseStation


def keys_for(bench: Bench, node: str, address: str) -> Keys | None:
    if bench.link.keys:
        return load_keys(bench.link.keys, node)
    if not is_loopback(address):
        remedy = (
            f"{address} is not loopback and the BS commands a transmitter, so make keys with "
            '`testbed keys DIR` and set keys = "DIR" under [link]'
        )
        raise bad_value(bench.source, "link.keys", None, remedy)
    return None


def serve_bs(
    bench: Bench,
    listen: str | None = None,
    on_ready: Callable[[str], None] | None = None,
    stop: threading.Event | None = None,
) -> None:
    """`on_ready` is given the address in use, which tells the port if `listen` names port 0."""
    address = listen or bench.link.address or DEFAULT_ADDRESS
    try:
        host_of(address)
    except ValueError as error:
        raise bad_value(bench.source, "--listen", address, str(error)) from None
    if bench.backend == "emulated":
        remedy = (
            "serve the boards with `testbed emulate`, and give the file it writes to both nodes"
        )
        raise bad_value(bench.source, "backend", bench.backend, remedy)
    with stop_on_signals(stop) as stopping, ExitStack() as stack:
        keys = keys_for(bench, "bs", address)
        if bench.backend == "sim":
            server = stack.enter_context(closing(Server(address, keys)))
            station, emission = simulated.base_station(bench)
            serve_one: Callable[[], None] = partial(_serve_one, server, station, emission)
        else:
            server, serve_one = _on_boards(bench, address, keys, stack)
        if on_ready:
            on_ready(server.address)
        while not stopping.is_set():
            serve_one()


def _serve_one(server: Server, station: BaseStation, emission: Callable[[], bytes]) -> None:
    server.answer_one(station.handle, emission)
    station.mute_if_abandoned()


def _on_boards(
    bench: Bench, address: str, keys: Keys | None, stack: ExitStack
) -> tuple[Server, Callable[[], None]]:
    from testbed.bench import hardware, preflight
    from testbed.bench.watchdog import Watchdog
    from testbed.drivers.locks import Claims

    preflight.require_sound_plan(bench, ["bs"])
    watchdog, claims = stack.enter_context(closing(Watchdog(bench))), Claims()
    server = stack.enter_context(closing(Server(address, keys)))
    # This runs once the boards are closed, and sees any failure to silence them.
    stack.push(lambda failure, *_: None if failure else watchdog.set_may_be_on(False))
    radio, array = hardware.open_node(bench, "bs", stack, claims)
    station = BaseStation(bench, radio, calibrated(bench, "bs", radio, array), claims.heed_off)
    watchdog.start_beating(station.mute_if_held_up)

    def handle(client: str, command: Command) -> Answer:
        watchdog.set_may_be_on(True)
        return station.handle(client, command)

    def serve_one() -> None:
        server.answer_one(handle, bytes)
        station.stage_next()
        station.mute_if_abandoned()
        watchdog.set_may_be_on(station.may_be_on)

    return server, serve_one

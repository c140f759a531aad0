"""The `bs` procedure."""

import threading
from collections.abc import Callable

from testbed.bench.bs_server import serve_until_stopped
from testbed.core.addresses import DEFAULT_ADDRESS, host_of
from testbed.core.config import Bench
from testbed.core.errors import bad_value


def serve_bs(
    bench: Bench,
    listen: str | None = None,
    on_ready: Callable[[str], None] | None = None,
    stop: threading.Event | None = None,
) -> None:
    """Serve the base station to an MS in another process, until `stop` is set or a signal comes.

    `on_ready` is given the address in use, which tells the port if `listen` names port 0.
    """
    address = listen or bench.link.address or DEFAULT_ADDRESS
    try:
        host_of(address)
    except ValueError as error:
        raise bad_value(bench.source, "--listen", address, str(error)) from None
    serve_until_stopped(bench, address, on_ready or (lambda _: None), stop)

"""Serves a BS until told to stop. Run as a module, it is the process that `local_bs` starts."""

import json
import logging
import os
import sys
import threading
from collections.abc import Callable
from contextlib import ExitStack, suppress

from threadpoolctl import threadpool_limits

from testbed.bench.backends import backend_of
from testbed.bench.link_keys import keys_for
from testbed.bench.signals import stop_on_signals
from testbed.core.bench_file import validate_bench
from testbed.core.config import Bench
from testbed.core.errors import InputError, TestbedError
from testbed.core.garbage import collect_less_often


def serve_until_stopped(
    bench: Bench, address: str, on_ready: Callable[[str], None], stop: threading.Event | None
) -> None:
    """Answer the MS until `stop` is set or a signal comes. The BS is silenced however it ends."""
    with stop_on_signals(stop) as stopping, ExitStack() as stack:
        server, serve_one = backend_of(bench).open_bs(
            address, keys_for(bench, "bs", address), stack
        )
        on_ready(server.address)
        while not stopping.is_set():
            serve_one()


def _serve_parent() -> int:
    collect_less_often()
    order = json.loads(sys.stdin.readline())
    stop = threading.Event()
    # Makers' libraries print, and that must not reach the pipe on which the parent expects JSON.
    to_parent = os.dup(sys.stdout.fileno())
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())

    def stop_when_orphaned() -> None:
        os.read(sys.stdin.fileno(), 1)
        stop.set()

    def tell(**news: object) -> None:
        with suppress(OSError):
            os.write(to_parent, json.dumps(news).encode() + b"\n")

    threading.Thread(target=stop_when_orphaned, daemon=True).start()
    logging.disable()  # the MS reports the faults that it is told of
    try:
        with threadpool_limits(1):
            bench = validate_bench(order["source"], order["bench"])
            serve_until_stopped(
                bench, "tcp://127.0.0.1:0", lambda address: tell(address=address), stop
            )
    except TestbedError as error:
        tell(error=str(error), bad_input=isinstance(error, InputError))
        return 1
    return 0


if __name__ == "__main__":
    sys.exit(_serve_parent())

"""Runs the BS in a process of its own, for benches that name no remote one."""

import json
import logging
import os
import signal
import subprocess
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial

from threadpoolctl import threadpool_limits

from testbed.bench.bs_server import serve_bs
from testbed.core.bench_file import validate_bench
from testbed.core.config import Bench
from testbed.core.errors import InputError, TestbedError

_EXIT_S, _PATIENCE_S = 30, 1


@contextmanager
def local_bs(bench: Bench) -> Iterator[Callable[[], str]]:
    """Gives a function that waits for the BS's address.

    The BS ends when its input closes, so even a SIGKILL here ends it.
    """
    with subprocess.Popen(
        [sys.executable, "-P", "-m", __name__],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        text=True,
        start_new_session=True,  # Ctrl-C goes to the MS alone, which then stops things in order
    ) as process:
        assert process.stdin and process.stdout
        started, told = False, process.stdout

        def address() -> str:
            nonlocal started
            news = json.loads(told.readline() or '{"error": "the BS did not start"}')
            if "error" in news:
                raise (InputError if news.get("bad_input") else TestbedError)(news["error"])
            started = True
            return str(news["address"])

        try:
            order = {"source": bench.source, "bench": bench.model_dump(mode="json")}
            print(json.dumps(order), file=process.stdin, flush=True)
            yield address
        finally:
            with suppress(OSError):
                process.stdin.close()
            process.send_signal(signal.SIGCONT)  # a frozen BS would not see that
            try:
                process.wait(_EXIT_S)
            except subprocess.TimeoutExpired:
                process.kill()
            if process.wait() and started and bench.backend == "hardware":
                _silence_for_it(bench)


def _silence_for_it(bench: Bench) -> None:
    """The BS was killed, perhaps with its watchdog, or could not reach its boards to mute them."""
    from testbed.bench.shutdown import silence_all, silence_board

    if failures := silence_all(["bs"], partial(silence_board, bench), _PATIENCE_S)["failures"]:
        raise TestbedError(f"the BS may still be transmitting, so run `testbed off`: {failures[0]}")


def _serve_parent() -> int:
    order = json.loads(sys.stdin.readline())
    stop = threading.Event()

    def stop_when_orphaned() -> None:
        os.read(sys.stdin.fileno(), 1)
        stop.set()

    def tell(**news: object) -> None:
        with suppress(OSError):
            os.write(sys.stdout.fileno(), json.dumps(news).encode() + b"\n")

    threading.Thread(target=stop_when_orphaned, daemon=True).start()
    logging.disable()  # the MS reports the faults that it is told of
    try:
        with threadpool_limits(1):
            bench = validate_bench(order["source"], order["bench"])
            serve_bs(bench, "tcp://127.0.0.1:0", lambda address: tell(address=address), stop)
    except TestbedError as error:
        tell(error=str(error), bad_input=isinstance(error, InputError))
        return 1
    return 0


if __name__ == "__main__":
    sys.exit(_serve_parent())

"""Runs the BS in a process of its own, for benches that name no remote one."""

import json
import os
import signal
import subprocess
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager

from threadpoolctl import threadpool_limits

from testbed.bench.serving import serve_bs
from testbed.core.bench_file import validate_bench
from testbed.core.config import Bench
from testbed.core.errors import TestbedError

_EXIT_S = 5


@contextmanager
def local_bs(bench: Bench) -> Iterator[str]:
    """Gives the BS's address. The BS ends when its input closes, so even a SIGKILL here ends it."""
    with subprocess.Popen(
        [sys.executable, "-P", "-m", __name__],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        text=True,
        start_new_session=True,  # Ctrl-C goes to the MS alone, which then stops things in order
    ) as process:
        assert process.stdin and process.stdout
        try:
            print(bench.model_dump_json(), file=process.stdin, flush=True)
            line = process.stdout.readline().strip()
            if not line.startswith("tcp://"):
                raise TestbedError(f"the BS did not start: {line or 'it exited'}")
            yield line
        finally:
            process.stdin.close()
            try:
                process.wait(_EXIT_S)
            except subprocess.TimeoutExpired:
                process.kill()


def _serve_parent() -> None:
    bench = validate_bench("the BS's bench", json.loads(sys.stdin.readline()))
    stop = threading.Event()

    def stop_when_orphaned() -> None:
        os.read(sys.stdin.fileno(), 1)
        stop.set()

    threading.Thread(target=stop_when_orphaned, daemon=True).start()
    signal.signal(signal.SIGTERM, lambda *_: stop.set())
    try:
        with threadpool_limits(1):
            serve_bs(bench, "tcp://127.0.0.1:0", lambda address: print(address, flush=True), stop)
    except TestbedError as error:
        print(error, flush=True)


if __name__ == "__main__":
    _serve_parent()

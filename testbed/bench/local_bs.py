"""Runs the BS in a process of its own, for benches that name no remote one."""

import json
import signal
import subprocess
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial

from testbed.core.config import Bench
from testbed.core.errors import InputError, TestbedError

_EXIT_S, _PATIENCE_S = 30, 1


@contextmanager
def local_bs(bench: Bench, has_boards: bool) -> Iterator[Callable[[], str]]:
    """Start the BS, and give a function that waits for its address.

    The BS ends when its input closes, so even a SIGKILL here ends it.
    """
    with subprocess.Popen(
        [sys.executable, "-P", "-m", "testbed.bench.bs_server"],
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
            if started:  # a forked worker, such as a DataLoader's, may be holding its input open
                process.terminate()
            with suppress(OSError):
                process.stdin.close()
            process.send_signal(signal.SIGCONT)  # a frozen BS would not see that
            try:
                process.wait(_EXIT_S)
            except subprocess.TimeoutExpired:
                process.kill()
            if process.wait() and started and has_boards:
                _silence_for_it(bench)


def _silence_for_it(bench: Bench) -> None:
    """The BS was killed, perhaps with its watchdog, or could not reach its boards to mute them."""
    from testbed.bench.shutdown import silence_all, silence_board

    outcome = silence_all(bench, ["bs"], partial(silence_board, bench), _PATIENCE_S)
    if failures := outcome["failures"]:
        raise TestbedError(f"the BS may still be transmitting, so run `testbed off`: {failures[0]}")

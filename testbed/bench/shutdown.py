"""Silences boards from outside the process that was using them."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from functools import partial
from typing import Any

from testbed.bench import hardware
from testbed.core.board_config import Node
from testbed.core.config import Bench
from testbed.core.errors import TestbedError
from testbed.drivers import libiio
from testbed.drivers.locks import is_claimed
from testbed.nodes.silence import keep_trying

_PARTS = ("radio", "array")
# Silences a node's radio or its array.
Attempt = Callable[[Node, str], None]


def silence_all(nodes: Sequence[Node], attempt: Attempt, patience_s: float) -> dict[str, Any]:
    """Every board at once, so that one that stalls or fails holds up no other."""
    boards = [(node, part) for part in _PARTS for node in nodes]
    if boards:
        with suppress(TestbedError):  # each board then says so
            libiio.versions()  # threads must not import it at the same time
    with ThreadPoolExecutor(max(len(boards), 1)) as threads:
        works = [partial(attempt, node, part) for node, part in boards]
        tries = [threads.submit(keep_trying, work, patience_s) for work in works]
    silenced, failures = [], []
    for (node, part), tried in zip(boards, tries, strict=True):
        try:
            tried.result()
            silenced.append(f"{node}_{part}")
        except TestbedError as error:
            failures.append(str(error))
    return {"ok": not failures, "silenced": silenced, "failures": failures}


def silence_board(bench: Bench, node: Node, part: str) -> None:
    if part == "radio":
        with closing(hardware.radio_of(bench, node)) as radio:
            radio.mute()
    else:
        with closing(hardware.array_of(bench, node)) as array:
            array.go_safe()


def is_in_use(bench: Bench, node: Node) -> bool:
    return any(map(is_claimed, hardware.radio_keys(bench, node)))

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
from testbed.drivers.locks import is_claimed
from testbed.nodes.silence import keep_trying

_PARTS = ("radio", "array")
# Silences a node's radio or its array.
Attempt = Callable[[Node, str], None]


def silence_all(
    bench: Bench, nodes: Sequence[Node], attempt: Attempt, patience_s: float
) -> dict[str, Any]:
    """Call `attempt` on each radio and array of these nodes, and report which were silenced.

    All are tried at once, so one that stalls or fails holds up no other. Each is retried for
    `patience_s`.
    """
    boards = [(node, part) for part in _PARTS for node in nodes]
    for node in nodes:
        with suppress(Exception):  # each board then says so
            hardware.libraries_of(bench, node)  # threads must not import them at the same time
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
        except Exception as error:  # from a plug-in, and no reason to hide the other results
            failures.append(f"{bench.source}: the {node.upper()}'s {part} failed with {error!r}")
    return {"ok": not failures, "silenced": silenced, "failures": failures}


def silence_board(bench: Bench, node: Node, part: str) -> None:
    """Open a node's "radio" or "array", silence it and close it again."""
    if part == "radio":
        with closing(hardware.radio_of(bench, node)) as radio:
            radio.mute()
    else:
        with closing(hardware.array_of(bench, node)) as array:
            array.go_safe()


def is_in_use(bench: Bench, node: Node) -> bool:
    """Tell whether a testbed command on this computer has locked the node."""
    return any(map(is_claimed, hardware.radio_keys(bench, node)))

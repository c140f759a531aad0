"""The `off` procedure."""

from contextlib import ExitStack, closing
from typing import Any

from testbed.bench import hardware
from testbed.bench.plan import chosen_nodes
from testbed.core.board_config import NODES, Node
from testbed.core.config import Bench
from testbed.core.errors import TestbedError


def off(bench: Bench, *, node: str | None = None) -> dict[str, Any]:
    """Silence every radio and then every array, going on past any that fails."""
    nodes = chosen_nodes(bench, node, NODES) if bench.backend == "hardware" else []
    silenced, failures = [], []
    for part, work in (("radio", _mute), ("array", _go_safe)):
        for each in nodes:
            try:
                work(bench, each)
                silenced.append(f"{each}_{part}")
            except TestbedError as error:
                failures.append(str(error))
    return {"ok": not failures, "silenced": silenced, "failures": failures}


def _mute(bench: Bench, node: Node) -> None:
    with closing(hardware.radio_of(bench, node)) as radio, ExitStack() as stack:
        radio.mute()
        # A command that is still running would only turn it on again.
        hardware.claim_node(bench, node, radio, stack)


def _go_safe(bench: Bench, node: Node) -> None:
    with closing(hardware.array_of(bench, node)) as array:
        array.go_safe()

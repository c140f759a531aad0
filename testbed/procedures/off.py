"""The `off` procedure."""

from contextlib import closing, suppress
from functools import partial
from typing import Any

from testbed.bench import hardware
from testbed.bench.backends import backend_of
from testbed.bench.preflight import chosen_nodes
from testbed.bench.shutdown import is_in_use, silence_all, silence_board
from testbed.core.board_config import NODES, Node
from testbed.core.config import Bench
from testbed.core.errors import BusyError, DeviceError
from testbed.drivers.locks import ask_to_stop

_SPARE_S = 1.5  # beyond `silence_s`, by when even a frozen BS has let go of its boards


def off(bench: Bench, *, node: str | None = None) -> dict[str, Any]:
    """Silence every radio and array, and stop any command that is using them."""
    nodes = chosen_nodes(bench, node, NODES) if backend_of(bench).is_real_time else []
    # The MS whichever node is named, and first, so that it does not take the silence for a fault.
    for each in reversed(NODES if "bs" in nodes else nodes):
        for key in hardware.radio_keys(bench, each):
            ask_to_stop(key)
    return silence_all(bench, nodes, partial(_switch_off, bench), bench.link.silence_s + _SPARE_S)


def _switch_off(bench: Bench, node: Node, part: str) -> None:
    try:
        if part == "array":
            silence_board(bench, node, part)
            return
        with closing(hardware.radio_of(bench, node)) as radio:
            radio.switch_off()
            with suppress(DeviceError):  # its user may know it by another address
                serial = str(radio.identity()["serial"])
                if serial not in hardware.radio_keys(bench, node):
                    ask_to_stop(serial)
    except BusyError:
        # A running MS keeps its boards from transmitting, and stops at its next probe.
        if node == "bs" or not is_in_use(bench, node):
            raise

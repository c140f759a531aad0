"""The `move` procedure."""

from contextlib import ExitStack
from typing import Any

from testbed.bench.backends import backend_of
from testbed.bench.backends.hardware import HardwareBackend
from testbed.bench.positioners import check_move, move_and_wait
from testbed.core.config import Bench


def move(bench: Bench, name: str, position: float) -> dict[str, Any]:
    """Turn the turntable to `position` degrees counter-clockwise, or send the rail there.

    It starts no BS and writes no run. To move between measurements, use `open_bench`.
    """
    scale, backend = check_move(bench, name, position), backend_of(bench)
    if not isinstance(backend, HardwareBackend):
        raise backend.refusal(
            "its motors last for one command, so the next would not see the move; serve them with "
            "`testbed emulate` and move that bench, or set the heading in [sim.room]"
        )
    backend.refuse_problems(backend.local_nodes)
    with ExitStack() as stack:
        positioner = backend.open_rig(stack).positioners[name]
        move_and_wait(positioner, scale * position, backend.clock)
        reached = positioner.position() / scale
    return {"positioner": name, "position": reached % 360 if name == "turntable" else reached}

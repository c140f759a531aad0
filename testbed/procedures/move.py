"""The `move` procedure."""

from contextlib import ExitStack
from typing import Any

from testbed.bench.positioners import move_and_wait
from testbed.bench.rig import open_rig, refuse_bad_plan
from testbed.bench.timeline import Timeline
from testbed.core.config import Bench
from testbed.core.errors import bad_value


def move(bench: Bench, name: str, position: float) -> dict[str, Any]:
    """Turn the turntable to `position` degrees counter-clockwise, or send the rail there."""
    if name not in ("turntable", "rail") or getattr(bench, name) is None:
        raise bad_value(bench.source, f"[{name}]", None, "describe a [turntable] or [rail] there")
    ends = sorted((0, bench.rail.travel)) if name == "rail" and bench.rail else [-360, 360]
    if not ends[0] <= position <= ends[1]:
        raise bad_value(bench.source, "POSITION", position, f"allowed {ends[0]:g} to {ends[1]:g}")
    if bench.backend != "hardware":
        remedy = (
            "its motors last for one command, so the next would not see the move; serve them with "
            "`testbed emulate` and move that bench, or set the heading in [sim.room]"
        )
        raise bad_value(bench.source, "backend", bench.backend, remedy)
    scale = bench.turntable.scale if name == "turntable" and bench.turntable else 1
    refuse_bad_plan(bench)
    timeline = Timeline(bench)
    with ExitStack() as stack:
        positioner = open_rig(bench, timeline, stack).positioners[name]
        move_and_wait(positioner, scale * position, timeline.clock)
        reached = positioner.position() / scale
    return {"positioner": name, "position": reached % 360 if name == "turntable" else reached}

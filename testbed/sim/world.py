"""A bench's scene, with the motors that turn a node and move a blocker in it."""

import math

from testbed.core.board_config import Node
from testbed.core.config import Bench
from testbed.core.errors import bad_value
from testbed.sim.clustered import ClusteredScene
from testbed.sim.motion import Axis
from testbed.sim.room import RoomScene
from testbed.sim.scene import Scene
from testbed.sim.trace import TraceScene


class World:
    def __init__(self, bench: Bench) -> None:
        self._turntable = bench.turntable
        motors = {"turntable": bench.turntable, "rail": bench.rail}
        self.axes = {name: Axis(motor.speed) for name, motor in motors.items() if motor}
        self.scene = _scene(bench, self.axes.get("rail"))

    def moves(self) -> int:
        """Changes whenever a motor does, which outdates paths that were traced ahead."""
        return sum(axis.moves for axis in self.axes.values()) if self.axes else 0

    def turned_deg(self, node: Node, time_s: float) -> float:
        if self._turntable is None or self._turntable.node != node:
            return 0
        return float(self.axes["turntable"].at(time_s)) / self._turntable.scale


def _scene(bench: Bench, rail: Axis | None) -> Scene:
    sim, carrier_hz = bench.sim, bench.signal.carrier_hz
    if sim.channel == "room":
        return RoomScene(sim.room, carrier_hz, bench.seed, rail)
    if rail:
        raise bad_value(bench.source, "sim.channel", sim.channel, 'a [rail] needs "room"')
    if sim.channel == "clustered":
        return ClusteredScene(sim.clustered, carrier_hz, bench.seed)
    assert sim.trace.file is not None  # the bench was checked for it
    trace = TraceScene(sim.trace.file)
    if not math.isclose(trace.carrier_hz, carrier_hz, rel_tol=1e-3):
        remedy = f"{sim.trace.file} was traced at {trace.carrier_hz:g} Hz, so set it to that"
        raise bad_value(bench.source, "signal.carrier_hz", carrier_hz, remedy)
    return trace

"""A bench's scene, with the motors that turn a node and move a blocker in it."""

import math
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from testbed.core.bench_file import change_bench
from testbed.core.board_config import NODES, Node
from testbed.core.config import Bench, Calibration
from testbed.core.errors import bad_value
from testbed.phy.budget import LIGHT_M_S
from testbed.sim.clustered import ClusteredScene
from testbed.sim.motion import Axis
from testbed.sim.room import RoomScene
from testbed.sim.scene import STEP_S, Paths, Scene
from testbed.sim.trace import TraceScene


class World:
    """The scene that a bench file describes, and the axes of its turntable and rail.

    A `still` world is for calibration: the people have left, and the MS stays where it starts.
    """

    def __init__(self, bench: Bench, still: bool = False) -> None:
        self._turntable = bench.turntable
        motors = {"turntable": bench.turntable, "rail": bench.rail}
        self.axes = {name: Axis(motor.speed) for name, motor in motors.items() if motor}
        self.scene: Scene = _Still(bench) if still else _scene(bench, self.axes.get("rail"))
        self._by_hand_deg = dict.fromkeys(NODES, 0.0)
        self._turns = 0

    def moves(self) -> int:
        """Return a count that rises whenever anything is moved, which outdates cached paths."""
        return self._turns + (sum(axis.moves for axis in self.axes.values()) if self.axes else 0)

    def turn_by_hand(self, node: Node, angle_deg: float) -> None:
        """Turn an array that has no turntable to `angle_deg`."""
        self._by_hand_deg[node] = angle_deg
        self._turns += 1

    def turned_deg(self, node: Node, time_s: float) -> float:
        """Return how far a node's array has been turned, by its turntable or by hand."""
        if self._turntable is None or self._turntable.node != node:
            return self._by_hand_deg[node]
        return float(self.axes["turntable"].at(time_s)) / self._turntable.scale

    def survey(self, node: Node, given: Calibration) -> dict[str, object]:
        """Measure the other node's direction and distance, as a user would with a tape.

        Return them as changes to the calibration settings that `given` leaves unset.
        """
        paths = self.scene.paths(0)
        direct = 0, 0 if paths.is_near else int(np.abs(paths.gain[0]).argmax())
        angles = (
            (paths.aod_az_deg, paths.aod_el_deg)
            if node == "bs"
            else (paths.aoa_az_deg, paths.aoa_el_deg)
        )
        measured = {
            "probe_azimuth_deg": angles[0][direct] % 360,
            "probe_elevation_deg": np.clip(angles[1][direct], -80, 80),
            "probe_distance_m": paths.delay_s[direct] * LIGHT_M_S if paths.is_near else 1e5,
        }
        return {
            f"{node}.calibration.{key}": round(float(value), 3)
            for key, value in measured.items()
            if getattr(given, key) is None
        }


class _Still:
    duration_s = math.inf

    def __init__(self, bench: Bench) -> None:
        if bench.sim.channel == "room":
            panels = [each for each in bench.sim.room.reflectors if each.for_calibration == "stays"]
            bench = change_bench(bench, {"sim.room.blockers": [], "sim.room.reflectors": panels})
        paths = _scene(bench, None).paths(0)
        first = {
            name: value[:1] for name, value in vars(paths).items() if isinstance(value, np.ndarray)
        }
        self._paths = Paths(**first, is_near=paths.is_near)

    def paths(self, time_s: float) -> Paths:
        # Steps still end, so that a turntable's progress is seen.
        return replace(self._paths, edges_s=np.array([time_s, time_s + STEP_S]))

    def cuts_s(self, start_s: float, end_s: float) -> Iterator[float]:
        return iter(())


def _scene(bench: Bench, rail: Axis | None) -> Scene:
    sim = bench.sim
    carrier_hz = bench.signal.carrier_hz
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

"""A node set up for measuring its array: what turns it, and where its probe is."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np

from testbed.bench.positioners import move_and_wait
from testbed.bench.session import Session, open_session
from testbed.bench.timeline import Timeline
from testbed.calibration.model import Range
from testbed.core.bench_file import change_bench, validate_bench
from testbed.core.board_config import NODES, Node
from testbed.core.config import Bench
from testbed.core.errors import bad_value
from testbed.core.events import Emit
from testbed.core.interfaces import Complex, Real
from testbed.nodes.power_meter import PowerMeter
from testbed.phy.arrays import Geometry
from testbed.phy.budget import wavelength_m

# Is given a sentence for whoever turns the array, and returns once they have.
Ask = Callable[[str], object]


def node_named(bench: Bench, name: str) -> Node:
    node = next((each for each in NODES if each == name.lower()), None)
    if node is None:
        raise bad_value(bench.source, "--node", name, "use bs or ms")
    if (elements := bench.station(node).array.elements) < 2:
        raise bad_value(
            bench.source, f"{node}.array.elements", elements, "one antenna has no beams"
        )
    return node


def surveyed(bench: Bench, node: Node, timeline: Timeline) -> Bench:
    return change_bench(bench, timeline.world.survey(bench, node)) if timeline.world else bench


def range_of(bench: Bench, node: Node) -> Range:
    station, carrier_hz = bench.station(node), bench.signal.carrier_hz
    probe, geometry = station.calibration, Geometry.of(station.array, carrier_hz)
    if probe.probe_azimuth_deg is None or probe.probe_distance_m is None:
        remedy = (
            "measure where the other node is from this array's centre, and give probe_distance_m "
            "and probe_azimuth_deg (counter-clockwise from element 0)"
        )
        field = "probe_azimuth_deg" if probe.probe_azimuth_deg is None else "probe_distance_m"
        raise bad_value(bench.source, f"{node}.calibration.{field}", None, remedy)
    distance = probe.probe_distance_m / wavelength_m(carrier_hz)
    if distance < 2 * np.linalg.norm(geometry.positions, axis=1).max():
        field, remedy = (
            f"{node}.calibration.probe_distance_m",
            "put the probe well outside the array",
        )
        raise bad_value(bench.source, field, probe.probe_distance_m, remedy)
    return Range(geometry, probe.probe_azimuth_deg, probe.probe_elevation_deg or 0, distance)


class Stand:
    def __init__(
        self, bench: Bench, node: Node, session: Session, timeline: Timeline, ask: Ask | None
    ) -> None:
        self.session, self._bench, self._node, self._timeline, self._ask = (
            session,
            bench,
            node,
            timeline,
            ask,
        )
        self.meter = PowerMeter(bench, node, session.mobile)
        self._turntable = (
            bench.turntable if bench.turntable and bench.turntable.node == node else None
        )
        # A turntable may have been left anywhere. Hands are trusted to start from 0.
        self.angle_deg: float | None = None if self._turntable else 0

    def turn_to(self, angle_deg: float) -> None:
        if angle_deg == self.angle_deg:
            return
        session, world = self.session, self._timeline.world
        session.mobile.leave()  # nobody's hands should be on a live array
        if self._turntable:
            target = self._turntable.scale * angle_deg
            move_and_wait(session.rig.positioners["turntable"], target, self._timeline.clock)
        elif world:
            world.turn_by_hand(self._node, angle_deg)
        elif self._ask:
            self._ask(
                f"Turn the {self._node.upper()}'s array about its centre to {angle_deg % 360:g} "
                "degrees counter-clockwise from where it started, and step away"
            )
        self.angle_deg = angle_deg

    def powers(self, weights: Complex) -> tuple[Complex, Real]:
        return self.meter.powers(weights)


@contextmanager
def open_stand(
    bench: Bench,
    node: Node,
    timeline: Timeline,
    command: str,
    out: str | Path | None,
    emit: Emit,
    ask: Ask | None,
    turns: bool,
) -> Iterator[Stand]:
    has_turntable = bench.turntable and bench.turntable.node == node
    if turns and not (has_turntable or timeline.world or ask):
        remedy = f'the array must be turned: describe one with node = "{node}", or answer prompts'
        raise bad_value(bench.source, "[turntable]", None, remedy)
    with open_session(_without_tables(bench, node), timeline, command, out, emit) as session:
        yield Stand(bench, node, session, timeline, ask)


def _without_tables(bench: Bench, node: Node) -> Bench:
    """The node's own table plays no part, and the other's may not have been made yet."""
    settings = bench.model_dump(exclude_unset=True)
    for each in NODES:
        file = bench.station(each).calibration.table
        if file and (each == node or not file.exists()):
            del settings[each]["calibration"]["table"]
    return validate_bench(bench.source, settings)

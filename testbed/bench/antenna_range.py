"""The bench as an antenna range: one array is turned, and the other node is a fixed probe."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np

from testbed.bench.backends import backend_of
from testbed.bench.live import LiveBench
from testbed.calibration.model import Range
from testbed.core.bench_file import change_bench, validate_bench
from testbed.core.board_config import NODES, Node
from testbed.core.config import Bench
from testbed.core.errors import bad_value
from testbed.core.events import Emit
from testbed.core.interfaces import Complex, Real
from testbed.nodes.power_meter import MEASURING, PowerMeter
from testbed.phy.arrays import Geometry
from testbed.phy.budget import wavelength_m

# Is given a sentence for whoever turns the array, and returns once they have.
Ask = Callable[[str], object]


def node_named(bench: Bench, name: str) -> Node:
    """Read `--node`, and refuse a node that has no array to measure."""
    node = next((each for each in NODES if each == name.lower()), None)
    if node is None:
        raise bad_value(bench.source, "--node", name, "use bs or ms")
    if (elements := bench.station(node).array.elements) < 2:
        raise bad_value(
            bench.source, f"{node}.array.elements", elements, "one antenna has no beams"
        )
    backend_of(bench).require_weights(node, MEASURING)
    return node


def surveyed(bench: Bench, node: Node) -> Bench:
    """Fill in where the probe is, if the bench leaves that out and its scene knows."""
    return change_bench(bench, backend_of(bench, still=True).survey(node))


def range_of(bench: Bench, node: Node) -> Range:
    """Give the array's geometry and the probe's place, or say which setting is missing."""
    station, carrier_hz = bench.station(node), bench.signal.carrier_hz
    probe, geometry = station.calibration, Geometry.of(station.array, carrier_hz)
    if probe.probe_azimuth_deg is None or probe.probe_distance_m is None:
        remedy = (
            "measure where the other node is from this array's centre, and give probe_distance_m "
            "and probe_azimuth_deg (counter-clockwise from element 0)"
        )
        field = "probe_azimuth_deg" if probe.probe_azimuth_deg is None else "probe_distance_m"
        raise bad_value(bench.source, f"{node}.calibration.{field}", None, remedy)
    if probe.probe_elevation_deg is None and (station.array.rows or 1) > 1:
        remedy = "an error in it tilts every beam of a panel, so measure it, and give 0 if level"
        raise bad_value(bench.source, f"{node}.calibration.probe_elevation_deg", None, remedy)
    distance = probe.probe_distance_m / wavelength_m(carrier_hz)
    if distance < 2 * np.linalg.norm(geometry.positions, axis=1).max():
        field, remedy = (
            f"{node}.calibration.probe_distance_m",
            "put the probe well outside the array",
        )
        raise bad_value(bench.source, field, probe.probe_distance_m, remedy)
    return Range(geometry, probe.probe_azimuth_deg, probe.probe_elevation_deg or 0, distance)


class AntennaRange:
    """Turns a node's array, by turntable or by hand, and reads the power on given weights."""

    def __init__(self, live: LiveBench, node: Node, ask: Ask | None) -> None:
        self.session = live.session
        bench, mobile = live.bench, live.session.mobile
        self.meter = PowerMeter(bench.source, node, bench.station(node).array, bench.signal, mobile)
        self._live = live
        self._node = node
        self._ask = ask
        self._has_turntable = _has_turntable(live.bench, node)
        # A turntable may have been left anywhere. Hands are trusted to start from 0.
        self.angle_deg: float | None = None if self._has_turntable else 0

    def turn_to(self, angle_deg: float) -> None:
        """Turn the array counter-clockwise from where it started, with the BS silent."""
        if angle_deg == self.angle_deg:
            return
        self._live.mute()  # nobody's hands should be on a live array
        if self._has_turntable:
            self._live.move("turntable", angle_deg)
        elif not self.session.backend.is_real_time:
            self.session.backend.turn_array(self._node, angle_deg)
        elif self._ask:
            self._ask(
                f"Turn the {self._node.upper()}'s array about its centre to {angle_deg % 360:g} "
                "degrees counter-clockwise from where it started, and step away"
            )
        self.angle_deg = angle_deg

    def powers(self, weights: Complex) -> tuple[Complex, Real]:
        """Give the weights as they were made, and the received power on each."""
        return self.meter.powers(weights)


@contextmanager
def open_range(
    bench: Bench,
    node: Node,
    command: str,
    out: str | Path | None,
    emit: Emit,
    ask: Ask | None,
    turns: bool,
) -> Iterator[AntennaRange]:
    """Open the bench in a still scene, to measure one array without its calibration table."""
    backend = backend_of(_without_tables(bench, node), still=True)
    if turns and backend.is_real_time and not (ask or _has_turntable(bench, node)):
        remedy = f'the array must be turned: describe one with node = "{node}", or answer prompts'
        raise bad_value(bench.source, "[turntable]", None, remedy)
    with LiveBench(backend, command, out, emit) as live:
        yield AntennaRange(live, node, ask)


def _has_turntable(bench: Bench, node: Node) -> bool:
    return bench.turntable is not None and bench.turntable.node == node


def _without_tables(bench: Bench, node: Node) -> Bench:
    """The node's own table plays no part, and the other's may not have been made yet."""
    settings = bench.model_dump(exclude_unset=True)
    for each in NODES:
        file = bench.station(each).calibration.table
        if file and (each == node or not file.exists()):
            del settings[each]["calibration"]["table"]
    return validate_bench(bench.source, settings)

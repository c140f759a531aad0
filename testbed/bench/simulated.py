"""Wires the `sim` backend's devices into a BS and an MS."""

import math
from collections.abc import Callable, Iterator

from testbed.core.config import Bench
from testbed.core.errors import bad_value
from testbed.nodes.base_station import BaseStation
from testbed.nodes.digital import DigitalArray
from testbed.sim.air import Air
from testbed.sim.clock import SimClock
from testbed.sim.clustered import ClusteredScene
from testbed.sim.devices import SimArray, SimReceiver, SimTransmitter
from testbed.sim.room import RoomScene
from testbed.sim.scene import Scene, Stream, generator
from testbed.sim.trace import TraceScene

_LEARN_S, _HOLD_S = 300.0, 100.0


def base_station(bench: Bench) -> tuple[BaseStation, Callable[[], bytes]]:
    """The BS, and what it has on the air, which its replies carry to the MS's simulator."""
    if bench.bs.beamforming == "digital":
        radio = SimTransmitter(None)
        digital = DigitalArray(radio, bench.bs.array.elements)
        return BaseStation(bench, digital, digital), radio.emission
    array = SimArray(bench.bs.array)
    radio = SimTransmitter(array)
    return BaseStation(bench, radio, array), radio.emission


def scene_of(bench: Bench) -> Scene:
    sim, carrier_hz = bench.sim, bench.signal.carrier_hz
    if sim.channel == "room":
        return RoomScene(sim.room, carrier_hz, bench.seed)
    if sim.channel == "clustered":
        return ClusteredScene(sim.clustered, carrier_hz, bench.seed)
    assert sim.trace.file is not None  # the bench was checked for it
    trace = TraceScene(sim.trace.file)
    if not math.isclose(trace.carrier_hz, carrier_hz, rel_tol=1e-3):
        remedy = f"{sim.trace.file} was traced at {trace.carrier_hz:g} Hz, so set it to that"
        raise bad_value(bench.source, "signal.carrier_hz", carrier_hz, remedy)
    return trace


class SimulatedMs:
    """The MS's devices, and the scene and clock behind them."""

    def __init__(self, bench: Bench) -> None:
        self._bench, self._scene = bench, scene_of(bench)
        self.clock, self.array = SimClock(), SimArray(bench.ms.array)
        self.air = Air(bench, self._scene)
        noise = generator(bench.seed, Stream.NOISE)
        self.radio = SimReceiver(self.air, self.array, self.clock, bench.sim.switch_s, noise)

    def durations_s(self) -> tuple[float, float]:
        """How long Mode I and Mode II last. A trace is split after 75% of its episodes."""
        learn_s, hold_s = self._bench.experiment.learn_s, self._bench.experiment.hold_s
        total_s = self._scene.duration_s
        if math.isinf(total_s):
            return _LEARN_S if learn_s is None else learn_s, _HOLD_S if hold_s is None else hold_s
        if learn_s is None:
            starts_s = [0, *self._scene.cuts_s(0, total_s)]
            learn_s = starts_s[len(starts_s) * 3 // 4] or 0.75 * total_s
        for field, value, end_s in (
            ("learn_s", learn_s, learn_s),
            ("hold_s", hold_s, learn_s + (hold_s or 0)),
        ):
            if end_s > total_s + 1e-3:
                remedy = f"learn_s and hold_s must together fit in the trace's {total_s:g} s"
                raise bad_value(self._bench.source, f"experiment.{field}", value, remedy)
        return learn_s, max(total_s - learn_s, 0) if hold_s is None else hold_s

    def rewind(self, time_s: float) -> None:
        """Play the scene from `time_s`, so that each scheme meets the same stretch of it."""
        self.clock.time_s = time_s

    def episode_ends_s(self, start_s: float, end_s: float) -> Iterator[float]:
        yield from self._scene.cuts_s(start_s + 1e-3, end_s - 1e-3)
        yield end_s

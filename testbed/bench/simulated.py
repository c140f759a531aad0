"""Wires the `sim` backend's devices into a BS and an MS."""

from collections.abc import Callable

from testbed.bench.tables import calibrated
from testbed.core.config import Bench
from testbed.core.interfaces import Positioner
from testbed.nodes.base_station import BaseStation
from testbed.nodes.digital import DigitalArray
from testbed.phy import ssb
from testbed.sim.air import Air
from testbed.sim.clock import SimClock
from testbed.sim.devices import SimArray, SimPositioner, SimReceiver, SimTransmitter
from testbed.sim.scene import Stream, generator
from testbed.sim.world import World


def base_station(bench: Bench) -> tuple[BaseStation, Callable[[], bytes]]:
    """The BS, and what it has on the air, which its replies carry to the MS's simulator."""
    if bench.bs.is_digital:
        radio = SimTransmitter(None)
        digital = DigitalArray(radio, bench.bs.array.elements)
        return BaseStation(bench, digital, calibrated(bench, "bs", radio, digital)), radio.emission
    array = SimArray(bench.bs.array, bench.sim)
    radio = SimTransmitter(array, ssb.burst(bench.signal.cell_id))
    return BaseStation(bench, radio, calibrated(bench, "bs", radio, array)), radio.emission


class SimulatedMs:
    def __init__(self, bench: Bench, world: World, clock: SimClock) -> None:
        self.array, self.air = SimArray(bench.ms.array, bench.sim), Air(bench, world)
        noise = generator(bench.seed, Stream.NOISE)
        self.radio = SimReceiver(self.air, self.array, clock, bench.sim.switch_s, noise)
        self.positioners: dict[str, Positioner] = {
            name: SimPositioner(axis, clock) for name, axis in world.axes.items()
        }

"""Wires the `sim` backend's devices into an MS."""

from testbed.core.config import Bench
from testbed.core.devices import Positioner
from testbed.sim.air import Air
from testbed.sim.clock import SimClock
from testbed.sim.devices import SimArray, SimPositioner, SimReceiver
from testbed.sim.scene import Stream, generator
from testbed.sim.world import World


class SimulatedMs:
    def __init__(self, bench: Bench, world: World, clock: SimClock) -> None:
        self.array, self.air = SimArray(bench.ms.array, bench.sim), Air(bench, world)
        noise = generator(bench.seed, Stream.NOISE)
        self.radio = SimReceiver(self.air, self.array, clock, bench.sim.switch_s, noise)
        self.positioners: dict[str, Positioner] = {
            name: SimPositioner(axis, clock) for name, axis in world.axes.items()
        }

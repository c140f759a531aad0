"""The `sim` backend: simulated radios and arrays, which exchange IQ samples through a scene."""

from collections.abc import Callable
from contextlib import ExitStack, closing

from typing_extensions import override

from testbed.bench.backends.radios import Rig
from testbed.bench.backends.scene import SceneBackend
from testbed.core.board_config import NODES, Node
from testbed.core.devices import Positioner
from testbed.link.keys import Keys
from testbed.link.server import Server
from testbed.nodes.base_station import BaseStation
from testbed.nodes.digital import DigitalArray
from testbed.phy import ssb
from testbed.sim.devices import (
    SimArray,
    SimPatternArray,
    SimPositioner,
    SimReceiver,
    SimTransmitter,
)


class SimBackend(SceneBackend):
    """The BS's replies carry what it has on the air to the simulator, which runs with the MS."""

    @override
    def open_rig(self, stack: ExitStack) -> Rig:
        from testbed.sim.air import Air  # the BS's process starts sooner without scipy
        from testbed.sim.scene import Stream, generator

        bench = self.bench
        air = Air(bench, self.world, [node for node in NODES if self._has_patterns(node)])
        array = self._array("ms")
        noise = generator(bench.seed, Stream.NOISE)
        radio = SimReceiver(air, array, self.clock, bench.sim.switch_s, noise)
        positioners: dict[str, Positioner] = {
            name: SimPositioner(axis, self.clock) for name, axis in self.world.axes.items()
        }
        return Rig(bench, radio, array, positioners, air.hear)

    @override
    def open_bs(
        self, address: str, keys: Keys | None, stack: ExitStack
    ) -> tuple[Server, Callable[[], None]]:
        server = stack.enter_context(closing(Server(address, keys)))
        station, emission = self.base_station()

        def serve_one() -> None:
            server.answer_one(station.handle, emission)
            station.mute_if_abandoned()

        return server, serve_one

    def base_station(self) -> tuple[BaseStation, Callable[[], bytes]]:
        """Make the BS, and a function that gives what it has on the air."""
        bench = self.bench
        if bench.bs.is_digital:
            radio = SimTransmitter(None)
            digital = DigitalArray(radio, bench.bs.array.elements)
            return BaseStation(
                bench, digital, self.calibrated("bs", radio, digital)
            ), radio.emission
        array = self._array("bs")
        radio = SimTransmitter(array, ssb.burst(bench.signal.cell_id))
        return BaseStation(bench, radio, self.calibrated("bs", radio, array)), radio.emission

    def _has_patterns(self, node: Node) -> bool:
        station = self.bench.station(node)
        return bool(station.array.patterns) and not station.is_digital

    def _array(self, node: Node) -> SimArray:
        kind = SimPatternArray if self._has_patterns(node) else SimArray
        return kind(self.bench.station(node).array, self.bench.sim)

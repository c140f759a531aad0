"""What the backends with radios share: an MS in this process, and a BS reached over the link."""

from abc import abstractmethod
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass
from typing import TYPE_CHECKING

from typing_extensions import override

from testbed.bench.backends.base import Backend, OpenedBackend
from testbed.bench.calibration_tables import (
    CalibratedArray,
    planned_arrays,
    require_serial,
    table_of,
)
from testbed.core.addresses import DEFAULT_ADDRESS
from testbed.core.board_config import NODES, Node
from testbed.core.config import Bench
from testbed.core.devices import (
    Device,
    Identity,
    Positioner,
    Receiver,
    SteerableArray,
    takes_weights,
)
from testbed.nodes.stored_beams import no_weights_error

if TYPE_CHECKING:
    from testbed.core.outbox import Outbox


@dataclass(frozen=True)
class Rig:
    """The devices on the MS's side.

    `bench` is what the BS is started with; for emulated boards it holds their addresses. `hear`
    is given what a simulated BS has on the air. `heed_off` raises once `testbed off` has been run.
    """

    bench: Bench
    radio: Receiver
    array: SteerableArray
    positioners: dict[str, Positioner]
    hear: Callable[[bytes], None] | None = None
    heed_off: Callable[[], None] = lambda: None


class RadioBackend(Backend):
    """A backend whose readings are estimated from IQ samples."""

    @abstractmethod
    def open_rig(self, stack: ExitStack) -> Rig:
        """Open the MS's radio and array, and the positioners."""

    @override
    def preflight(self) -> None:
        from testbed.bench.link_keys import keys_for

        self.refuse_problems(self.local_nodes)
        for node in NODES:
            if self.bench.station(node).calibration.table:
                self.require_weights(node, "a calibration table")
        for node in self.local_nodes:
            table_of(self.bench, node)
        keys_for(self.bench, "ms", self.bench.link.address or DEFAULT_ADDRESS)

    @override
    def connect(self, stack: ExitStack, outbox: "Outbox") -> OpenedBackend:
        from testbed.bench.ms_startup import start_ms

        rig = self.open_rig(stack)
        origin = str(rig.radio.identity()["origin"])
        array = self.calibrated("ms", rig.radio, rig.array)
        return OpenedBackend(start_ms(self, rig, array, stack, outbox), origin, rig.positioners)

    @override
    def expected_devices(self) -> dict[str, Identity]:
        return planned_arrays(self.bench, self.local_nodes)

    def calibrated(self, node: Node, radio: Device, array: SteerableArray) -> SteerableArray:
        """Apply the node's calibration table to `array`, if it has one and it is this board's."""
        if self.bench.station(node).calibration.table is None:
            return array
        if not takes_weights(array):
            raise no_weights_error(self.bench.source, node, "a calibration table")
        table = table_of(self.bench, node)
        assert table
        devices = {f"{node}_array": array.identity(), f"{node}_radio": radio.identity()}
        require_serial(self.bench, node, table, self.array_serial(node, devices))
        return CalibratedArray(self.bench, node, table, array)

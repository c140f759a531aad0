"""The `hardware` backend: the boards at the addresses in the bench file, in real time."""

from collections.abc import Callable, Sequence
from contextlib import ExitStack, closing
from functools import cached_property
from typing import TYPE_CHECKING

from typing_extensions import override

from testbed.bench import hardware, preflight
from testbed.bench.backends.radios import RadioBackend, Rig
from testbed.core.board_config import Node
from testbed.core.clock import WallClock
from testbed.core.config import Bench
from testbed.core.devices import Identity
from testbed.core.errors import bad_value
from testbed.core.interfaces import Clock
from testbed.drivers.locks import Claims
from testbed.nodes.shared_settings import ONE_RADIO_TWICE
from testbed.nodes.stored_beams import no_weights_error

if TYPE_CHECKING:  # `off` starts sooner without these
    from testbed.link.keys import Keys
    from testbed.link.messages import Answer, Command
    from testbed.link.server import Server


class HardwareBackend(RadioBackend):
    """The boards may also be those that `testbed emulate` serves: the drivers cannot tell."""

    is_real_time = True
    uses_drivers = True

    @cached_property
    @override
    def clock(self) -> Clock:
        return WallClock()

    @override
    def problems(self, nodes: Sequence[Node]) -> list[str]:
        return preflight.problems(self.bench, nodes) + preflight.address_problems(self.bench, nodes)

    @override
    def require_weights(self, node: Node, purpose: str) -> None:
        if preflight.only_selects_beams(self.bench.station(node)):
            raise no_weights_error(self.bench.source, node, purpose)

    @override
    def with_boards(self, stack: ExitStack) -> Bench:
        return self.bench

    @override
    def open_rig(self, stack: ExitStack) -> Rig:
        bench, claims = self.bench, Claims()
        radio, array = hardware.open_node(bench, "ms", stack, claims)
        if "bs" in self.local_nodes:
            with closing(hardware.radio_of(bench, "bs")) as other:
                if (serial := other.identity()["serial"]) == radio.identity()["serial"]:
                    raise bad_value(bench.source, "ms.radio's serial", serial, ONE_RADIO_TWICE)
        positioners = hardware.positioners_of(bench)
        for positioner in positioners.values():
            stack.callback(positioner.close)
        return Rig(bench, radio, array, positioners, heed_off=claims.heed_off)

    @override
    def open_bs(
        self, address: str, keys: "Keys | None", stack: ExitStack
    ) -> tuple["Server", Callable[[], None]]:
        from testbed.bench.watchdog import Watchdog
        from testbed.link.server import Server
        from testbed.nodes.base_station import BaseStation

        self.refuse_problems(["bs"])
        watchdog, claims = stack.enter_context(closing(Watchdog(self.bench))), Claims()
        server = stack.enter_context(closing(Server(address, keys)))
        # This runs once the boards are closed, and sees any failure to silence them.
        stack.push(lambda failure, *_: None if failure else watchdog.set_may_be_on(False))
        radio, array = hardware.open_node(self.bench, "bs", stack, claims)
        array = self.calibrated("bs", radio, array)
        station = BaseStation(self.bench, radio, array, claims.heed_off)
        watchdog.start_beating(station.mute_if_held_up)

        def handle(client: str, command: "Command") -> "Answer":
            watchdog.set_may_be_on(True)
            return station.handle(client, command)

        def serve_one() -> None:
            server.answer_one(handle, bytes)
            station.stage_next()
            station.mute_if_abandoned()
            watchdog.set_may_be_on(station.may_be_on)

        return server, serve_one

    @override
    def array_serial(self, node: Node, devices: dict[str, Identity]) -> str:
        """Give the array's serial number. An array with none of its own goes by its radio's."""
        array, radio = (devices.get(f"{node}_{part}", {}) for part in ("array", "radio"))
        given = self.bench.station(node).board.serial
        return str(given or array.get("serial") or radio.get("serial", ""))

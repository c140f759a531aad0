"""The `emulated` backend: the real drivers, on emulated boards in a simulated scene."""

from collections.abc import Callable, Sequence
from contextlib import ExitStack

from typing_extensions import override

from testbed.bench import preflight
from testbed.bench.backends.hardware import HardwareBackend
from testbed.bench.backends.radios import Rig
from testbed.bench.backends.scene import SceneBackend
from testbed.core.board_config import Node
from testbed.core.config import Bench
from testbed.core.errors import complaint
from testbed.emulator.boards import EmulatedBoards
from testbed.link.keys import Keys
from testbed.link.server import Server


class EmulatedBackend(SceneBackend):
    """Starts boards that last as long as the command, and drives them as `hardware` does."""

    uses_drivers = True

    @override
    def problems(self, nodes: Sequence[Node]) -> list[str]:
        found = preflight.problems(self.bench, nodes)
        if address := self.bench.link.address:
            remedy = (
                "a BS of its own cannot share these boards, so serve them with `testbed emulate`"
            )
            found.append(complaint(self.bench.source, "link.address", address, remedy))
        return found

    @override
    def with_boards(self, stack: ExitStack) -> Bench:
        return stack.enter_context(EmulatedBoards(self.bench, self.clock, self.world)).bench

    @override
    def open_rig(self, stack: ExitStack) -> Rig:
        return HardwareBackend(self.with_boards(stack)).open_rig(stack)

    @override
    def open_bs(
        self, address: str, keys: Keys | None, stack: ExitStack
    ) -> tuple[Server, Callable[[], None]]:
        raise self.refusal(
            "serve the boards with `testbed emulate`, and give the file it writes to both nodes"
        )

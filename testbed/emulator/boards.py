"""A whole bench of emulated boards, and the faults that can be put on it."""

import tempfile
from collections import Counter
from collections.abc import Callable
from pathlib import Path
from typing import Self

from testbed.core.bench_file import change_bench
from testbed.core.board_config import NODES, Node
from testbed.core.config import Bench
from testbed.core.errors import bad_value, choices_remedy
from testbed.core.interfaces import Clock, Real
from testbed.emulator.array_board import ArrayBoard
from testbed.emulator.capture import Captures
from testbed.emulator.ether import Ether
from testbed.emulator.iiod import Iiod
from testbed.emulator.motors import Motors
from testbed.emulator.node import EmulatedNode
from testbed.emulator.port import SharedTime
from testbed.emulator.serial_port import SerialPort
from testbed.sim.clock import SimClock
from testbed.sim.imperfections import virtual_serial
from testbed.sim.world import World

_EMULATED = {"radio": ("ad936x",), "board": ("adar1000", "none")}
_ANY_PORT = ("stall", "late_reply", "disconnect", "restart")
_OF_A_RADIO = ("drop_samples", "lose_samples", "short_buffer", "hang")
_OF_THE_AIR = ("open_feed", "tone", "other_cell")


class EmulatedBoards:
    """Starts a bench's emulated boards on loopback. Use it in a `with` block.

    Its `bench` is a `hardware` bench that points at these boards. On the default clock, the scene's
    time passes only with captures and latency, and with each request to a moving motor.
    """

    def __init__(
        self, bench: Bench, clock: Clock | None = None, world: World | None = None
    ) -> None:
        for node in NODES:
            for table, drivers in _EMULATED.items():
                if (driver := getattr(bench.station(node), table).driver) not in drivers:
                    remedy = f"only {drivers[0]} is emulated, so use the sim or hardware backend"
                    raise bad_value(bench.source, f"{node}.{table}.driver", driver, remedy)
        self.world = world or World(bench)
        self.clock = clock or SimClock()
        self._shared = SharedTime(self.clock)
        self._links = tempfile.TemporaryDirectory(prefix="testbed-ports-")
        self._ether = Ether(bench, self.world)
        self._captures = Captures(
            bench.emulator, bench.sim.switch_s, bench.seed, self._ether, self._shared
        )
        self.air = self._ether.air
        links = Path(self._links.name)
        self.nodes = {
            node: EmulatedNode(
                node,
                bench.station(node),
                bench.emulator,
                bench.sim,
                bench.signal.carrier_hz,
                self._renderer(node),
                self._shared,
                links,
            )
            for node in NODES
        }
        self.ports: dict[str, Iiod | SerialPort] = self.nodes["bs"].ports | self.nodes["ms"].ports
        motors = {name: getattr(bench, name) for name in self.world.axes}
        self._motors = Motors(
            motors,
            bench.emulator,
            self.world.axes,
            self._shared,
            links,
            advances_clock=clock is None,
        )
        self.ports |= self._motors.ports
        self.uris = {name: port.uri for name, port in self.ports.items()}
        self.bench = change_bench(bench, self._pointers(bench))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._shared.stopping.set()
        for port in self.ports.values():
            port.close()
        self._links.cleanup()

    @property
    def transmitting(self) -> list[str]:
        """The radios whose TX LO is on, and the arrays whose amplifiers or transmit mixer are."""
        nodes = self.nodes.items()
        radios = [f"{name}_radio" for name, node in nodes if node.radio.is_transmitting]
        return radios + [
            f"{name}_array"
            for name, node in nodes
            if node.tx_path_is_on or (node.board and node.board.amplifiers_are_on)
        ]

    @property
    def damage(self) -> list[str]:
        """What would have harmed real boards so far, such as 0 V on a powered amplifier's gate."""
        return [each for board in self._boards() for each in board.damage] + self._motors.damage

    @property
    def fired(self) -> Counter[str]:
        """How many of each kind of injected fault have taken effect."""
        return sum((port.faults.fired for port in self.ports.values()), Counter())

    def inject(self, port: str, fault: str, seconds: float = 0, after: int = 0) -> None:
        """Put a fault on a port, such as "ms_radio". docs/emulator.md lists the faults.

        `disconnect` and `restart` act at once. The others first let `after` chances go by.
        """
        if port not in self.ports:
            raise bad_value("inject", "the port", port, choices_remedy(port, self.ports))
        target, kinds = self.ports[port], [*_ANY_PORT]
        kinds += ["garble"] if isinstance(target, SerialPort) else []
        kinds += _OF_A_RADIO if port.endswith("radio") else ()
        kinds += _OF_THE_AIR if port == "ms_radio" else ()
        kinds += ["lose_lock"] if port.endswith("array") and self._has_pll(port) else []
        if fault not in kinds:
            raise bad_value("inject", f"the fault for {port}", fault, choices_remedy(fault, kinds))
        if fault in ("disconnect", "restart"):
            getattr(target, fault)(seconds)
            target.faults.fired[fault] += 1
        else:
            target.faults.arm(fault, seconds, after)

    def break_element(self, node: Node, element: int, how: str = "dead") -> None:
        """Make an element "dead", or "reversed" so that its phase codes turn the other way."""
        if how not in ("dead", "reversed"):
            raise bad_value("break_element", "how", how, "use dead or reversed")
        board = self._board_to_change(node, element)
        board.factors[element] *= how != "dead"
        board.phase_signs[element] *= -1 if how == "reversed" else 1

    def swap_elements(self, node: Node, first: int, second: int) -> None:
        """Exchange the cables of two elements."""
        leads_to = self._board_to_change(node, first, second).leads_to
        leads_to[[first, second]] = leads_to[[second, first]]

    def _board_to_change(self, node: Node, *elements: int) -> ArrayBoard:
        board = self.nodes[node].board if node in self.nodes else None
        if board is None or not all(0 <= each < len(board.leads_to) for each in elements):
            raise bad_value(node, "the element", list(elements), "name one of an analog array's")
        board.changes += 1
        return board

    def _has_pll(self, port: str) -> bool:
        return any(node.synthesiser and port in node.ports for node in self.nodes.values())

    def _boards(self) -> list[ArrayBoard]:
        return [node.board for node in self.nodes.values() if node.board]

    def _renderer(self, node: Node) -> Callable[[list[int], int], Real]:
        def render(paths: list[int], count: int) -> Real:
            faults = self.ports[f"{node}_radio"].faults
            return self._captures.take(self.nodes["bs"], self.nodes[node], faults, paths, count)

        return render

    def _pointers(self, bench: Bench) -> dict[str, object]:
        changes: dict[str, object] = {"backend": "hardware"}
        for name, node in self.nodes.items():
            changes[f"{name}.radio.uri"] = self.uris[f"{name}_radio"]
            changes[f"{name}.radio.serial"] = node.serial
            changes[f"{name}.board.uri"] = self.uris.get(f"{name}_array")
            changes[f"{name}.board.serial"] = virtual_serial(bench, name)
            changes |= self.world.survey(name, node.station.calibration)
        for motor in self.world.axes:
            changes[f"{motor}.port"] = self.uris[motor].removeprefix("serial:")
        return changes

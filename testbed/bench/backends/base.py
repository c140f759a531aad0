"""The one interface behind which the four backends differ."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, ClassVar

from testbed.core.board_config import Node
from testbed.core.config import Bench
from testbed.core.devices import Identity, Positioner
from testbed.core.errors import InputError, bad_value
from testbed.core.interfaces import Clock

if TYPE_CHECKING:  # the BS's process and `off` start sooner without these
    from testbed.bench.backends.replay_prober import Replay
    from testbed.core.events import Emit
    from testbed.core.outbox import Outbox
    from testbed.core.readings import Pair
    from testbed.link.keys import Keys
    from testbed.link.server import Server
    from testbed.nodes.mobile import Mobile
    from testbed.runs.scores import Known, Score, Scoreboard

NEEDS_RADIOS = "it has only an SNR for each pair of beams, so use sim, emulated or hardware"
# How long Mode I and Mode II last if neither the bench nor its scene says.
_LEARN_S, _HOLD_S = 300.0, 100.0


@dataclass(frozen=True)
class OpenedBackend:
    """What `connect` has opened. `origin` is simulated, emulated or measured."""

    prober: "Mobile | Replay"
    origin: str
    positioners: dict[str, Positioner] = field(default_factory=dict)


class Backend(ABC):
    """Provides a bench's clock, scene and devices."""

    # The room is real: time is wall time, nothing can be played again, and the boards and motors
    # are still there after the command has ended.
    is_real_time: ClassVar[bool] = False
    # The real drivers run, so the boards' limits apply and libiio is needed.
    uses_drivers: ClassVar[bool] = False
    # There are samples and arrays, and not only an SNR for each pair.
    has_radios: ClassVar[bool] = True

    def __init__(self, bench: Bench, *, still: bool = False) -> None:
        self.bench = bench
        self._is_still = still

    @property
    @abstractmethod
    def clock(self) -> Clock:
        """The time of the scene."""

    @property
    def local_nodes(self) -> list[Node]:
        """The nodes that this computer runs. The BS is elsewhere if the bench gives its address."""
        return ["ms"] if self.bench.link.address else ["bs", "ms"]

    def problems(self, nodes: Sequence[Node]) -> list[str]:
        """List what the settings of these nodes ask for and this backend cannot do."""
        return []

    def refuse_problems(self, nodes: Sequence[Node]) -> None:
        """Raise one InputError that names all the `problems`, if there are any."""
        if found := self.problems(nodes):
            raise InputError("\n".join(found))

    def require_weights(self, node: Node, purpose: str) -> None:  # noqa: B027
        """Refuse `purpose` if the node's array is known, unopened, to select only stored beams."""

    @abstractmethod
    def preflight(self) -> None:
        """Read and check all that can be checked before a run folder is made or a board opened."""

    @abstractmethod
    def connect(self, stack: ExitStack, outbox: "Outbox") -> OpenedBackend:
        """Open the devices, with the BS silent. Closing `stack` silences and closes them."""

    def open_bs(
        self, address: str, keys: "Keys | None", stack: ExitStack
    ) -> tuple["Server", Callable[[], None]]:
        """Open the BS alone. Returns its server, and a function that serves one request."""
        raise self.refusal("it has no BS to serve, so use sim or hardware")

    def with_boards(self, stack: ExitStack) -> Bench:
        """Give the bench with the addresses of its boards, starting them if they are emulated."""
        raise self.refusal("it has no boards, so use emulated or hardware")

    def durations_s(self) -> tuple[float, float]:
        """Give the lengths of Mode I and Mode II."""
        learn_s, hold_s = self.bench.experiment.learn_s, self.bench.experiment.hold_s
        return _LEARN_S if learn_s is None else learn_s, _HOLD_S if hold_s is None else hold_s

    @property
    def scene_end_s(self) -> float:
        """When a trace or a recording runs out. Other scenes go on for ever."""
        return float("inf")

    def begin_phase(self, start_s: float, length_s: float) -> tuple[float, float]:
        """Go to `start_s` in the scene, or in real time start now. Returns the start and end."""
        now_s = self.clock.now_s()
        return now_s, now_s + length_s

    def episodes(self, start_s: float, end_s: float) -> Iterator[float]:
        """Start each episode of a phase in turn, and yield the time at which it ends."""
        yield end_s
        self.clock.wait_until(end_s)

    def array_serial(self, node: Node, devices: dict[str, Identity]) -> str:
        """Give the serial number that ties a calibration table to a node's array."""
        from testbed.sim.imperfections import virtual_serial

        return virtual_serial(self.bench, node)

    def expected_devices(self) -> dict[str, Identity]:
        """Give what the arrays will say of their calibration, as far as is known before opening."""
        return {}

    def why_no_wide_beams(self) -> str | None:
        """Give a remedy if there are no wide beams to probe, and None if there are."""
        if "cascaded" in (self.bench.bs.array.codebook, self.bench.ms.array.codebook):
            return None
        if not self.bench.bs.array.has_even_beams:
            return "it needs wide beams, and a codebook from a grid, a file or patterns has none"
        return 'it needs wide beams, so set bs.array.codebook to "cascaded"'

    def survey(self, node: Node) -> dict[str, object]:
        """Give the calibration probe's position as settings, where the scene knows it."""
        return {}

    def turn_array(self, node: Node, angle_deg: float) -> None:
        """Turn a node's array, as a person would in a real room."""
        raise self.refusal("its arrays cannot be turned, so use sim or emulated")

    def journal_filter(self, journal: "Emit") -> "Emit":
        """Wrap the run's journal, so that it is given only the events worth keeping."""
        return journal

    def oracle(self) -> "Callable[[], Pair]":
        """Give the function that tells `oracle` the best pair. Only a replay knows it."""
        remedy = "no radio can be one; use `testbed compare`"
        raise bad_value(self.bench.source, "--scheme", "oracle", remedy)

    def known(self) -> "Known | None":
        """Give what the scores may know beyond a run's events. In a real room that is nothing."""
        return None

    def scores(self, board: "Scoreboard") -> dict[str, "Score"]:
        """Give each scheme's scores, with any that only this backend can know."""
        return board.schemes(self.known())

    def refusal(self, remedy: str) -> InputError:
        """Make the error for something that this backend cannot do."""
        return bad_value(self.bench.source, "backend", self.bench.backend, remedy)

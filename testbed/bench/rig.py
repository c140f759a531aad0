"""The MS's side of a bench, on any backend."""

from collections.abc import Callable
from contextlib import ExitStack, closing
from dataclasses import dataclass

from testbed.bench.simulated_ms import SimulatedMs
from testbed.bench.timeline import Timeline
from testbed.core.board_config import Node
from testbed.core.config import Bench
from testbed.core.devices import Beamformer, Positioner, Receiver
from testbed.core.errors import bad_value
from testbed.nodes.terms import ONE_RADIO_TWICE
from testbed.sim.clock import SimClock


@dataclass(frozen=True)
class Rig:
    """`bench` is what the BS is started with. For emulated boards it holds their addresses."""

    bench: Bench
    radio: Receiver
    array: Beamformer
    positioners: dict[str, Positioner]
    hear: Callable[[bytes], None] | None = None
    heed_off: Callable[[], None] = lambda: None


def nodes_here(bench: Bench) -> list[Node]:
    return ["ms"] if bench.link.address else ["bs", "ms"]


def refuse_bad_plan(bench: Bench) -> None:
    if bench.backend != "sim":
        from testbed.bench.preflight import require_sound_plan

        require_sound_plan(bench, nodes_here(bench))


def with_boards(bench: Bench, timeline: Timeline, stack: ExitStack) -> Bench:
    """A `hardware` bench: this one, or one that points at emulated boards started for it."""
    if bench.backend == "hardware":
        return bench
    from testbed.emulator.boards import EmulatedBoards

    return stack.enter_context(EmulatedBoards(bench, timeline.clock, timeline.world)).bench


def open_rig(bench: Bench, timeline: Timeline, stack: ExitStack) -> Rig:
    if bench.backend == "sim":
        assert timeline.world and isinstance(timeline.clock, SimClock)
        ms = SimulatedMs(bench, timeline.world, timeline.clock)
        return Rig(bench, ms.radio, ms.array, ms.positioners, ms.air.hear)
    from testbed.bench import hardware
    from testbed.drivers.locks import Claims

    live, claims = with_boards(bench, timeline, stack), Claims()
    radio, array = hardware.open_node(live, "ms", stack, claims)
    if "bs" in nodes_here(live):
        with closing(hardware.radio_of(live, "bs")) as other:
            if (serial := other.identity()["serial"]) == radio.identity()["serial"]:
                raise bad_value(bench.source, "ms.radio's serial", serial, ONE_RADIO_TWICE)
    positioners = hardware.positioners_of(live)
    for positioner in positioners.values():
        stack.callback(positioner.close)
    return Rig(live, radio, array, positioners, heed_off=claims.heed_off)

"""Opens a bench for measuring, and closes it in the safe order: transmitter first, files last."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from threadpoolctl import threadpool_limits

from testbed.bench.local_bs import local_bs
from testbed.bench.rig import Rig, nodes_here, open_rig, refuse_bad_plan
from testbed.bench.serving import keys_for
from testbed.bench.tables import calibrated, table_of
from testbed.bench.timeline import Timeline
from testbed.core.addresses import DEFAULT_ADDRESS
from testbed.core.board_config import NODES
from testbed.core.config import Bench
from testbed.core.events import Emit, Event
from testbed.link.client import Client
from testbed.nodes.mobile import Mobile
from testbed.nodes.remote_bs import RemoteBs
from testbed.runs.writer import RunWriter


@dataclass(frozen=True)
class Session:
    rig: Rig
    bs: RemoteBs
    mobile: Mobile
    journal: RunWriter
    emit: Emit
    _consumers: list[Emit]

    def labels(self) -> dict[str, Any]:
        """What every result starts with. A node's calibration is None if it had no table."""
        arrays = {node: self.mobile.devices.get(f"{node}_array", {}) for node in NODES}
        tables = {node: array.get("calibration") for node, array in arrays.items()}
        return self.journal.labels() | {"calibration": tables}

    @contextmanager
    def also(self, consumer: Emit) -> Iterator[None]:
        self._consumers.append(consumer)
        try:
            yield
        finally:
            self._consumers.remove(consumer)


@contextmanager
def open_session(
    bench: Bench, timeline: Timeline, command: str, out: str | Path | None, *consumers: Emit
) -> Iterator[Session]:
    """The BS stays silent until `mobile.join()`."""
    refuse_bad_plan(bench)
    for node in nodes_here(bench):
        table_of(bench, node)
    keys = keys_for(bench, "ms", bench.link.address or DEFAULT_ADDRESS)
    with ExitStack() as stack:
        journal = stack.enter_context(RunWriter(out, command, bench))
        listening: list[Emit] = [journal, *consumers]

        def emit(event: Event) -> None:
            for consumer in listening:
                consumer(event)

        # The matrices are small, and spinning BLAS threads would starve the BS's process.
        stack.enter_context(threadpool_limits(1))
        rig = open_rig(bench, timeline, stack)
        journal.set_origin(str(rig.radio.identity()["origin"]))
        array = calibrated(rig.bench, "ms", rig.radio, rig.array)
        address = bench.link.address or stack.enter_context(local_bs(rig.bench))
        link = Client(address, bench.link.timeout_s, keys, rig.hear)
        stack.callback(link.close)
        bs = RemoteBs(rig.bench, link)
        mobile = Mobile(bench, rig.radio, array, bs, timeline.clock, emit)
        stack.callback(mobile.leave)
        yield Session(rig, bs, mobile, journal, emit, listening)

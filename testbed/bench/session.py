"""Opens a bench for measuring, and closes it in the safe order: transmitter first, files last."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from threadpoolctl import threadpool_limits

from testbed.bench.bs_server import keys_for
from testbed.bench.calibration_tables import calibrated, table_of
from testbed.bench.local_bs import local_bs
from testbed.bench.rig import Rig, nodes_here, open_rig, refuse_bad_plan
from testbed.bench.timeline import Timeline
from testbed.core.addresses import DEFAULT_ADDRESS
from testbed.core.board_config import NODES
from testbed.core.clock import WallClock
from testbed.core.config import Bench
from testbed.core.devices import Stager, Stepper
from testbed.core.events import Emit
from testbed.core.interfaces import Clock
from testbed.core.outbox import Outbox
from testbed.link.client import Client
from testbed.nodes.early_sampler import EarlySampler
from testbed.nodes.gain import Gain
from testbed.nodes.mobile import Mobile
from testbed.nodes.remote_bs import RemoteBs
from testbed.nodes.sampler import Sampler
from testbed.nodes.terms import radio_settings
from testbed.nodes.timed_sampler import TimedSampler
from testbed.phy.codebook import Codebook
from testbed.runs.writer import RunWriter


@dataclass(frozen=True)
class Session:
    rig: Rig
    mobile: Mobile
    journal: RunWriter
    emit: Outbox

    def labels(self) -> dict[str, Any]:
        """What every result starts with. A node's calibration is None if it had no table."""
        arrays = {node: self.mobile.devices.get(f"{node}_array", {}) for node in NODES}
        tables = {node: array.get("calibration") for node, array in arrays.items()}
        return self.journal.labels() | {"calibration": tables}

    @contextmanager
    def also(self, consumer: Emit) -> Iterator[None]:
        self.emit.consumers.append(consumer)
        try:
            yield
        finally:
            self.emit.consumers.remove(consumer)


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
        outbox = Outbox(journal, *consumers)
        stack.callback(outbox.flush)
        # The matrices are small, and spinning BLAS threads would starve the BS's process.
        stack.enter_context(threadpool_limits(1))
        rig = open_rig(bench, timeline, stack)
        journal.set_origin(str(rig.radio.identity()["origin"]))
        array = calibrated(rig.bench, "ms", rig.radio, rig.array)
        started = None if bench.link.address else stack.enter_context(local_bs(rig.bench))
        array.load(Codebook.of(bench.ms.array, bench.signal.carrier_hz).weights)  # as the BS does
        address = started() if started else bench.link.address or ""
        link = Client(address, bench.link.timeout_s, keys, rig.hear)
        stack.callback(link.close)
        sampler = _sampler(bench, rig, timeline.clock, outbox)
        bs = RemoteBs(rig.bench, link, rig.heed_off)
        mobile = Mobile(bench, sampler, array, bs, timeline.clock, outbox)
        stack.callback(mobile.leave)
        stack.callback(sampler.close)
        yield Session(rig, mobile, journal, outbox)


def _sampler(bench: Bench, rig: Rig, clock: Clock, emit: Emit) -> Sampler:
    gain = Gain(rig.radio, radio_settings(bench, bench.ms.rx_gain_db))
    if isinstance(rig.array, Stepper):
        return TimedSampler(rig.radio, rig.array, gain, clock, emit)
    is_real_time = isinstance(clock, WallClock)
    if isinstance(rig.array, Stager) and is_real_time and bench.ms.board.stepping == "timed":
        return EarlySampler(rig.radio, rig.array, gain, clock)
    return Sampler(rig.radio, rig.array, gain, clock)

"""Opens a bench for measuring, and closes it in the safe order: transmitter first, files last."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path

from threadpoolctl import threadpool_limits

from testbed.bench.local_bs import local_bs
from testbed.bench.serving import keys_for
from testbed.bench.simulated import SimulatedMs
from testbed.core.addresses import DEFAULT_ADDRESS
from testbed.core.config import Bench
from testbed.core.events import Emit, Event
from testbed.link.client import Client
from testbed.nodes.mobile import Mobile
from testbed.nodes.remote_bs import RemoteBs
from testbed.runs.writer import RunWriter


@dataclass(frozen=True)
class Session:
    mobile: Mobile
    journal: RunWriter
    emit: Emit


@contextmanager
def open_session(
    bench: Bench, devices: SimulatedMs, command: str, out: str | Path | None, *consumers: Emit
) -> Iterator[Session]:
    keys = keys_for(bench, "ms", bench.link.address or DEFAULT_ADDRESS)
    with ExitStack() as stack:
        journal = stack.enter_context(RunWriter(out, command, bench))

        def emit(event: Event) -> None:
            journal(event)
            for consumer in consumers:
                consumer(event)

        # The matrices are small, and spinning BLAS threads would starve the BS's process.
        stack.enter_context(threadpool_limits(1))
        address = bench.link.address or stack.enter_context(local_bs(bench))
        link = Client(address, bench.link.timeout_s, keys, devices.air.hear)
        stack.callback(link.close)
        stack.callback(devices.array.go_safe)
        bs = RemoteBs(bench, link)
        mobile = Mobile(bench, devices.radio, devices.array, bs, devices.clock, emit)
        stack.callback(mobile.leave)
        mobile.join()
        yield Session(mobile, journal, emit)

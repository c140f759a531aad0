"""Opens a backend and its run, and closes them in the safe order: transmitter first, files last."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

from threadpoolctl import threadpool_limits

from testbed.bench.backends import Backend
from testbed.bench.backends.base import NEEDS_RADIOS
from testbed.core.board_config import NODES
from testbed.core.events import Emit, Event, Probes, Progress
from testbed.core.outbox import Outbox
from testbed.nodes.mobile import Mobile
from testbed.runs.writer import RunWriter


class Session:
    """The opened parts of a live bench. They last until `stack` closes.

    `prober` takes readings, and the BS stays silent until `prober.join()`. `emit` hands an event
    to the run's journal and then to each of `consumers`.
    """

    def __init__(
        self,
        backend: Backend,
        command: str,
        out: str | Path | None,
        stack: ExitStack,
        *consumers: Emit,
    ) -> None:
        backend.preflight()
        self.backend = backend
        self.journal = stack.enter_context(RunWriter(out, command, backend.bench))
        self.emit = Outbox(backend.journal_filter(self.journal), *consumers)
        stack.callback(self.emit.flush)
        # The matrices are small, and spinning BLAS threads would starve the BS's process.
        stack.enter_context(threadpool_limits(1))
        opened = backend.connect(stack, self.emit)
        self.journal.set_origin(opened.origin)
        self.prober = opened.prober
        self.positioners = opened.positioners

    @property
    def mobile(self) -> Mobile:
        """The MS, for work that needs its samples or its array."""
        if not isinstance(self.prober, Mobile):
            raise self.backend.refusal(NEEDS_RADIOS)
        return self.prober

    def labels(self) -> dict[str, Any]:
        """Give what every result starts with. A node's calibration is None if it had no table."""
        arrays = {node: self.prober.devices.get(f"{node}_array", {}) for node in NODES}
        tables = {node: array.get("calibration") for node, array in arrays.items()}
        return self.journal.labels() | {"calibration": tables}

    @contextmanager
    def also(self, consumer: Emit) -> Iterator[None]:
        """Hand events to one more consumer, for the length of a `with` block."""
        self.emit.consumers.append(consumer)
        try:
            yield
        finally:
            self.emit.consumers.remove(consumer)

    @contextmanager
    def unrecorded(self, title: str, start_s: float, length_s: float) -> Iterator[None]:
        """Keep a `with` block's events from the run. It is told only how far the block has got."""
        self.emit.flush()
        consumers, percent = self.emit.consumers, -1

        def report(event: Event) -> None:
            nonlocal percent
            if not isinstance(event, Probes):
                return
            if (reached := int(100 * (event.time_s[-1] - start_s) / length_s)) > percent:
                percent = reached
                for consumer in consumers:
                    consumer(Progress(title=title, share=min(percent / 100, 1)))

        self.emit.consumers = [report]
        try:
            yield
        finally:
            self.emit.flush()
            self.emit.consumers = consumers

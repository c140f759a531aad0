"""Hands events to their consumers, but keeps that work off the recovery path."""

from collections import deque
from collections.abc import Callable

from testbed.core.events import Emit, Event

_MOST_WAITING = 32  # all that a SIGKILL can lose


class Outbox:
    """Calling it delivers an event at once, after any that are waiting."""

    def __init__(self, *consumers: Emit) -> None:
        self.consumers = list(consumers)
        self._waiting: deque[Callable[[], Event]] = deque()

    def __call__(self, event: Event) -> None:
        self.flush()
        self._deliver(event)

    def later(self, make: Callable[[], Event]) -> None:
        self._waiting.append(make)
        if len(self._waiting) > _MOST_WAITING:
            self.flush()

    def flush(self) -> None:
        while self._waiting:
            self._deliver(self._waiting.popleft()())

    def _deliver(self, event: Event) -> None:
        for consumer in self.consumers:
            consumer(event)

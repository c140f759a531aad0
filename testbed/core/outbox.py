"""Hands events to their consumers, but keeps that work off the recovery path."""

from collections import deque
from collections.abc import Callable

from testbed.core.events import Emit, Event

_MOST_WAITING = 32  # with any in doubt, all that a SIGKILL can lose


class Outbox:
    """Calling it delivers an event at once, after any that are waiting."""

    def __init__(self, *consumers: Emit) -> None:
        self.consumers = list(consumers)
        self._waiting: deque[Callable[[], Event]] = deque()
        self.doubted = 0

    def __call__(self, event: Event) -> None:
        self.flush()
        self._deliver(event)

    def later(self, make: Callable[[], Event], is_doubted: bool = False) -> None:
        """Doubted events can be withdrawn, until a sure one follows them."""
        self._waiting.append(make)
        self.doubted = self.doubted + 1 if is_doubted else 0
        if not is_doubted and len(self._waiting) > _MOST_WAITING:
            self.flush()

    def withdraw(self) -> list[Event]:
        count, self.doubted = self.doubted, 0
        return [self._waiting.pop()() for _ in range(count)]

    def flush(self) -> None:
        self.doubted = 0
        while self._waiting:
            self._deliver(self._waiting.popleft()())

    def _deliver(self, event: Event) -> None:
        for consumer in self.consumers:
            consumer(event)

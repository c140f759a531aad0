"""Hands events to their consumers, but keeps that work off the recovery path."""

from collections import deque
from collections.abc import Callable

from testbed.core.events import Emit, Event

_MOST_WAITING = 32  # with the provisional ones, all that a SIGKILL can lose


class Outbox:
    """A queue in front of event consumers. `provisional` counts those that may be withdrawn."""

    def __init__(self, *consumers: Emit) -> None:
        self.consumers = list(consumers)
        self.provisional = 0
        self._waiting: deque[Callable[[], Event]] = deque()

    def __call__(self, event: Event) -> None:
        """Deliver an event now, after any that are waiting."""
        self.flush()
        self._deliver(event)

    def later(self, make: Callable[[], Event], is_provisional: bool = False) -> None:
        """Queue an event, to be made and delivered when there is time.

        A no-signal reading is provisional: it is discarded if the hardware proves faulty, and
        becomes final when any other event follows it.
        """
        self._waiting.append(make)
        self.provisional = self.provisional + 1 if is_provisional else 0
        if not is_provisional and len(self._waiting) > _MOST_WAITING:
            self.flush()

    def withdraw(self) -> list[Event]:
        """Take the provisional events out of the queue, and return them."""
        count, self.provisional = self.provisional, 0
        return [self._waiting.pop()() for _ in range(count)]

    def flush(self) -> None:
        """Deliver every waiting event."""
        self.provisional = 0
        while self._waiting:
            self._deliver(self._waiting.popleft()())

    def _deliver(self, event: Event) -> None:
        for consumer in self.consumers:
            consumer(event)

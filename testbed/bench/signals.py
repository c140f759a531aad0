"""Ends a server in good order on a signal. Python's default for SIGTERM would skip the mute."""

import signal
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager


@contextmanager
def stop_on_signals(stop: threading.Event | None) -> Iterator[threading.Event]:
    """Give an event that SIGINT, SIGTERM and SIGHUP set, in place of ending the process."""
    event = stop or threading.Event()
    with ExitStack() as handlers:
        if threading.current_thread() is threading.main_thread():
            for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
                if number != signal.SIGHUP or signal.getsignal(number) != signal.SIG_IGN:  # nohup
                    before = signal.signal(number, lambda *_: event.set())
                    handlers.callback(signal.signal, number, before)
        yield event

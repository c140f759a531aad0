"""Calls a user's code, and gives up on a call that does not return."""

import contextvars
import ctypes
import operator
import signal
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from queue import Empty, SimpleQueue
from types import FrameType
from typing import Any, NoReturn

# Calls `function(*arguments)`, and raises `Overdue` if that takes too long.
Caller = Callable[..., Any]
Place = tuple[str, int]  # a file, and a line in it

# Ignored by default, so one that arrives late does no harm. The CLI and pytest use SIGALRM.
_SIGNAL = signal.SIGURG
_CHECKS = 10  # within each limit


class Overdue(BaseException):
    """A call ran out of time. `except Exception` in the user's code does not catch it."""

    def __init__(self, frame: FrameType | None = None) -> None:
        self.stack: list[Place] = []
        """Where the call was, outermost first."""
        while frame:
            self.stack.insert(0, (frame.f_code.co_filename, _line_of(frame)))
            frame = frame.f_back


def _line_of(frame: FrameType) -> int:
    """The jump that ends a loop, where a signal often lands, may have no line of its own."""
    code = frame.f_code
    lines = [line for start, _, line in code.co_lines() if line and start <= frame.f_lasti]
    return lines[-1] if lines else code.co_firstlineno


@contextmanager
def time_limit(limit_s: float | None) -> Iterator[Caller]:
    """Give a function that calls others, and allows each call `limit_s`. None is no limit."""
    if limit_s is None:
        yield operator.call
        return
    is_main = threading.current_thread() is threading.main_thread()
    caller = _Interrupting(limit_s) if is_main else _Delegating(limit_s)
    try:
        yield caller.call
    finally:
        caller.close()


class _Interrupting:
    """For the main thread. A call only sets a flag; a watcher sends a signal if it stays set.

    The watcher counts its own checks, so time for which the process was suspended is not counted.
    """

    def __init__(self, limit_s: float) -> None:
        self._check_s = limit_s / _CHECKS
        self._calls = 0
        self._running = 0  # the number of the call in progress, or 0
        self._late = -1  # the number of the call that ran out of time
        self._overdue: Overdue | None = None
        self._closed = threading.Event()
        self._handler_before = signal.signal(_SIGNAL, self._on_signal)
        threading.Thread(target=self._watch, name="scheme time limit", daemon=True).start()

    def call(self, function: Callable[..., Any], *arguments: Any) -> Any:
        self._calls += 1
        try:
            self._running = self._calls
            result = function(*arguments)
        finally:
            self._running = 0
        if self._overdue:  # the user's code caught it, and then returned
            raise self._overdue
        return result

    def close(self) -> None:
        self._closed.set()
        signal.signal(_SIGNAL, self._handler_before or signal.SIG_DFL)

    def _watch(self) -> None:
        seen = checks = 0
        while not self._closed.wait(self._check_s):
            running = self._running
            checks = checks + 1 if running and running == seen else 0
            seen = running
            if checks >= _CHECKS:
                self._late = running
                signal.pthread_kill(threading.main_thread().ident or 0, _SIGNAL)

    def _on_signal(self, number: int, frame: FrameType | None) -> None:
        if self._running != self._late:
            if callable(self._handler_before):  # it may be for another scheme of the same run
                self._handler_before(number, frame)
            return
        if self._overdue:
            self._raise_in_handlers(frame)
        self._overdue = self._overdue or Overdue(frame)
        raise self._overdue

    def _raise_in_handlers(self, frame: FrameType | None) -> None:
        """A bare `except:` in a loop swallowed the last one, so raise again inside that clause."""

        def trace(*_: object) -> NoReturn:
            raise self._overdue or Overdue()  # which also turns tracing off again

        while frame and frame.f_code is not _Interrupting.call.__code__:
            if frame.f_code.co_exceptiontable:
                frame.f_trace = lambda _, event, __: trace() if event == "line" else None
            frame = frame.f_back
        sys.settrace(lambda *_: None)


class _Delegating:
    """For other threads, which no signal can wake. Calls run in a thread that can be abandoned."""

    def __init__(self, limit_s: float) -> None:
        self._check_s = limit_s / _CHECKS
        self._requests = SimpleQueue[tuple[Callable[..., Any], tuple[Any, ...]] | None]()
        self._answers = SimpleQueue[tuple[Any, BaseException | None]]()
        run = contextvars.copy_context().run
        self._thread = threading.Thread(target=run, args=[self._serve], name="scheme", daemon=True)
        self._thread.start()

    def call(self, function: Callable[..., Any], *arguments: Any) -> Any:
        self._requests.put((function, arguments))
        for _ in range(_CHECKS):
            try:
                result, error = self._answers.get(timeout=self._check_s)
            except Empty:
                continue
            if error:
                raise error
            return result
        ident = self._thread.ident or 0
        overdue = Overdue(sys._current_frames().get(ident))
        # This stops a busy loop, which would slow the process's later trials.
        ctypes.pythonapi.PyThreadState_SetAsyncExc(ctypes.c_ulong(ident), ctypes.py_object(Overdue))
        raise overdue

    def close(self) -> None:
        self._requests.put(None)

    def _serve(self) -> None:
        while request := self._requests.get():
            function, arguments = request
            try:
                self._answers.put((function(*arguments), None))
            except BaseException as error:
                self._answers.put((None, error))

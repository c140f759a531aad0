"""A second process that silences the BS's boards if the BS is killed or freezes on the air."""

import gc
import mmap
import os
import select
import signal
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from typing import NoReturn

from testbed.bench.hardware import libraries_of
from testbed.bench.shutdown import is_in_use, silence_all, silence_board
from testbed.core.board_config import Node
from testbed.core.config import Bench
from testbed.core.errors import BusyError

_BEAT_S = 0.05
_GRACE_S = 0.3  # for a busy computer
_PATIENCE_S = 15  # with a board that is stalled or away
_MAY_BE_ON, _DEADLINE_S = 0, 1  # places in the memory that the two processes share


class Watchdog:
    """Forks the watching process, and sends it the BS's heartbeat.

    Make it before any board is opened, and close it after they have been silenced.
    """

    def __init__(self, bench: Bench) -> None:
        self._bench = bench
        self._bs_process = os.getpid()
        self._shared = memoryview(mmap.mmap(-1, 16)).cast("d")
        self._closed = threading.Event()
        libraries_of(bench, "bs")  # now, so that no import delays the silence
        ended, self._alive = os.pipe()
        # Forked, so that it is ready at once: a new interpreter would take half a second to start.
        if not (child := os.fork()):
            self._run_child(ended)
        self._child = child
        os.close(ended)

    def start_beating(self, between_beats: Callable[[], None]) -> None:
        """Start the heartbeat in a thread, which also calls `between_beats` after each beat."""

        def beat() -> None:
            # Half of `silence_s` leaves time for a board that is slow to answer.
            left_s = self._bench.link.silence_s / 2 + _GRACE_S
            self._shared[_DEADLINE_S] = time.monotonic() + left_s

        def keep_beating() -> None:
            while not self._closed.wait(_BEAT_S):
                beat()
                between_beats()

        beat()
        threading.Thread(target=keep_beating, name="watchdog", daemon=True).start()

    def set_may_be_on(self, may_be_on: bool) -> None:
        """Say whether the BS may be transmitting. The watchdog acts only while it may be."""
        self._shared[_MAY_BE_ON] = may_be_on

    def close(self) -> None:
        """End the watchdog. If the BS may still be on, it lives on and tries to silence it."""
        self._closed.set()
        os.close(self._alive)
        if not self._shared[_MAY_BE_ON]:
            os.kill(self._child, signal.SIGKILL)
            os.waitpid(self._child, 0)

    def _run_child(self, ended: int) -> NoReturn:
        try:
            gc.disable()  # the BS's objects must not close descriptors that are ours by then
            os.setsid()  # beyond the reach of Ctrl-C and Ctrl-Z
            os.dup2(ended, 0)
            os.dup2(2, 1)
            os.closerange(3, os.sysconf("SC_OPEN_MAX"))
            self._watch()
        finally:
            os._exit(0)

    def _watch(self) -> None:
        was_overdue = False
        while not select.select([0], [], [], _BEAT_S)[0]:
            if (is_overdue := self._is_overdue()) and not was_overdue:
                self._silence("has frozen", self._take_from_frozen)
            was_overdue = is_overdue
        if self._shared[_MAY_BE_ON]:
            self._silence("ended on the air", self._take_from_ended)

    def _is_overdue(self) -> bool:
        return bool(self._shared[_MAY_BE_ON]) and time.monotonic() > self._shared[_DEADLINE_S]

    def _take_from_frozen(self, node: Node, part: str) -> None:
        try:
            if self._is_overdue():
                silence_board(self._bench, node, part)
        except BusyError:  # USB and serial ports are freed only when their program ends
            if os.getppid() == self._bs_process and self._is_overdue():
                os.kill(self._bs_process, signal.SIGKILL)
            raise

    def _take_from_ended(self, node: Node, part: str) -> None:
        if is_in_use(self._bench, node):  # a new BS would mute as it starts, but `doctor` would not
            raise BusyError("another testbed command has taken them over")
        silence_board(self._bench, node, part)

    def _silence(self, why: str, attempt: Callable[[Node, str], None]) -> None:
        failures = silence_all(self._bench, ["bs"], attempt, _PATIENCE_S)["failures"]
        outcome = f"may still be on; run `testbed off`: {failures[0]}" if failures else "are silent"
        with suppress(OSError):
            os.write(2, f"The BS {why}. Its boards {outcome}\n".encode())

"""Emulates a USB serial device on a pseudo-terminal (pty)."""

import os
import select
import threading
import time
import tty
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Protocol, runtime_checkable

from testbed.core.emulator_config import Emulator
from testbed.emulator.port import Faults, SharedTime

_WAKE_MS = 10
_HOLD_S = 0.1
_CATCH_UP_S = 0.05  # a port that is stalled or unplugged holds up no other


class Firmware(Protocol):
    """The program on the far side of an emulated serial port."""

    def power_on(self) -> None:
        """Restart, as after a loss of power."""

    def opened(self) -> None:
        """React to a program opening the port, which raises DTR."""

    def receive(self, data: bytes) -> bytes:
        """Take bytes, and return any to send back. As time passes, it is also called with none."""


@runtime_checkable
class SlowFirmware(Protocol):
    """Firmware that reports its working time, which the port adds to its latency."""

    busy_s: float
    """How long the last `receive` would have taken on the board."""


class SerialPort:
    """Serves `firmware` on a pty, from a thread of its own.

    `path` is a link to the pty. It keeps its name after unplugging, as those in /dev/serial/by-id
    do.
    """

    def __init__(
        self,
        firmware: Firmware,
        path: Path,
        shared: SharedTime,
        latency: Emulator,
        on_request: Callable[[], None] | None = None,
    ) -> None:
        self.firmware = firmware
        self.path = path
        self.uri = f"serial:{path}"
        self.faults = Faults()
        self.requests = 0
        self._shared = shared
        self._latency = latency
        self._on_request = on_request
        self._slow = firmware if latency.serial_s and isinstance(firmware, SlowFirmware) else None
        self._unplug_s: float | None = None
        self._unplugged = threading.Event()
        self._serving = threading.Lock()
        self._is_too_soon: Callable[[], bool] = lambda: False
        self._give_up: Callable[[], None] = lambda: None
        self._held = b""
        self._held_until_s = 0.0
        self._master = self._plug_in()
        self._thread = threading.Thread(target=self._run, daemon=True)
        self._thread.start()

    def close(self) -> None:
        """Stop serving. `shared.stopping` must be set first."""
        self._thread.join()
        os.close(self._master)

    def disconnect(self, seconds: float) -> None:
        """Unplug the device for `seconds`. The firmware keeps its state.

        With 0, the device is back by the time this returns.
        """
        self._unplugged.clear()
        self._unplug_s = seconds
        self._unplugged.wait(1)

    def restart(self, seconds: float) -> None:
        """Unplug the device for `seconds`, and restart its firmware."""
        self.disconnect(seconds)
        with self._shared.lock:
            self.firmware.power_on()

    def catch_up(self) -> None:
        """Act on what has been sent so far, which another port's client may be counting on."""
        if self._serving.acquire(timeout=_CATCH_UP_S):
            try:
                self._read_and_answer()
            finally:
                self._serving.release()

    def hold_replies(self, is_too_soon: Callable[[], bool], give_up: Callable[[], None]) -> None:
        """Hold back any reply that is made while `is_too_soon()`, until `release_replies`.

        If that does not come in time, `give_up` is called and the reply is sent anyway.
        """
        self._is_too_soon = is_too_soon
        self._give_up = give_up

    def release_replies(self) -> None:
        """Send the reply that was held back, if there is one."""
        with self._shared.lock:
            reply = self._held
            self._held = b""
        with suppress(OSError):
            self._send(reply)

    def _plug_in(self) -> int:
        master, slave = os.openpty()
        tty.setraw(slave)
        self.path.symlink_to(os.ttyname(slave))
        os.close(slave)
        os.set_blocking(master, False)
        return master

    def _run(self) -> None:
        was_open = False
        while not self._shared.stopping.is_set():
            if (seconds := self._unplug_s) is not None:
                self._unplug_s = None
                was_open = False
                with self._serving:
                    self.path.unlink()
                    os.close(self._master)
                    if seconds:
                        self._unplugged.set()
                        self._shared.stopping.wait(seconds)
                    self._master = self._plug_in()
                    if not seconds:
                        self._unplugged.set()
            poller = select.poll()
            poller.register(self._master, select.POLLIN)
            events = sum(event for _, event in poller.poll(_WAKE_MS))
            is_open = not events & select.POLLHUP
            if is_open and not was_open:
                self.firmware.opened()
            was_open = is_open
            if is_open or events & select.POLLIN:  # or it may be opened before `opened` is told
                with self._serving:
                    self._read_and_answer()
            if self._held and time.monotonic() > self._held_until_s:
                self._give_up()
                self.release_replies()
            if not is_open:
                time.sleep(0.002)

    def _read_and_answer(self) -> None:
        data = b""
        with suppress(OSError):  # nothing has come, or nobody has the port open
            data = os.read(self._master, 4096)
        with suppress(OSError):
            self._exchange(data)

    def _exchange(self, data: bytes) -> None:
        shared = self._shared
        if data:
            self.requests += 1
            shared.stopping.wait(self.faults.due("stall") or 0)
            shared.delay(self._latency.serial_s)
            data = self._garbled(data)
        with shared.lock:
            if data and self._on_request:
                self._on_request()
            started = shared.mark()
            reply = self.firmware.receive(data)
            if reply and self._is_too_soon():
                self._held = reply
                self._held_until_s = time.monotonic() + _HOLD_S
                reply = b""
        if self._slow:
            shared.delay(self._slow.busy_s, started)
        self._send(reply)

    def _send(self, reply: bytes) -> None:
        if reply:
            self._shared.stopping.wait(self.faults.due("late_reply") or 0)
            os.write(self._master, self._garbled(reply))

    def _garbled(self, data: bytes) -> bytes:
        if self.faults.due("garble") is None:
            return data
        middle = len(data) // 2
        return data[:middle] + bytes([data[middle] ^ 0x41]) + data[middle + 1 :]

"""Serves one IIO context on a loopback port, in the text protocol of libiio 0.24's iiod."""

import errno
import socket
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from io import BufferedReader

from testbed.core.emulator_config import Emulator
from testbed.emulator.iio import IioContext, IioDevice, IioStream, parse_integer, refuse
from testbed.emulator.port import Faults, SharedTime

_MAX_LINE = 1024
_MAX_VALUE = 4096
_MAX_BUFFER_BYTES = 2**26
_WAKE_S = 0.05
_TRICKLE_S = 0.02


class Iiod:
    """An iiod server with a thread for each connection. `uri` is its address.

    `power_on` builds the context, now and whenever the board restarts.

    With `one_client` it has USB's rule: a second context is refused while the first is open.
    """

    def __init__(
        self,
        power_on: Callable[[], IioContext],
        shared: SharedTime,
        latency: Emulator,
        one_client: bool = False,
    ) -> None:
        self._one_client = one_client
        self._client: _Connection | None = None
        self.faults = Faults()
        self.requests = 0
        self.shared = shared
        self.latency = latency
        self.owners: dict[int, _Connection] = {}
        self._power_on = power_on
        self._down_until_s = 0.0
        self._frozen = threading.Lock()
        self._connections: set[_Connection] = set()
        self._boot()
        self._listener = socket.create_server(("127.0.0.1", 0))
        self._listener.settimeout(_WAKE_S)
        self.uri = f"ip:127.0.0.1:{self._listener.getsockname()[1]}"
        self._thread = threading.Thread(target=self._accept, daemon=True)
        self._thread.start()

    def close(self) -> None:
        """Stop serving. `shared.stopping` must be set first."""
        self._thread.join()
        self._listener.close()
        self.disconnect(0)

    def disconnect(self, seconds: float) -> None:
        """Drop every client, and turn new ones away for `seconds`."""
        self._down_until_s = time.monotonic() + seconds
        for connection in list(self._connections):
            with suppress(OSError):
                connection.socket.shutdown(socket.SHUT_RDWR)

    def restart(self, seconds: float) -> None:
        """Reboot the board: drop every client for `seconds`, and lose all settings."""
        with self.shared.lock:
            self.disconnect(seconds)
            self._boot()

    def before_request(self) -> None:
        """Count a request, and stall if that fault is due."""
        with self._frozen:  # a stall holds up every client, as a stuck kernel does
            self.requests += 1
            if seconds := self.faults.due("stall"):
                self.shared.stopping.wait(seconds)

    def admit(self, connection: "_Connection") -> None:
        """Accept a new context, or refuse it if the board takes one client and has one."""
        with self.shared.lock:
            if self._one_client and self._client not in (None, connection):
                assert self._client
                if not self._client.has_left():
                    raise refuse(errno.EBUSY)
            self._client = connection

    def _boot(self) -> None:
        self.context = self._power_on()
        self.xml = self.context.xml()
        self.owners.clear()
        self.devices: dict[str, IioDevice] = {}
        for number, device in enumerate(self.context.devices):
            self.devices |= dict.fromkeys((f"iio:device{number}", device.name), device)

    def _accept(self) -> None:
        while not self.shared.stopping.is_set():
            with suppress(TimeoutError):
                client, _ = self._listener.accept()
                if time.monotonic() < self._down_until_s:
                    client.close()
                else:
                    client.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                    threading.Thread(target=self._serve, args=(client,), daemon=True).start()

    def _serve(self, client: socket.socket) -> None:
        with client, client.makefile("rb") as incoming:
            connection = _Connection(self, client, incoming)
            self._connections.add(connection)
            try:
                with suppress(OSError, EOFError):
                    connection.serve()
            finally:
                self._connections.discard(connection)
                connection.free_buffer()


class _Connection:
    def __init__(self, server: Iiod, client: socket.socket, incoming: BufferedReader) -> None:
        self._server = server
        self.socket = client
        self._incoming = incoming
        self._stream: IioStream | None = None
        self._mask = b""
        self._unread = b""

    def serve(self) -> None:
        server = self._server
        while line := self._incoming.readline(_MAX_LINE):
            while len(line) == _MAX_LINE and not line.endswith(b"\n"):
                # No part of an overlong line may pass for a command.
                line = b"?" + self._incoming.readline(_MAX_LINE - 1)
            command, *words = line.decode("ascii", "replace").split() or [""]
            if command.upper() == "EXIT":
                return
            if not command:
                continue
            server.before_request()
            try:
                reply = self._execute(command.upper(), words)
            except OSError as error:
                reply = b"%d\n" % -(error.errno or errno.EINVAL)
            if seconds := server.faults.due("late_reply"):
                server.shared.stopping.wait(seconds)
            if command.upper() == "READBUF" and (seconds := server.faults.due("hang")):
                reply = self._trickle(reply, seconds)
            self.socket.sendall(reply)

    def _trickle(self, reply: bytes, seconds: float) -> bytes:
        """Send a byte at a time, so that libiio's timeout never fires. Return the rest."""
        for _ in range(round(seconds / _TRICKLE_S)):
            self.socket.sendall(reply[:1])
            reply = reply[1:]
            self._server.shared.stopping.wait(_TRICKLE_S)
        return reply

    def has_left(self) -> bool:
        """Tell whether the client has gone, even if its own thread has not yet noticed."""
        try:
            unread = self.socket.recv(_MAX_VALUE, socket.MSG_PEEK | socket.MSG_DONTWAIT)
        except OSError as error:
            return not isinstance(error, BlockingIOError)
        return not unread or unread.rstrip().endswith(b"EXIT")

    def free_buffer(self) -> None:
        """Close the client's buffer. Like iiod, leave the radio's settings as they are."""
        with self._server.shared.lock:
            if self._stream and self._server.owners.get(id(self._stream)) is self:
                del self._server.owners[id(self._stream)]
                self._stream.close()
        self._stream = None

    def _execute(self, command: str, words: list[str]) -> bytes:
        match command, words:
            case "READ", [device, *place]:
                value = self._access(device, place, None)
                return b"%d\n%s\0\n" % (len(value) + 1, value)
            case "WRITE", [device, *place, length]:
                data = self._payload(parse_integer(length, 0, _MAX_VALUE))
                self._access(device, place, data.rstrip(b"\0").decode("ascii", "replace"))
                return b"%d\n" % len(data)
            case "READBUF", [_, length]:
                return self._read_buffer(parse_integer(length, 1, _MAX_BUFFER_BYTES))
            case "WRITEBUF", [_, length]:
                return self._write_buffer(parse_integer(length, 0, _MAX_BUFFER_BYTES))
            case "OPEN", [device, samples, mask, *flags] if flags in ([], ["CYCLIC"]):
                self._open(self._device(device), parse_integer(samples, 1), mask, bool(flags))
            case "CLOSE", [_]:
                self._server.shared.delay(self._server.latency.attribute_s)
                self.free_buffer()
            case "SET", [device, "BUFFERS_COUNT", count]:
                self._server.shared.delay(self._server.latency.attribute_s)
                _stream_of(self._device(device)).set_blocks(parse_integer(count, 1, 64))
            case "PRINT", []:  # every context asks this, and no buffer's connection does
                self._server.admit(self)
                return b"%d\n%s\n" % (len(self._server.xml), self._server.xml)
            case "VERSION", []:
                return b"0.24.testbed\n"
            case "GETTRIG", [_]:
                raise refuse(errno.ENOENT)
            case "TIMEOUT", [milliseconds]:
                parse_integer(milliseconds, 0)
            case _:
                raise refuse()
        return b"0\n"

    def _access(self, device: str, place: list[str], text: str | None) -> bytes:
        shared = self._server.shared
        shared.delay(self._server.latency.attribute_s)
        with shared.lock:
            attribute = self._device(device).find(place)
            if text is None and attribute.read:
                return str(attribute.read()).encode()
            if text is None or not attribute.write:
                raise refuse(errno.EACCES)
            attribute.write(text.removesuffix("\n"))
        return b""

    def _open(self, device: IioDevice, samples: int, mask: str, cyclic: bool) -> None:
        try:
            bits = int(mask, 16)
        except ValueError:
            raise refuse() from None
        # The mask counts the channels in the order that libiio sorts them: by lane, first.
        laned = sorted(channel.lane[0] for channel in device.channels if channel.lane)
        lanes = [lane for place, lane in enumerate(laned) if bits >> place & 1]
        if not lanes:
            raise refuse()
        if 2 * samples * len(lanes) > _MAX_BUFFER_BYTES:
            raise refuse(errno.ENOMEM)
        self.free_buffer()
        self._server.shared.delay(self._server.latency.attribute_s)
        with self._server.shared.lock:
            stream = _stream_of(device)
            stream.open(samples, lanes, cyclic)
            self._server.owners[id(stream)] = self
        self._stream = stream
        self._mask = mask.encode()
        self._unread = b""

    def _read_buffer(self, length: int) -> bytes:
        data = self._unread
        while len(data) < length:
            data += self._own_stream().read()
        data, self._unread = data[:length], data[length:]
        if self._server.faults.due("short_buffer") is not None:
            half = length // 32 * 16
            return b"%d\n%s\n%s0\n" % (half, self._mask, data[:half])
        return b"%d\n%s\n%s" % (length, self._mask, data)

    def _write_buffer(self, length: int) -> bytes:
        stream = self._own_stream()
        self.socket.sendall(b"0\n")
        data = self._payload(length)
        self._server.shared.delay(self._server.latency.buffer_s)
        with self._server.shared.lock:
            wait_s = stream.write(data)
        if wait_s:
            self._server.shared.stopping.wait(wait_s)
        return b"%d\n" % length

    def _own_stream(self) -> IioStream:
        if self._stream is None or self._server.owners.get(id(self._stream)) is not self:
            raise refuse(errno.EBADF)
        return self._stream

    def _payload(self, length: int) -> bytes:
        if len(data := self._incoming.read(length)) < length:
            raise EOFError
        return data

    def _device(self, name: str) -> IioDevice:
        if name not in self._server.devices:
            raise refuse(errno.ENODEV)
        return self._server.devices[name]


def _stream_of(device: IioDevice) -> IioStream:
    if device.stream is None:
        raise refuse(errno.ENOSYS)
    return device.stream

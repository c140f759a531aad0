"""The MS's end of the link, which sends commands to the BS and waits for its answers."""

import secrets
import time
from collections.abc import Callable
from contextlib import suppress

import zmq
from pydantic import ValidationError

from testbed.core.errors import LinkError, TestbedError
from testbed.link.keys import Keys
from testbed.link.messages import (
    DONE,
    VERSION,
    Answer,
    Command,
    Envelope,
    Reply,
    reply_json,
    request_json,
)

_DONTWAIT = int(zmq.DONTWAIT)
_SENDS = 2  # a reconnection can lose a request, so it is repeated halfway to its deadline


class Client:
    """A connection to the BS that has one request under way at a time.

    `on_attachment` is given the bytes that a simulated BS adds to each reply.
    """

    def __init__(
        self,
        address: str,
        timeout_s: float,
        keys: Keys | None = None,
        on_attachment: Callable[[bytes], None] | None = None,
    ) -> None:
        self.address = address
        self._timeout_s = timeout_s
        self._on_attachment = on_attachment
        self._name = secrets.token_hex(8)
        self._last_id = 0
        self._request = self._done = b""
        # DEALER, because a REQ socket sticks after a lost reply.
        self._context = zmq.Context()
        self._socket = self._context.socket(zmq.DEALER)
        self._socket.linger = 0
        self._socket.rcvtimeo = max(1, round(1000 * timeout_s / _SENDS / 4))
        if keys:
            self._socket.curve_publickey = keys.public
            self._socket.curve_secretkey = keys.secret
            self._socket.curve_serverkey = keys.peer
        self._socket.connect(address)

    def close(self) -> None:
        """Close the socket, and drop anything that is still unsent."""
        self._socket.close()
        self._context.term()

    def request(self, command: Command) -> Answer:
        """Send a command and wait for its answer."""
        self.send(command)
        return self.answer()

    def send(self, command: Command) -> None:
        """Send a command without waiting. Call `answer` for the reply."""
        self._last_id += 1
        self._request = request_json(self._name, self._last_id, command)
        self._post()
        self._done = reply_json(self._last_id, DONE)  # the usual reply, which need not be parsed

    def answer(self) -> Answer:
        """Wait for the answer to the last command, or raise LinkError after the timeout."""
        started_s = time.monotonic()
        sent = 1
        while not (answer := self._receive()):
            if time.monotonic() - started_s < self._timeout_s * sent / _SENDS:
                continue
            if sent == _SENDS:
                raise LinkError(
                    f"the BS at {self.address} did not answer within {self._timeout_s:g} s"
                )
            self._post()
            sent += 1
        return answer

    def _post(self) -> None:
        try:
            self._socket.send(self._request, _DONTWAIT)
        except zmq.Again:
            return  # the queue to an absent BS is full, and the deadline will tell

    def _receive(self) -> Answer | None:
        """Return the answer to the latest request, if it has come. Drop late replies to others."""
        try:
            payload, _, attachment = self._socket.recv().partition(b"\0")
        except zmq.Again:
            return None
        answer = DONE if payload == self._done else self._parsed(payload)
        if answer and self._on_attachment:
            self._on_attachment(attachment)
        return answer

    def _parsed(self, payload: bytes) -> Answer | None:
        try:
            reply = Reply.model_validate_json(payload)
        except ValidationError:
            self._refuse_other_version(payload)
            return None
        return reply.answer if reply.id == self._last_id else None

    def _refuse_other_version(self, payload: bytes) -> None:
        with suppress(ValidationError):
            if (version := Envelope.model_validate_json(payload).version) != VERSION:
                raise TestbedError(
                    f"the BS at {self.address} speaks protocol version {version} and this MS "
                    f"speaks {VERSION}; install the same release on both"
                )

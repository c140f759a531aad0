"""The MS's end of the link."""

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
    REPLY,
    REQUEST,
    VERSION,
    Answer,
    Command,
    Envelope,
    Reply,
    encoded,
)

_DONTWAIT = int(zmq.DONTWAIT)
_SENDS = 2  # a reconnection can lose a request, so it is repeated halfway to its deadline


class Client:
    """`on_attachment` is given the bytes that a simulated BS adds to each reply."""

    def __init__(
        self,
        address: str,
        timeout_s: float,
        keys: Keys | None = None,
        on_attachment: Callable[[bytes], None] | None = None,
    ) -> None:
        self.address = address
        self._timeout_s, self._on_attachment = timeout_s, on_attachment
        self._name, self._last_id = secrets.token_hex(8).encode(), 0
        self._request = b""
        # DEALER, because a REQ socket sticks after a lost reply.
        self._context = zmq.Context()
        self._socket = self._context.socket(zmq.DEALER)
        self._socket.linger = 0
        self._socket.rcvtimeo = max(1, round(1000 * timeout_s / _SENDS / 4))
        if keys:
            self._socket.curve_publickey, self._socket.curve_secretkey = keys.public, keys.secret
            self._socket.curve_serverkey = keys.peer
        self._socket.connect(address)

    def close(self) -> None:
        self._socket.close()
        self._context.term()

    def request(self, command: Command) -> Answer:
        self.send(encoded(command))
        return self.answer()

    def send(self, command: bytes) -> None:
        """The MS can do its own work before it waits for the `answer`."""
        self._last_id += 1
        self._request = REQUEST % (self._name, self._last_id, command)
        self._post()

    def answer(self) -> Answer:
        started_s, sent = time.monotonic(), 1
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
        """The answer to the latest request. Late replies to earlier ones are dropped."""
        try:
            payload, _, attachment = self._socket.recv().partition(b"\0")
        except zmq.Again:
            return None
        answer = DONE if payload == REPLY % (self._last_id, b"{}") else self._parsed(payload)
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

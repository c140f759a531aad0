"""The BS's end of the link, which receives the MS's commands and answers them."""

from collections.abc import Callable

import zmq
from pydantic import ValidationError
from zmq.auth.thread import ThreadAuthenticator

from testbed.core.addresses import host_of, is_loopback
from testbed.core.errors import InputError, TestbedError
from testbed.link.keys import Keys
from testbed.link.messages import (
    Answer,
    Command,
    Envelope,
    Request,
    reply_json,
)

MAX_REQUEST_BYTES = 16_384
_REMEMBERED_CLIENTS = 64
_WAKE_MS = 50
_parse_request = Request.__pydantic_validator__.validate_json
_SNDMORE = int(zmq.SNDMORE)
_RCVMORE = int(zmq.RCVMORE)


class _OnlyThisKey:
    def __init__(self, key: bytes) -> None:
        self._key = key

    def callback(self, domain: str, key: bytes) -> bool:
        return key == self._key


class Server:
    """Listens for commands. An address beyond this machine needs keys.

    A repeated request is answered again but applied only once, and one that is older than a
    client's latest is dropped.
    """

    def __init__(self, address: str, keys: Keys | None = None) -> None:
        if keys is None and not is_loopback(address):
            raise InputError(f"{address}: anyone who reaches it could transmit; set link.keys")
        self._latest: dict[str, tuple[int, bytes]] = {}
        self._context = zmq.Context()
        self._socket = self._context.socket(zmq.ROUTER)
        self._socket.linger = 0
        self._socket.rcvtimeo = _WAKE_MS
        self._socket.maxmsgsize = MAX_REQUEST_BYTES
        self._authenticator = self._admit_only(keys) if keys else None
        try:
            local = host_of(address) == "localhost"
            self._socket.bind(address.replace("localhost", "127.0.0.1") if local else address)
        except zmq.ZMQError as error:
            self.close()
            raise TestbedError(
                f"cannot listen on {address} ({zmq.strerror(error.errno or 0)}); stop the BS "
                "that is there, or choose another address of this machine"
            ) from error
        self.address = self._socket.getsockopt_string(zmq.LAST_ENDPOINT)

    def close(self) -> None:
        """Stop listening."""
        if self._authenticator:
            self._authenticator.stop()
        self._socket.close()
        self._context.term()

    def answer_one(
        self, handle: Callable[[str, Command], Answer], attachment: Callable[[], bytes]
    ) -> None:
        """Serve one request with `handle`, or return soon if none comes.

        `attachment` gives bytes to add to the reply. A simulated BS describes its signal in them.
        """
        socket = self._socket
        try:
            sender = socket.recv()
        except zmq.Again:
            return
        payload = socket.recv()
        while not payload and socket.get(_RCVMORE):  # a REQ socket sends an empty frame first
            payload = socket.recv()
        if reply := self._reply_to(payload, handle):
            socket.send(sender, _SNDMORE)
            socket.send(reply + b"\0" + extra if (extra := attachment()) else reply)
        while socket.get(_RCVMORE):  # no MS sends further frames, so they need not delay the reply
            socket.recv()

    def _reply_to(self, payload: bytes, handle: Callable[[str, Command], Answer]) -> bytes | None:
        try:
            request = _parse_request(payload)
        except ValidationError:
            return _refuse_malformed(payload)
        client, id_ = request.client, request.id
        latest_id, reply = self._latest.get(client, (-1, b""))
        if id_ <= latest_id:
            return reply if id_ == latest_id else None
        reply = reply_json(id_, handle(client, request.command))
        self._latest.pop(client, None)
        self._latest[client] = id_, reply
        if len(self._latest) > _REMEMBERED_CLIENTS:
            del self._latest[next(iter(self._latest))]
        return reply

    def _admit_only(self, keys: Keys) -> ThreadAuthenticator:
        # CURVE alone admits any client that knows the server's public key.
        authenticator = ThreadAuthenticator(self._context)
        authenticator.start()
        authenticator.configure_curve_callback("*", _OnlyThisKey(keys.peer))
        self._socket.curve_publickey = keys.public
        self._socket.curve_secretkey = keys.secret
        self._socket.curve_server = True
        return authenticator


def _refuse_malformed(payload: bytes) -> bytes | None:
    try:
        envelope = Envelope.model_validate_json(payload)
    except ValidationError:
        return None
    return reply_json(envelope.id, Answer(refusal="malformed"))

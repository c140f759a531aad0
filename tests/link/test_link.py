import json
import threading
from contextlib import closing, contextmanager

import pytest
import zmq
from hypothesis import given
from hypothesis import strategies as st

from testbed.core.errors import InputError, LinkError, TestbedError
from testbed.link.client import Client
from testbed.link.keys import load_keys, make_keys
from testbed.link.messages import Answer, Select, Stop
from testbed.link.server import Server


@contextmanager
def serving(keys=None):
    applied, stop = [], threading.Event()

    def handle(client, command):
        applied.append(command)
        return Answer()

    def loop():
        while not stop.is_set():
            server.answer_one(handle, bytes)

    with closing(Server("tcp://127.0.0.1:0", keys)) as server:
        thread = threading.Thread(target=loop)
        thread.start()
        try:
            yield server.address, applied
        finally:
            stop.set()
            thread.join()


@contextmanager
def bare_socket(kind):
    with zmq.Context() as context, context.socket(kind) as socket:
        socket.linger, socket.rcvtimeo = 0, 10_000
        yield socket


def request(number, beam, version=1):
    command = {"kind": "select", "beam": beam}
    return json.dumps(
        {"version": version, "client": "c", "id": number, "command": command}
    ).encode()


def test_a_repeat_is_applied_once_and_an_overtaken_request_never():
    with serving() as (address, applied), bare_socket(zmq.DEALER) as socket:
        socket.connect(address)
        for number, beam in ((2, 20), (2, 20), (1, 10), (3, 30)):
            socket.send(request(number, beam))
        assert [socket.recv_json()["id"] for _ in range(3)] == [2, 2, 3]
    assert [command.beam for command in applied] == [20, 30]


def test_another_version_is_refused_and_told_this_one():
    with serving() as (address, applied), bare_socket(zmq.DEALER) as socket:
        socket.connect(address)
        socket.send(request(1, 0, version=2))
        assert socket.recv_json() == {"version": 1, "id": 1, "answer": {"refusal": "malformed"}}
    assert not applied


def test_malformed_requests_do_nothing_and_the_server_lives():
    with serving() as (address, applied), bare_socket(zmq.DEALER) as socket:
        socket.connect(address)

        @given(st.lists(st.binary(max_size=60), min_size=1, max_size=3))
        def send(frames):
            socket.send_multipart(frames)

        send()
        socket.send(request(1, "3"))
        socket.send(request(2, 3))
        assert [socket.recv_json()["id"] for _ in range(2)] == [1, 2]
    assert applied == [Select(beam=3)]


@contextmanager
def client_of_a_script():
    with bare_socket(zmq.ROUTER) as router:
        port = router.bind_to_random_port("tcp://127.0.0.1")
        with closing(Client(f"tcp://127.0.0.1:{port}", 0.3)) as client:
            with pytest.raises(LinkError, match=r"did not answer within 0\.3 s"):
                client.request(Stop())
            sender, first = router.recv_multipart()
            assert router.recv_multipart()[1] == first  # repeated under the same id
            yield client, lambda reply: router.send_multipart([sender, json.dumps(reply).encode()])


def test_a_late_reply_is_not_taken_for_the_next_one():
    with client_of_a_script() as (client, reply):
        reply({"version": 1, "id": 1, "answer": {"refusal": "busy"}})
        reply({"version": 1, "id": 2, "answer": {"tx_gain_db": -3.0}})
        assert client.request(Stop()) == Answer(tx_gain_db=-3.0)


def test_the_client_names_both_versions():
    with client_of_a_script() as (client, reply):
        reply({"version": 7, "id": 2})
        with pytest.raises(TestbedError, match="version 7 and this MS speaks 1"):
            client.request(Stop())


def test_only_the_holder_of_the_ms_key_commands_the_bs(tmp_path):
    make_keys(tmp_path / "ours")
    make_keys(tmp_path / "theirs")
    ours = load_keys(tmp_path / "ours", "ms")
    stranger = load_keys(tmp_path / "theirs", "ms")._replace(peer=ours.peer)
    with serving(load_keys(tmp_path / "ours", "bs")) as (address, applied):
        for keys in (None, stranger):
            with closing(Client(address, 0.3, keys)) as client, pytest.raises(LinkError):
                client.request(Select(beam=1))
        with closing(Client(address, 10, ours)) as client:
            client.request(Select(beam=2))
    assert applied == [Select(beam=2)]


def test_keys_are_private_and_never_overwritten(tmp_path):
    files = make_keys(tmp_path)
    before = [file.read_bytes() for file in files]
    assert all(file.stat().st_mode & 0o077 == 0 for file in files)
    with pytest.raises(InputError, match="never overwritten"):
        make_keys(tmp_path)
    assert [file.read_bytes() for file in files] == before


def test_a_server_without_keys_will_not_leave_loopback(mocker):
    context = mocker.patch("zmq.Context")
    with pytest.raises(InputError, match=r"link\.keys"):
        Server("tcp://*:5570")
    context.assert_not_called()

"""Messages that are malformed by construction, sent while both nodes are on a beam."""

import json
import random
import socket
import struct
from binascii import crc32
from contextlib import closing

import pytest
import zmq

from testbed.core.errors import LinkError
from testbed.emulator.adar1000 import RX, TX
from testbed.link.client import Client
from testbed.link.keys import load_keys, make_keys
from testbed.link.messages import Select, Start
from testbed.nodes.shared_settings import shared_settings
from tests.benches import bs_thread
from tests.boards import SERIAL, STILL, open_pair
from tests.endurance.size import IS_FULL

COUNT, BATCH = 100_000 if IS_FULL else 3_000, 100
pytestmark = pytest.mark.filterwarnings("error::pytest.PytestUnhandledThreadExceptionWarning")


def state(boards):
    """Every register of every chip, the live beams, and what each radio sends."""
    facts = []
    for node in boards.nodes.values():
        chips = [chip for line in node.board.lines.values() for chip in line.chips.values()]
        facts += [bytes(chip.memory) for chip in chips]
        facts += [node.board.live(TX), node.board.live(RX), dict(node.board.pins)]
        facts += [node.radio.at_antenna_ports().tobytes()]
        facts += [repr({**vars(chip), "changes": 0}) for chip in node.radio.chips]
    return facts


def bad_request(rng, number):
    command = rng.choice(
        [
            {"kind": "select", "beam": 5},
            {"kind": "apply", "weights": [[1.0, 0.0]] * 8},
            {"kind": "start", "terms": {}},
            {"kind": "stop"},
        ]
    ).copy()
    request = {"version": 1, "client": "ms", "id": number, "command": command}
    whole = json.dumps(request, separators=(",", ":")).encode()
    place, table = rng.randrange(len(whole)), rng.choice([request, command])
    match rng.randrange(8):
        case 0:
            return whole[:place]
        case 1:
            return whole[:place] + rng.choice([b"\xff", b"\0", b"\x1b", b"\xc0"]) + whole[place:]
        case 2:
            return rng.choice([b"\xfe" + rng.randbytes(place), b"[" * 50 * place, whole * 2])
        case 3:
            del table[rng.choice(list(table))]
        case 4:
            table[f"extra{place}"] = 1
        case 5:
            wrong = [None, 1.5, float("nan"), [[]], [[1e999, 0]], "", {"a": []}, 10**30, -7]
            table[rng.choice(list(table))] = rng.choice(wrong)
        case 6:
            request["command"] = {"kind": "select", "beam": rng.choice([-1, 16, 9999, "5", True])}
        case 7:
            request["command"] = {"kind": "apply", "weights": [[1.0, 0.0]] * rng.randrange(8)}
    return json.dumps(request, separators=(",", ":")).encode()


def test_the_bs(emulate):
    boards, rng = emulate("uca8", STILL | {"link.silence_s": 60}), random.Random(1)
    with (
        bs_thread(boards.bench) as address,
        zmq.Context() as context,
        context.socket(zmq.DEALER) as dealer,
    ):
        dealer.linger, dealer.rcvtimeo = 0, 20_000
        dealer.connect(address)

        def ask(number, command):
            """As the MS that the BS serves, in whose name the bad requests are sent too."""
            request = {"version": 1, "client": "ms", "id": number}
            dealer.send_json(request | {"command": command.model_dump()})
            while (reply := dealer.recv_json())["id"] != number:
                assert reply["answer"].get("refusal") or reply["id"] < first, reply
            assert not reply["answer"].get("refusal")

        first = 1
        ask(1, Start(terms=shared_settings(boards.bench)))
        ask(2, Select(beam=3))
        before = state(boards)
        for first in range(3, COUNT + COUNT // BATCH + 3, BATCH + 1):
            for number in range(first, first + BATCH):
                dealer.send(bad_request(rng, number))
            assert state(boards) == before
            ask(first + BATCH, Select(beam=3))
            assert state(boards) == before


def test_a_client_without_the_key_cannot_make_the_boards_transmit(emulate, tmp_path):
    make_keys(tmp_path / "ours")
    make_keys(tmp_path / "theirs")
    boards, ours = (
        emulate("uca8", {"link.keys": tmp_path / "ours"}),
        load_keys(tmp_path / "ours", "ms"),
    )
    start = Start(terms=shared_settings(boards.bench))
    with bs_thread(boards.bench) as address:
        for keys in (None, load_keys(tmp_path / "theirs", "ms")._replace(peer=ours.peer)):
            with closing(Client(address, 0.3, keys)) as client, pytest.raises(LinkError):
                client.request(start)
        assert "bs_radio" not in boards.transmitting
        with closing(Client(address, 10, ours)) as client:
            client.request(start)
        assert "bs_radio" in boards.transmitting


SETTINGS = {
    "bs_radio": [
        "ad9361-phy OUTPUT voltage0 hardwaregain",
        "ad9361-phy OUTPUT altvoltage1 frequency",
        "ad9361-phy OUTPUT altvoltage1 powerdown",
        "ad9361-phy INPUT voltage0 sampling_frequency",
        "ad9361-phy filter_fir_config",
        "cf-ad9361-dds-core-lpc OUTPUT altvoltage0 scale",
    ],
    "bs_array": [
        f"iio:device0 {name}"
        for name in (
            "OUTPUT voltage0 phase",
            "OUTPUT voltage1 hardwaregain",
            "OUTPUT voltage2 beam_pos_save",
            "OUTPUT voltage3 pa_bias_on",
            "static_tx_beam_pos_load",
            "tx_en",
            "DEBUG direct_reg_access",
        )
    ],
}


def bad_iiod_request(rng, port):
    setting, junk = rng.choice(SETTINGS[port]), rng.randbytes(rng.randrange(40)).replace(b"\n", b"")
    number = rng.choice(["-1", "x", "9" * 30, "1.5", "0x", "--1", "\N{SUPERSCRIPT TWO}"])
    match rng.randrange(6):
        case 0:
            value = (
                rng.choice([b"", b"-", b".", b"dB", b"x1e9", b"\xff" + junk, b"-" * 4000]) + b"\0"
            )
            return b"WRITE %s %d\r\n%s" % (setting.encode(), len(value), value)
        case 1:
            line = f"WRITE {setting} {number}"
        case 2:
            device = setting.split()[0]
            forms = ["OPEN {} {} 00000003", "OPEN {} 16 z{}", "SET {} BUFFERS_COUNT {}"]
            line = rng.choice([*forms, "READBUF {} {}", "WRITEBUF {} {}"]).format(device, number)
        case 3:
            words = ["READ", *setting.split()]
            words[rng.randrange(len(words))] += "_"
            line = " ".join(words)
        case 4:
            line = rng.choice(["READ", "WRITE", "OPEN", "CLOSE", "SET", "TIMEOUT", "?" * 3000])
        case 5:
            return b"#" + junk + b"\r\n"
    return line.encode() + b"\r\n"


@pytest.mark.parametrize("port", SETTINGS)
def test_the_emulators_iiod(emulate, port):
    boards, rng = emulate("uca8", STILL), random.Random(2)
    _, host, number = boards.uris[port].split(":")
    with (
        open_pair(boards) as pair,
        socket.create_connection((host, int(number)), timeout=20) as connection,
        connection.makefile("rb") as replies,
    ):
        snr_db, before = pair.snr_db(8), state(boards)
        for _ in range(COUNT // BATCH // len(SETTINGS)):
            requests = [bad_iiod_request(rng, port) for _ in range(BATCH)]
            connection.sendall(b"".join(requests) + b"VERSION\r\n")
            codes = list(iter(replies.readline, b"0.24.testbed\n"))
            assert len(codes) == BATCH
            assert [bad for bad, code in zip(requests, codes, strict=True) if int(code) >= 0] == []
            assert state(boards) == before
        assert pair.snr_db() == pytest.approx(snr_db, abs=1)


def bad_bridge_line(rng, number):
    """Half are damaged on the way, and half are sealed but make no sense."""
    frames = b"".join(bytes([0, 8, rng.choice([0x28, 0x31, 0x39]), 3]) for _ in range(3))
    timed = struct.pack(">3HB", 0, 30, 180, 1) + bytes.fromhex("083110 082801 083130 0839 80")
    sound = [(b"T", frames), (b"P", b"\0\1"), (b"F", b"\3"), (b"L", timed)]
    command, payload = rng.choice(sound)
    if is_sealed := rng.random() < 0.5:
        command, payload = rng.choice(
            [
                (command, payload[:-1]),
                (bytes([rng.choice(b"ABCXYZtlp*")]), payload),
                (b"T", frames + bytes([rng.randrange(4, 256), 0, 0, 0])),
                (b"P", bytes([rng.randrange(3, 256), 1])),
                (b"P", bytes([0, rng.randrange(2, 256)])),
                (b"L", timed[:6] + bytes([rng.choice([0, 16, 255])]) + timed[7:]),
                (b"L", timed[: rng.randrange(19)]),
                (b"T", frames * 60),
            ]
        )
    body = b"%04x%s%s" % (number % 2**16, command, payload.hex().encode())
    line = b"%s*%08x" % (body, crc32(body))
    place = rng.randrange(1, len(line))
    damaged = [line[:place], line[:place] + rng.randbytes(3) + b"?" + line[place + 1 :]]
    return (line if is_sealed else rng.choice(damaged)) + b"\n"


def test_the_bridges_parser(emulate):
    boards, rng = emulate("uca8", STILL | SERIAL), random.Random(3)
    with open_pair(boards) as pair:
        snr_db, before = pair.snr_db(8), state(boards)
        for first in range(0, COUNT, BATCH):
            lines = b"".join(bad_bridge_line(rng, first + at) for at in range(BATCH))
            with boards._shared.lock:
                replies = boards.nodes["ms"].bridge.receive(lines).split()
            assert len(replies) >= BATCH
            assert {reply[4:5] for reply in replies} == {b"", b"E"}
            assert state(boards) == before
        pair.ms_array.check()
        assert pair.snr_db() == pytest.approx(snr_db, abs=1)

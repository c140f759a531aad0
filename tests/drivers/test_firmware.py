"""The RP2040's files, unchanged, on pins that are faked."""

import runpy
import shutil
import struct
import subprocess
from binascii import crc32

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.benches import ROOT

FIRMWARE = ROOT / "firmware_cfg/rp2040"
MACHINE = """
import sys
class Pin:
    OUT = 1
    def __init__(self, number, mode=0, value=None):
        self.number = number
    def value(self, level):
        sys.stderr.write("%d=%d " % (self.number, level))
class SPI:
    def __init__(self, number, **settings):
        pass
    def write_readinto(self, sent, received):
        received[2] = sum(sent) & 255
class Machine:
    Pin, SPI, unique_id = Pin, SPI, lambda: b"\\xab\\xcd"
sys.modules["machine"] = Machine
import main
"""


def sealed(body):
    return b"%s*%08x\n" % (body, crc32(body))


def test_it_runs_under_micropython():
    if not shutil.which("micropython"):
        pytest.skip("micropython is not on PATH; conda-forge has it")
    transfer = sealed(b"0002T0108390300000102")
    requests = [sealed(b"0001I"), transfer, transfer, transfer.replace(b"39", b"38"), b"\x03\xff\n"]
    requests += [sealed(b"0003P0001"), sealed(b"0004T09000000"), sealed(b"0005Tzz")]
    done = subprocess.run(
        ["micropython", "-c", MACHINE],
        input=b"".join(requests),
        capture_output=True,
        cwd=FIRMWARE,
        timeout=30,
    )
    identity = b"adar-bridge 2;abcd;4;pa_supply,aux0,aux1".hex().encode()
    replies = [sealed(b"0001R" + identity), sealed(b"0002R4403") * 2, b"!\n!\n", sealed(b"0003R")]
    assert done.stdout == b"".join([*replies, sealed(b"0004E"), sealed(b"0005E")]), done.stderr
    assert done.stderr == b"6=0 6=1 5=0 5=1 9=1 "


def test_a_timed_list_runs_under_micropython_and_holds_each_state_long_enough():
    if not shutil.which("micropython"):
        pytest.skip("micropython is not on PATH; conda-forge has it")
    order = struct.pack(">3HB", 500, 300, 2000, 0b10) + bytes(3 * (3 + 2))
    done = subprocess.run(
        ["micropython", "-c", MACHINE],
        input=sealed(b"0001L" + order.hex().encode()),
        capture_output=True,
        cwd=FIRMWARE,
        timeout=30,
    )
    steps_us = struct.unpack(">5H", bytes.fromhex(done.stdout[5:-10].decode()))
    assert min(steps_us[::2]) >= 300
    assert min(steps_us[1::2]) >= 2000
    assert done.stderr == b"6=0 6=1 " * (2 * 5 + 3)


@given(st.integers(0, 21), st.integers(0, 255))
def test_no_damaged_request_reaches_a_pin(place, byte):
    touched = []
    bridge = runpy.run_path(str(FIRMWARE / "bridge.py"))["Bridge"](
        "x", 4, lambda *frame: touched.append(frame) or 0, [("pin", touched.append)], None
    )
    whole = sealed(b"0001T00082803").strip()
    damaged = whole[:place] + bytes([byte]) + whole[place + 1 :]
    assert (bridge.answer(damaged) == b"!\n") == (damaged != whole) == (not touched)

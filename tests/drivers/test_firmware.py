"""The RP2040's files, unchanged, on pins that are faked."""

import runpy
from unittest.mock import Mock

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.pico import FIRMWARE, INTERPRETERS, run_firmware, sealed


@pytest.mark.parametrize("interpreter", INTERPRETERS)
def test_each_sound_request_is_applied_once(interpreter):
    transfer = sealed(b"0002T0108390300000102")
    requests = [sealed(b"0001I"), transfer, transfer, transfer.replace(b"39", b"38"), b"\x03\xff\n"]
    requests += [sealed(b"0003P0001"), sealed(b"0004T09000000"), sealed(b"0005Tzz")]
    replies, events = run_firmware(interpreter, requests)
    identity = b"adar-bridge 3;abcd;4;pa_supply,aux0,aux1".hex().encode()
    expected = [sealed(b"0001R" + identity), sealed(b"0002R4403") * 2, b"!\n!\n", sealed(b"0003R")]
    assert replies == b"".join([*expected, sealed(b"0004E"), sealed(b"0005E")])
    assert events[events.index(["level", 6, 0]) :] == [
        *(["level", 6, 0], ["spi", "083903"], ["level", 6, 1]),
        *(["level", 5, 0], ["spi", "000102"], ["level", 5, 1]),
        ["level", 9, 1],
    ]


@pytest.mark.parametrize("interpreter", INTERPRETERS)
def test_frames_are_timed_with_every_select_line_high(interpreter):
    replies, events = run_firmware(interpreter, [sealed(b"0001F03")])
    assert replies == sealed(b"0001R%08x" % 100)
    assert events.count(["spi", "000000"]) == 3
    assert not any(["level", select, 0] in events for select in (5, 6, 7, 8))


@given(st.integers(0, 21), st.integers(0, 255))
def test_no_damaged_request_reaches_a_pin(place, byte):
    touched = []
    bridge = runpy.run_path(str(FIRMWARE / "bridge.py"))["RequestHandler"](
        "x", 4, lambda *frame: touched.append(frame) or 0, [("pin", touched.append)], Mock(), None
    )
    whole = sealed(b"0001T00082803").strip()
    damaged = whole[:place] + bytes([byte]) + whole[place + 1 :]
    assert (bridge.answer(damaged) == b"!\n") == (damaged != whole) == (not touched)

"""ADAR1000s that another program shares or has used, that fetch badly, or that are chained."""

import threading
from contextlib import closing

import numpy as np
import pytest

import testbed
from testbed.core.devices import Stager, Stepper
from testbed.core.errors import DeviceError
from testbed.drivers import adar1000_registers as reg
from testbed.drivers.adar1000_bus import Write, open_bus
from testbed.emulator.adar1000 import RX, TX, EmulatedChip
from tests.boards import AMPLIFIED, SERIAL, STILL, assert_same_map
from tests.drivers.test_adar1000 import array_of, live, phases

BUSES = pytest.mark.parametrize("bus", [{}, SERIAL], ids=["iio", "bridge"])
USED = {"emulator.start": "used"}
BAD_RAM = {"emulator.ram_fetch": "bad"}
REGISTERS = {"bs.board.beams_from": "registers", "ms.board.beams_from": "registers"}


def another_client(boards):
    return closing(open_bus("other", boards.uris["ms_array"], boards.bench.ms.board.chips, 5))


def intrude(monkeypatch, line, access, every=1):
    """Another client's `access` lands inside every so many of the kernel's reads."""
    pause, reads, busy = line.let_others_in, [], threading.Lock()

    def let_in():
        if busy.acquire(blocking=False):
            reads.append(None)
            if len(reads) % every == 0:
                intruder = threading.Thread(target=access)
                intruder.start()
                while intruder.is_alive():
                    pause()
            busy.release()

    monkeypatch.setattr(line, "let_others_in", let_in)


def test_the_kernel_lets_another_client_spoil_a_read(emulated_boards, monkeypatch):
    first, second = emulated_boards.bench.ms.board.chips
    line = emulated_boards.nodes["ms"].board.lines[0]
    with another_client(emulated_boards) as ours, another_client(emulated_boards) as theirs:
        ours.write([Write(first, reg.SCRATCH, 0x11), Write(second, reg.SCRATCH, 0x22)])
        assert ours.read([(first, reg.SCRATCH), (second, reg.SCRATCH)]) == [0x11, 0x22]
        with monkeypatch.context() as patch:  # their write to chip 0 turns our SDO off
            intrude(patch, line, lambda: theirs.write([Write(first, reg.SCRATCH, 0x11)]))
            assert ours.read([(second, reg.SCRATCH)]) == [0xFF]
        heard = []  # both chips answer their read
        intrude(monkeypatch, line, lambda: heard.extend(theirs.read([(second, reg.SCRATCH)])))
        ours.read([(first, reg.SCRATCH)])
    assert (heard, line.spoilt_reads) == ([0], 2)


def test_a_read_that_another_client_spoilt_is_no_fault(emulated_boards, monkeypatch, rng):
    first, line = (
        emulated_boards.bench.ms.board.chips[0],
        emulated_boards.nodes["ms"].board.lines[0],
    )
    with another_client(emulated_boards) as theirs, array_of(emulated_boards, "ms") as array:
        intrude(monkeypatch, line, lambda: theirs.write([Write(first, reg.LATCH, 0)]), every=3)
        assert array.identity()["temperature_c"] == [35, 35]
        array.apply(phases(rng, 8))
        for _ in range(6):
            array.check()
        array.go_safe()
    assert line.spoilt_reads > 20
    assert not live(emulated_boards, "ms").any()


def test_the_drivers_own_connections_never_spoil_a_read(emulate, rng):
    boards = emulate("uca16", {"emulator.attribute_s": 1e-4})
    with array_of(boards, "ms") as array:
        for weights in phases(rng, 10, 16):
            array.apply(weights)
            array.check()
            np.testing.assert_allclose(live(boards, "ms"), weights, atol=1e-5)
    line = boards.nodes["ms"].board.lines[0]
    assert line.spoilt_reads == 0
    assert [chip.memory[0] for chip in line.chips.values()] == [0] * 4


@BUSES
def test_a_chained_board_whose_sdo_is_not_joined_is_answered_with_r36(emulate, bus):
    """EngineerZone 602935."""
    boards = emulate("uca8", bus)
    boards.nodes["ms"].board.lines[0].chips[1].sdo_is_joined = False
    with array_of(boards, "ms") as array, pytest.raises(DeviceError, match=r"chip2 .*0xff.* R36"):
        array.identity()


@BUSES
@pytest.mark.parametrize(
    ("node", "amplifiers"), [("ms", {}), ("bs", AMPLIFIED), ("bs", {"bs.board.amplifiers": {}})]
)
def test_chips_that_another_program_left_on_are_taken_over(emulate, rng, bus, node, amplifiers):
    boards, codebook = emulate("uca8", bus | USED | amplifiers), phases(rng, 12, 8)
    assert live(boards, node).any()
    assert ("bs_array" in boards.transmitting) == bool(amplifiers)
    with array_of(boards, node) as array:
        assert array.identity()["temperature_c"] == [35, 35]
        array.load(codebook)
        assert not live(boards, node).any()
        for beam in (11, 0, 4):
            array.select(beam)
            np.testing.assert_allclose(live(boards, node), codebook[beam], atol=1e-5)
        assert not boards.nodes[node].board.weights(RX if node == "bs" else TX, 0).any()
        array.go_safe()
    assert "bs_array" not in boards.transmitting
    assert boards.damage == []


@BUSES
def test_a_restart_clears_what_another_program_left(emulate, bus):
    boards = emulate("uca8", bus | USED)
    assert live(boards, "ms").any()
    boards.inject("ms_array", "restart")
    assert not live(boards, "ms").any()


@pytest.mark.parametrize(
    ("switch", "receives"), [(0x20, True), (0x00, False), (0x60, False), (0x04, True)]
)
def test_the_receivers_follow_rx_en_alone_or_the_pin(switch, receives):
    chip = EmulatedChip()
    settings = {0x38: 0x60, 0x2E: 0x7F, 0x34: 8, 0x35: 0x55, 0x10: 0xFF, 0x14: 0x3F, 0x28: 1}
    for register, value in (settings | {0x31: switch}).items():
        chip.write(register, value)
    assert bool(chip.weights(RX)[0]) == receives


@pytest.mark.parametrize(("mode", "is_sound"), [(0x28, True), (0x2C, False)])
def test_the_first_tx_step_is_garbage_with_both_sequencers_on(mode, is_sound):
    """EngineerZone 541360."""
    chip = EmulatedChip()
    settings = {0x38: mode, 0x2F: 0x7F, 0x36: 0x2D, 0x37: 6, 0x31: 0x42, 0x4E: 1}
    for start in (TX.ram, TX.ram + 16):
        settings |= {start: 0xFF, start + 1: 0x3F, start + 2: 0x20}
    for register, value in settings.items():
        chip.write(register, value)
    for is_right in (is_sound, True):
        chip.write(0x28, 2)
        assert (chip.weights(TX)[0] == 1) == is_right


@BUSES
def test_bad_ram_gives_wrong_beams_and_registers_mend_a_sweep(emulate, tmp_path, rng, bus):
    boards, codebook = emulate("uca8", bus | BAD_RAM), phases(rng, 4, 8)
    with array_of(boards, "ms") as array:
        array.load(codebook)
        array.select(2)
        array.select(3)
        np.testing.assert_allclose(live(boards, "ms"), codebook[2], atol=1e-5)

    few = STILL | {"bs.array.beams": 4}
    boards = emulate("uca8", few | bus | BAD_RAM | REGISTERS)
    with array_of(boards, "ms") as array:
        assert not isinstance(array, Stager | Stepper)
    simulated = testbed.sweep(testbed.load_bench("uca8", few), out=tmp_path / "sim")
    assert_same_map(simulated, testbed.sweep(boards.bench, out=tmp_path / "run"))
    assert not any(boards.nodes["ms"].board.lines[0].chips[0].memory[RX.ram :])

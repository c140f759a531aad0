import pytest

from testbed.bench.positioners import move_and_wait
from testbed.core.errors import DeviceError
from testbed.drivers import gs232
from tests.boards import STILL, open_pair
from tests.motors import axis_position, positioner

TURNTABLE = {"turntable": {"speed": 100}}


def test_a_turntable_turns_the_mobile_against_the_compass(emulate):
    boards = emulate("uca8", STILL | TURNTABLE)
    with positioner(boards, "turntable") as turntable, open_pair(boards) as pair:
        boards.inject("turntable", "garble", after=3)
        move_and_wait(turntable, 45 * boards.bench.turntable.scale, boards.clock)
        assert turntable.position() == 315
        assert max(range(16), key=pair.snr_db) == 6
    assert boards.fired["garble"] == 1


@pytest.mark.parametrize("dialect", ["A", "B", "green_heron", "12PR1A"])
def test_each_controllers_reply_is_understood(emulate, dialect):
    boards = emulate("uca8", TURNTABLE)
    boards.ports["turntable"].firmware.dialect = dialect
    with positioner(boards, "turntable") as turntable:
        move_and_wait(turntable, 70, boards.clock)
        assert turntable.position() == 70


def test_a_move_that_is_garbled_is_sent_again(emulate, monkeypatch):
    monkeypatch.setattr(gs232, "_BUSY_S", 5)  # however slow the emulator's thread is
    boards = emulate("uca8", TURNTABLE)
    with positioner(boards, "turntable") as turntable:
        boards.inject("turntable", "garble")
        move_and_wait(turntable, 70, boards.clock)
    assert (boards.fired["garble"], axis_position(boards, "turntable")) == (1, 70)


@pytest.mark.parametrize(("left_at", "target"), [(370, 10), (360, 0), (450, 70)])
def test_a_rotator_in_its_overlap_has_not_arrived_until_it_has_unwound(emulate, left_at, target):
    boards = emulate("uca8", TURNTABLE)
    boards.world.axes["turntable"].put(left_at)
    with positioner(boards, "turntable") as turntable:
        turntable.start_move(target)
        boards.ports["turntable"].catch_up()
        boards.world.axes["turntable"].put(target + 360)
        assert not turntable.is_at(target)
        move_and_wait(turntable, target, boards.clock)
    assert axis_position(boards, "turntable") == pytest.approx(target, abs=0.5)


def test_a_degree_short_is_there_but_a_jam_is_reported(emulate):
    boards = emulate("uca8", TURNTABLE)
    boards.world.axes["turntable"].stops = 0, 39
    with positioner(boards, "turntable") as turntable:
        move_and_wait(turntable, 40, boards.clock)
        with pytest.raises(DeviceError, match="stuck at 39 on its way to 90"):
            move_and_wait(turntable, 90, boards.clock)


def test_ctrl_c_during_a_request_stops_the_rotator(emulate, mocker):
    boards = emulate("uca8", {"turntable": {}})
    with positioner(boards, "turntable") as turntable:
        turntable.start_move(300)
        turntable.position()
        mocker.patch.object(gs232, "_ask", side_effect=KeyboardInterrupt)
        with pytest.raises(KeyboardInterrupt):
            turntable.position()
    boards.ports["turntable"].catch_up()
    boards.clock.wait_until(100)
    assert 0 < axis_position(boards, "turntable") < 10


def test_the_emulated_controller_answers_as_the_manual_says(emulate):
    firmware = emulate("uca8", TURNTABLE).ports["turntable"].firmware
    asked = (b"m450", b"M451", b"M45", b"P36", b"M361", b"M360", b"", b"C")
    answers = [b"\r", b"?>\r", b"?>\r", b"\r", b"?>\r", b"\r", b"?>\r", b"AZ=000\r\n"]
    assert [firmware.receive(line + b"\r") for line in asked] == answers

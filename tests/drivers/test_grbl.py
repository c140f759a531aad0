import re
import time
from types import SimpleNamespace

import numpy as np
import pytest

import testbed
from testbed.bench.positioners import move_and_wait
from testbed.core.errors import DeviceError, InputError, TestbedError
from testbed.drivers import grbl
from testbed.drivers.grbl import Grbl
from testbed.emulator import grbl as emulated_grbl
from testbed.emulator.grbl import GrblFirmware
from testbed.emulator.grbl_machine import Machine
from testbed.sim.clock import SimClock
from testbed.sim.motion import Axis
from tests.motors import RAIL, axis_position, positioner, state_folder  # noqa: F401

STOCK = {"emulator.grbl.settings": "stock"}
HOMES = STOCK | {"emulator.grbl.changes": ["$22=1"], "emulator.grbl.switches": "xyz"}
FITS_STOCK = {"rail.travel": -198, "rail.speed": 8}


class Wire:
    """Joins the driver to the firmware with no pty and no waiting, for tests of many benches."""

    def __init__(self, firmware):
        self.firmware, self.unread = firmware, b""
        firmware.opened()

    def write(self, data):
        self.unread += self.firmware.receive(data)

    def read_until(self, end, size):
        self.write(b"")
        line, end, self.unread = self.unread.partition(end)
        return line + end

    def read(self, size):
        self.unread = self.unread[size:]

    @property
    def in_waiting(self):
        return len(self.unread)

    def close(self):
        pass


@pytest.fixture
def wired(monkeypatch):
    """Gives a bench's machine, whose `open()` is a new command's driver."""
    monkeypatch.setattr(emulated_grbl, "_BOOT_S", 0)
    monkeypatch.setattr(grbl, "time", SimpleNamespace(monotonic=time.monotonic, sleep=abs))

    def make(changes, name="rail"):
        bench, clock = testbed.load_bench("uca8", changes), SimClock()
        motor = getattr(bench, name)
        axis = Axis(motor.speed)
        firmware = GrblFirmware(Machine(axis, motor, bench.emulator.grbl), clock)
        monkeypatch.setattr(grbl, "serial", SimpleNamespace(Serial=lambda *_, **__: Wire(firmware)))

        def settle():
            """Where the carriage ends up, and the stops that it has met."""
            clock.wait_until(clock.now_s() + 1e5)
            firmware.watch_limits()
            return pytest.approx(axis.at(clock.now_s()), abs=0.005), firmware.motion.strikes

        return SimpleNamespace(
            open=lambda: Grbl(f"uca8: {name}", motor, 1),
            clock=clock,
            firmware=firmware,
            settle=settle,
        )

    return make


def random_bench(rng):
    name = rng.choice(["rail", "turntable"])
    size = rng.choice([-1, -1, 1]) * rng.choice([rng.uniform(0, 260), 198, 200, 1000])
    motor = {
        "driver": "grbl",
        "homing": rng.choice(["switches", "none"]),
        "speed": rng.choice([rng.uniform(1, 10), 8, 100]),
    }
    motor |= {"travel": size} if name == "rail" else {"units_per_deg": size / 360}
    # As it comes; or with homing turned on, on a machine with or without a Z switch.
    machine = [STOCK, HOMES, HOMES | {"emulator.grbl.switches": "x"}][rng.choice([0, 0, 1, 1, 2])]
    if motor["homing"] == "switches":
        machine = machine | {"emulator.grbl.start": rng.uniform(0, 199)}
    return str(name), size, {str(name): motor} | machine


def test_stock_settings_never_reach_a_stop(wired, state_folder):  # noqa: F811
    """Any bench, in commands one after another that end, are closed early or are killed."""
    rng, arrivals, refusals = np.random.default_rng(6), 0, 0
    for _ in range(400):
        name, size, changes = random_bench(rng)
        machine = wired(changes, name)
        for ending in rng.choice(["arrives", "closed", "killed"], 4):
            driver = machine.open()
            share = rng.choice([1, rng.uniform(-1 if name == "turntable" else 0, 1)])
            try:
                driver.start_move(share * size)
            except TestbedError:
                refusals += 1
                continue
            machine.clock.wait_until(machine.clock.now_s() + rng.uniform(0, 20))
            if ending == "arrives":
                machine.settle()
                assert driver.is_at(share * size), changes
                arrivals += 1
            if ending != "killed":
                driver.close()
            machine.settle()
        assert (machine.settle()[1], machine.firmware.writes) == ([], 0), changes
        for note in state_folder.glob("*"):
            note.unlink()
    assert min(arrivals, refusals) > 20


@pytest.mark.parametrize("changes", [STOCK | {"rail.homing": "none"}, HOMES])
def test_a_bench_that_fits_stock_settings_works(emulate, changes):
    boards = emulate("uca8", FITS_STOCK | changes)
    with positioner(boards, "rail") as rail:
        for target in (-198, 0):
            started_s = boards.clock.now_s()
            move_and_wait(rail, target, boards.clock)
            assert rail.position() == target == pytest.approx(axis_position(boards, "rail"))
            assert boards.clock.now_s() - started_s > 198 / 8 + 0.8
    assert boards.damage == []


def test_doctor_names_all_that_the_default_rail_needs_of_stock_settings(emulate):
    boards = emulate("uca8", {"rail": {}} | STOCK)
    (failed,) = [each for each in testbed.doctor(boards.bench)["checks"] if not each["ok"]]
    for part in (
        r"uca8: rail.homing is 'switches'; .* set \$22=1",
        r"rail.travel is 1000(.0)?; \$23=0 .* set \$23=1",
        r"\$130=200 leaves 198",
        r"\$110=500 allows 8.33 a second, .* set \$110=6000",
        r"\$120=10 a leg takes 20 s",
    ):
        assert re.search(part, failed["detail"])
    with pytest.raises(InputError, match=r"\$23=0"):
        testbed.move(boards.bench, "rail", 100)
    assert (axis_position(boards, "rail"), boards.ports["rail"].firmware.writes) == (0, 0)


@pytest.mark.parametrize(
    ("name", "changes", "remedy"),
    [
        ("rail", {"rail.travel": -50, "emulator.grbl.changes": ["$23=1"]}, r"set \$23=0"),
        ("rail", {"rail.homing": "none", "emulator.grbl.changes": ["$20=1"]}, r"set \$20=0"),
        ("turntable", {"turntable.driver": "grbl"} | HOMES, r"whole turn is 360 .* \$130=362"),
    ],
)
def test_other_misfits_give_their_remedy(wired, name, changes, remedy):
    with pytest.raises(InputError, match=remedy):
        wired(changes, name).open().identity()


def test_a_target_beyond_the_travel_is_refused(wired):
    with pytest.raises(InputError, match="allowed 0 to 1200"):
        wired(RAIL).open().start_move(-5)


def test_a_stock_build_on_one_axis_is_told_how_to_home(wired):
    one_axis = FITS_STOCK | HOMES | {"emulator.grbl.switches": "x", "emulator.grbl.start": 50}
    machine = wired(one_axis)
    with pytest.raises(TestbedError, match=r"ALARM:9.*homes Z first") as failure:
        machine.open().start_move(0)
    assert not isinstance(failure.value, DeviceError), "it must not be tried again"
    assert machine.settle() == (-50, [])
    machine = wired(one_axis | {"emulator.grbl.build": "single_axis"})
    machine.open().start_move(-20)
    assert machine.settle() == (-20, [])


@pytest.mark.parametrize("setting", ["$10=0", "$10=3", "$13=1", "$100=3", "$20=1", "$21=1"])
def test_positions_are_right_however_they_are_reported_or_guarded(wired, setting):
    machine = wired(RAIL | {"emulator.grbl.changes": [setting], "emulator.grbl.start": 700})
    rail = machine.open()
    for target in (1200, 333.5, 0):
        move_and_wait(rail, target, machine.clock)
        assert rail.position() == pytest.approx(target, abs=0.17)
        assert machine.settle() == (rail.position(), [])


@pytest.mark.parametrize("scale", [1, -0.5])
def test_a_homed_turntable_goes_round_instead_of_into_its_switch(wired, scale):
    machine = wired({"turntable": {"driver": "grbl", "units_per_deg": scale}}, "turntable")
    move_and_wait(machine.open(), -30 * scale, machine.clock)
    assert machine.settle() == (330 * scale, [])


def test_a_hard_limit_is_not_tried_again(wired):
    machine = wired(RAIL | {"emulator.grbl.changes": ["$21=1", "$130=500"]})
    machine.firmware.settings[130] = 2000  # more than the machine has
    with pytest.raises(TestbedError, match=r"met a limit \(ALARM:1\)") as failure:
        move_and_wait(machine.open(), 1200, machine.clock)
    assert not isinstance(failure.value, DeviceError)
    assert machine.settle() == (499, [])


def test_closing_stops_a_move(wired):
    machine = wired(RAIL)
    rail = machine.open()
    rail.start_move(1200)
    machine.clock.wait_until(machine.clock.now_s() + 0.5)
    rail.close()
    assert machine.settle() == (400, [])


def test_ctrl_c_stops_homing(wired, monkeypatch):
    machine, read_until = wired(RAIL | {"emulator.grbl.start": 1000}), Wire.read_until

    def interrupt(wire, *arguments):
        if machine.firmware.motion.is_moving:
            machine.clock.wait_until(0.51)
            raise KeyboardInterrupt
        return read_until(wire, *arguments)

    monkeypatch.setattr(Wire, "read_until", interrupt)
    with pytest.raises(KeyboardInterrupt):
        machine.open().start_move(0)
    assert machine.settle() == (600, [])


def test_without_switches_it_will_not_guess_where_it_is(wired, state_folder):  # noqa: F811
    machine = wired(RAIL | {"rail.homing": "none"})
    rail = machine.open()
    for target in (500, 0):
        move_and_wait(rail, target, machine.clock)
    rail.close()
    move_and_wait(rail := machine.open(), 500, machine.clock)
    rail.close()
    with pytest.raises(DeviceError, match="restarted, and has no switches"):
        rail.start_move(0)
    (note,) = state_folder.iterdir()
    with pytest.raises(TestbedError, match=f"left it away from 0.* delete {note}"):
        machine.open().identity()
    note.unlink()
    assert "$130=1202" in machine.open().identity()["settings"]


def test_it_is_opened_once_waited_for_and_homed(emulate):
    """pyserial 124: opening the port restarts the controller, which forgets where it is."""
    boards = emulate("uca8", RAIL)
    for homings, targets in ((1, (500, 900)), (2, (200,))):
        with positioner(boards, "rail") as rail:
            for target in targets:
                move_and_wait(rail, target, boards.clock)
                assert rail.position() == target == pytest.approx(axis_position(boards, "rail"))
            boards.inject("rail", "garble", after=1)
            assert rail.position() == target
        assert boards.ports["rail"].firmware.homings == boards.fired["garble"] == homings


def test_a_restart_is_a_fault_and_it_homes_again(emulate):
    boards = emulate("uca8", RAIL)
    with positioner(boards, "rail") as rail:
        move_and_wait(rail, 500, boards.clock)
        boards.inject("rail", "restart")
        with pytest.raises(DeviceError):
            rail.position()
        time.sleep(0.1)
        move_and_wait(rail, 700, boards.clock)
    assert axis_position(boards, "rail") == pytest.approx(700)

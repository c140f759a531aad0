"""A bench's motor controllers, each on a serial port of its own."""

from functools import partial
from pathlib import Path

from testbed.core.emulator_config import Emulator
from testbed.core.interfaces import Clock
from testbed.core.positioner_config import PositionerConfig
from testbed.emulator.grbl import GrblFirmware
from testbed.emulator.grbl_machine import Machine
from testbed.emulator.gs232 import Gs232Firmware
from testbed.emulator.port import SharedTime
from testbed.emulator.serial_port import Firmware, SerialPort
from testbed.sim.motion import Axis

_POLL_S = 0.2


class Motors:
    """The emulated controllers of the turntable and the rail.

    With `advances_clock`, each request to a motor that is moving advances the scene's clock.
    """

    def __init__(
        self,
        motors: dict[str, PositionerConfig],
        settings: Emulator,
        axes: dict[str, Axis],
        shared: SharedTime,
        links: Path,
        advances_clock: bool,
    ) -> None:
        self.ports: dict[str, SerialPort] = {}
        self._lock = shared.lock
        self._grbls = dict[str, GrblFirmware]()
        for name, axis in axes.items():
            motor = motors[name]
            firmware: Firmware = Gs232Firmware(axis, shared.clock)
            if motor.driver == "grbl":
                machine = Machine(axis, motor, settings.grbl)
                firmware = self._grbls[name] = GrblFirmware(machine, shared.clock)
            on_request = partial(_let_move, axis, shared.clock) if advances_clock else None
            self.ports[name] = SerialPort(firmware, links / name, shared, settings, on_request)

    @property
    def damage(self) -> list[str]:
        """The end stops that motors have been driven into."""
        damage = []
        with self._lock:
            for name, firmware in self._grbls.items():
                firmware.watch_limits()
                damage += [f"{name}: {strike}" for strike in firmware.motion.strikes]
        return damage


def _let_move(axis: Axis, clock: Clock) -> None:
    """Advance the scene's clock while a motor moves, because its driver waits in wall time."""
    if axis.unfinished(clock.now_s()):
        clock.wait_until(clock.now_s() + _POLL_S)

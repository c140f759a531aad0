"""The machine that an emulated GRBL drives: one axis, with its switches and end stops."""

import math

from testbed.core import grbl_settings as grbl
from testbed.core.positioner_config import EmulatedGrbl, PositionerConfig, Rail, Turntable
from testbed.sim.motion import Axis

_OVERRUN = 2  # from a switch to the stop behind it
_FITTED_RAMP_S = 0.02


class Machine:
    """The mechanics of one axis, and the GRBL settings that it starts with.

    Its limit switches are `$130` apart, and stay there if a client later changes the settings. The
    scene's 0 is where homing leaves the carriage. A turntable that has no switches turns freely.
    """

    def __init__(self, axis: Axis, motor: PositionerConfig, setup: EmulatedGrbl) -> None:
        is_stock = setup.settings == "stock"
        self.settings = grbl.STOCK | ({} if is_stock else _fitted(motor)) | setup.changed_settings
        self.build = setup.build or ("stock" if is_stock else "x_only")
        self.has_z_switch = setup.switches == "xyz"
        self.axis = axis
        self.switches = self.stops = -math.inf, math.inf
        if isinstance(motor, Rail) or motor.homing == "switches":
            away = grbl.away_from_home(self.settings)
            length = self.settings[grbl.MAX_TRAVEL]
            pull_off = self.settings[grbl.PULL_OFF]
            low, high = sorted((-away * pull_off, away * (length - pull_off)))
            self.switches = (low, high)
            self.stops = (low - _OVERRUN, high + _OVERRUN)
            axis.put(min(max(away * setup.start, low), high))


def _fitted(motor: PositionerConfig) -> dict[int, float]:
    """Return the settings that a lab would choose for this rail or turntable."""
    if isinstance(motor, Turntable):
        travel = 360 * motor.scale
        steps_per_stock_step = max(1 / abs(motor.scale), 1)
    else:
        assert isinstance(motor, Rail)
        travel = motor.travel
        steps_per_stock_step = 1
    ramp_s = min(_FITTED_RAMP_S, abs(travel or 1) / motor.speed / 20)
    rate = math.ceil(60 * motor.speed)
    return {
        grbl.HOMING: motor.homing == "switches",
        grbl.HOMING_DIRECTION: travel > 0,
        grbl.HOMING_FEED: max(rate / 4, grbl.STOCK[grbl.HOMING_SEEK]),
        grbl.HOMING_SEEK: max(rate, grbl.STOCK[grbl.HOMING_SEEK]),
        grbl.STEPS_PER_MM: round(grbl.STOCK[grbl.STEPS_PER_MM] * steps_per_stock_step),
        grbl.MAX_RATE: rate,
        grbl.ACCELERATION: max(math.ceil(motor.speed / ramp_s), grbl.STOCK[grbl.ACCELERATION]),
        grbl.MAX_TRAVEL: math.ceil(abs(travel) + 2 * grbl.STOCK[grbl.PULL_OFF]),
    }

"""Checks that a rail or turntable fits the machine that a GRBL controller's settings describe."""

import math
from collections.abc import Iterator

from testbed.core import grbl_settings as grbl
from testbed.core.positioner_config import PositionerConfig, Rail, Turntable
from testbed.drivers.base import Problem

_ROUNDING = 1e-3  # of the settings that `$$` prints
_LATENESS = 1.1  # how much longer than the timetable a rail's leg may take


def misfits(motor: PositionerConfig, settings: dict[int, float]) -> Iterator[Problem]:
    """Yield each setting of `motor` that the controller's numbered `settings` do not allow."""
    yield from _homing(motor, settings)
    if isinstance(motor, Rail):
        yield from _travel(motor, settings)
        yield from _acceleration(motor, settings)
    elif isinstance(motor, Turntable) and motor.homing == "switches":
        yield from _turn(motor, settings)
    if 60 * motor.speed > (rate := settings[grbl.MAX_RATE]) + _ROUNDING:
        remedy = (
            f"$110={rate:g} allows {math.floor(rate / 0.6) / 100:g} a second, so lower it, "
            f"or set $110={math.ceil(60 * motor.speed)} if the motor can go that fast"
        )
        yield Problem("speed", motor.speed, remedy)


def _homing(motor: PositionerConfig, settings: dict[int, float]) -> Iterator[Problem]:
    if motor.homing == "switches" and not settings[grbl.HOMING]:
        remedy = 'homing is off, so set $22=1, or use homing = "none" if there are no switches'
        yield Problem("homing", motor.homing, remedy)
    # Until it is homed, GRBL takes itself to be at the positive end.
    goes_negative = isinstance(motor, Rail) and motor.travel <= 0
    if motor.homing == "none" and settings[grbl.SOFT_LIMITS] and not goes_negative:
        remedy = 'soft limits need homing, so use homing = "switches", or set $20=0'
        yield Problem("homing", motor.homing, remedy)


def _travel(rail: Rail, settings: dict[int, float]) -> Iterator[Problem]:
    if rail.travel * (away := grbl.away_from_home(settings)) < 0:
        mask, end = int(settings[grbl.HOMING_DIRECTION]), "negative" if away > 0 else "positive"
        remedy = (
            f"$23={mask} puts 0 at the {end} end, so that leads into the end stop: "
            f"change its sign, or set $23={mask ^ 1} to start from the other end"
        )
        yield Problem("travel", rail.travel, remedy)
    if shortfall := _shortfall(abs(rail.travel), settings):
        yield Problem("travel", rail.travel, f"{shortfall}, so shorten it, or correct $130")


def _turn(turntable: Turntable, settings: dict[int, float]) -> Iterator[Problem]:
    if shortfall := _shortfall(turn := 360 * abs(turntable.scale), settings):
        needed = math.ceil(turn + 2 * settings[grbl.PULL_OFF])
        remedy = (
            f"a whole turn is {turn:g} and {shortfall}, so correct it, "
            f"or set $130={needed} if the table can turn that far"
        )
        yield Problem("units_per_deg", turntable.scale, remedy)


def _shortfall(length: float, settings: dict[int, float]) -> str | None:
    """Explain why `length` does not fit, if so. The pull-off distance is lost at each end."""
    travel, pull_off = settings[grbl.MAX_TRAVEL], settings[grbl.PULL_OFF]
    if length <= (room := travel - 2 * pull_off) + _ROUNDING:
        return None
    return f"$130={travel:g} leaves {room:g} after a pull-off of {pull_off:g} at each end"


def _acceleration(rail: Rail, settings: dict[int, float]) -> Iterator[Problem]:
    length, acceleration = abs(rail.travel), max(settings[grbl.ACCELERATION], _ROUNDING)
    peak = min(rail.speed, math.sqrt(length * acceleration))
    if length and (took_s := length / peak + peak / acceleration) > _LATENESS * rail.leg_s:
        remedy = (
            f"at an acceleration of $120={acceleration:g} a leg takes {took_s:.3g} s, not "
            f"{length / rail.speed:.3g}, so lower it, lengthen pause_s, or raise $120"
        )
        yield Problem("speed", rail.speed, remedy)

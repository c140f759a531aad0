"""GRBL's planner, homing cycle and limits, after its planner.c, limits.c and motion_control.c."""

import math

from testbed.core import grbl_settings as grbl
from testbed.core.interfaces import Clock
from testbed.emulator.grbl_machine import Machine
from testbed.sim.clock import SimClock
from testbed.sim.motion import Move

BLOCKS = 15  # a ring of 16, with one kept empty
_LEAST = 1e-3  # replaces a rate that has been set to 0
_SLIP = 1e-6


class Motion:
    """Moves an axis as GRBL would.

    Positions are machine positions in mm, which GRBL counts in steps and never measures.
    """

    def __init__(self, machine: Machine, clock: Clock) -> None:
        self.strikes: list[str] = []
        self.is_held = False
        self._machine = machine
        self._settings = machine.settings
        self._axis = machine.axis
        self._clock = clock
        self._held: list[tuple[float, float]] = []  # each move's target and feed
        self._origin = 0.0
        self._slip = self._slip_now()
        self._axis.stops = machine.stops

    @property
    def position(self) -> float:
        """Where GRBL believes that the carriage is."""
        return self._in_steps(self._axis.driven(self._clock.now_s()) - self._origin)

    @property
    def target(self) -> float:
        """Where the last queued move will end."""
        return self._held[-1][0] if self._held else self._axis.driven(math.inf) - self._origin

    @property
    def speed(self) -> float:
        """The present speed, in mm/s."""
        now_s = self._clock.now_s()
        return sum(move.speed_at(now_s) for move in self._axis.unfinished(now_s))

    @property
    def is_moving(self) -> bool:
        """Whether a move is under way."""
        return bool(self._axis.unfinished(self._clock.now_s()))

    @property
    def queued(self) -> int:
        """How many moves the planner holds."""
        return len(self._held or self._axis.unfinished(self._clock.now_s()))

    def set_position(self, position: float) -> None:
        """Declare that the carriage is now at `position`, without moving it."""
        self._origin = self._axis.driven(self._clock.now_s()) - position

    def breaks_soft_limit(self, target: float) -> bool:
        """Tell whether soft limits are on and `target` lies outside them."""
        is_inside = -self._settings[grbl.MAX_TRAVEL] <= target <= 0
        return bool(self._settings[grbl.SOFT_LIMITS]) and not is_inside

    def go(self, target: float, feed: float) -> None:
        """Queue a move. `feed` is in mm/min, and is silently capped at the maximum rate."""
        if self.is_held:
            self._held.append((target, feed))
            return
        # A hard limit stops the motor dead at the switch, and nothing that is queued follows.
        is_guarded = self._settings[grbl.HARD_LIMITS]
        self._axis.stops = self._machine.switches if is_guarded else self._machine.stops
        if not (is_guarded and abs(self._slip_at(math.inf) - self._slip) > _SLIP):
            self._drive(self._in_steps(target) - self.target, feed)

    def hold(self) -> None:
        """Slow to a halt and keep the remaining moves, as GRBL's feed hold does."""
        if not self.is_held:
            now_s = self._clock.now_s()
            target = self.target
            for move in reversed(self._axis.unfinished(now_s)):
                self._held.insert(0, (target, 60 * move.speed))
                target -= move.distance
            self._axis.brake(now_s)
            self.is_held = True

    def resume(self) -> None:
        """Continue the held moves, if the carriage has come to rest."""
        if self.is_held and not self.is_moving:
            held = self._held
            self._held = []
            self.is_held = False
            for target, feed in held:
                self.go(target, feed)

    def halt(self) -> None:
        """Stop dead and forget every move, as a reset does."""
        self._axis.halt(self._clock.now_s())
        self._held = []
        self.is_held = False

    def start_homing(self, only_x: bool) -> bool:
        """Queue the homing cycle, and return whether it will find its switches.

        A stock build looks for Z's switch before X moves.
        """
        machine = self._machine
        settings = self._settings
        self._axis.stops = machine.stops
        seek = settings[grbl.HOMING_SEEK]
        pull_off = settings[grbl.PULL_OFF]
        away = grbl.away_from_home(settings)
        to_switch = machine.switches[away < 0] - self._axis.at(self._clock.now_s())
        reach = grbl.SEARCH_TRAVELS * settings[grbl.MAX_TRAVEL]
        found = False
        if not (only_x or machine.build == "x_only" or machine.has_z_switch):
            search_s = 60 * grbl.SEARCH_TRAVELS * settings[grbl.Z_MAX_TRAVEL] / max(seek, _LEAST)
            self._axis.queue(Move(self._clock.now_s() + search_s, 0, 1))
        elif abs(to_switch) > reach:
            self._drive(-away * reach, seek)
        else:
            found = True
            self._drive(to_switch, seek)
            self._drive(away * pull_off, seek)
            self._drive(-away * pull_off, settings[grbl.HOMING_FEED])
            self._drive(away * pull_off, seek)
        return found

    def finish_homing(self) -> None:
        """Set the position after homing. Machine space is negative, whichever end is home."""
        pull_off = self._settings[grbl.PULL_OFF]
        length = self._settings[grbl.MAX_TRAVEL]
        self.set_position(
            pull_off - length if grbl.away_from_home(self._settings) > 0 else -pull_off
        )

    def skip_ahead(self) -> bool:
        """Advance a simulated clock to the end of the present move, and return whether it did.

        Simulated time would otherwise stand still while a client waits for an `ok`.
        """
        moves = self._axis.unfinished(self._clock.now_s())
        if not (moves and isinstance(self._clock, SimClock)):
            return False
        self._clock.wait_until(moves[0].end_s)
        return True

    def has_tripped_limit(self) -> bool:
        """Tell whether a hard limit has just stopped the carriage.

        Driving into an end stop is not a trip. It is recorded in `strikes`.
        """
        slip = self._slip_now()
        before = self._slip
        self._slip = slip
        if abs(slip - before) < _SLIP:
            return False
        if self._axis.stops != self._machine.stops:
            return True
        strike = f"driven into its {'positive' if slip > before else 'negative'} end stop"
        self.strikes += [] if strike in self.strikes else [strike]
        return False

    def _drive(self, distance: float, feed: float) -> None:
        speed = max(min(feed, self._settings[grbl.MAX_RATE]) / 60, _LEAST)
        acceleration = max(self._settings[grbl.ACCELERATION], _LEAST)
        if abs(distance) > _SLIP:
            self._axis.queue(Move(self._clock.now_s(), distance, speed, acceleration))

    def _in_steps(self, position: float) -> float:
        steps_per_mm = max(self._settings[grbl.STEPS_PER_MM], _LEAST)
        return round(position * steps_per_mm) / steps_per_mm

    def _slip_now(self) -> float:
        return self._slip_at(self._clock.now_s())

    def _slip_at(self, time_s: float) -> float:
        return self._axis.driven(time_s) - float(self._axis.at(time_s))

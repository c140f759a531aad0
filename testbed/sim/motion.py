"""The motion of people and motors in a scene. Places are complex numbers, x + jy, in metres."""

import math
from typing import Any, NamedTuple

import numpy as np

from testbed.core import sim_config
from testbed.core.interfaces import Complex, Real

_TURN_M = 0.5  # a corner is turned from this far before it to this far after


class Meander:
    """A smooth random signal of about unit peak that does not repeat."""

    def __init__(self, rng: np.random.Generator, shortest_s: float, longest_s: float) -> None:
        self._rates = 2 * np.pi / rng.uniform(shortest_s, longest_s, 3)
        self._phases = rng.uniform(0, 2 * np.pi, 3)

    def __call__(self, time_s: Real) -> Real:
        """Return the signal's value at each time."""
        return np.sin(time_s[:, None] * self._rates + self._phases).sum(axis=1) / 2.5


class Walk:
    """A person's laps of a route, with a random wander so that no two laps are the same."""

    def __init__(self, walker: sim_config.Walker, rng: np.random.Generator) -> None:
        self._walker = walker
        self._corners = np.array(
            [complex(*point) for point in (*walker.route_m, walker.route_m[0])]
        )
        self._milestones = np.concatenate([[0], np.cumsum(np.abs(np.diff(self._corners)))])
        self._lateness_s, self._x, self._y = (Meander(rng, 11, 37) for _ in range(3))

    def place(self, time_s: Real) -> Complex:
        """Return where the person is at each time."""
        wander = self._walker.wander_m * (self._x(time_s) + 1j * self._y(time_s))
        return self._on_route(time_s, 0) + (wander if self._milestones[-1] else 0)

    def course_deg(self, time_s: Real) -> Real:
        """Return the direction of travel at each time. It turns smoothly at corners."""
        ahead = self._on_route(time_s, _TURN_M) - self._on_route(time_s, -_TURN_M)
        return np.angle(ahead, deg=True)

    def _on_route(self, time_s: Real, ahead_m: float) -> Complex:
        walked_s = time_s + self._lateness_s(time_s) - self._lateness_s(np.zeros(1))
        along = (self._walker.speed_m_s * walked_s + ahead_m) % (self._milestones[-1] or 1)
        return np.interp(along, self._milestones, self._corners)


class Move(NamedTuple):
    """One move of a motor from rest to rest: it speeds up, cruises and slows down.

    `distance` has a sign. With an infinite acceleration there are no ramps.
    """

    start_s: float
    distance: float
    speed: float
    acceleration: float = math.inf

    @property
    def peak_speed(self) -> float:
        """The highest speed reached, which is below `speed` if the move is short."""
        if not self.distance:
            return self.speed
        return min(self.speed, math.sqrt(abs(self.distance) * self.acceleration))

    @property
    def ramp_s(self) -> float:
        """The time that it takes to speed up, and again to slow down."""
        return self.peak_speed / self.acceleration if self.distance else 0

    @property
    def end_s(self) -> float:
        """The time at which it comes to rest."""
        return self.start_s + abs(self.distance) / self.peak_speed + self.ramp_s

    def covered(self, time_s: Any) -> Any:
        """Return the signed distance travelled by each time."""
        elapsed_s = np.clip(time_s, self.start_s, self.end_s) - self.start_s
        length = self.peak_speed * elapsed_s
        if ramp_s := self.ramp_s:
            rising_s = np.minimum(elapsed_s, ramp_s)
            falling_s = np.maximum(self.start_s + elapsed_s - (self.end_s - ramp_s), 0)
            lost = rising_s * (2 * ramp_s - rising_s) + falling_s**2
            length = length - self.acceleration * lost / 2
        return np.where(time_s >= self.end_s, self.distance, np.sign(self.distance) * length)

    def speed_at(self, time_s: float) -> float:
        """Return the speed at one time, without a sign."""
        if not self.start_s < time_s < self.end_s:
            return 0
        nearer_end_s = min(time_s - self.start_s, self.end_s - time_s)
        return min(self.peak_speed, self.acceleration * nearer_end_s)

    def braked(self, time_s: float) -> "Move":
        """Return this move as it would be if the motor began to slow to a halt at `time_s`."""
        braking = self.speed_at(time_s) ** 2 / (2 * self.acceleration)
        return self._replace(distance=self.covered(time_s) + math.copysign(braking, self.distance))


class _Plan(NamedTuple):
    """Where an axis was, how far its motor had turned by then, and the moves since."""

    place: float
    driven: float
    moves: tuple[Move, ...] = ()


class Axis:
    """A carriage and its motor, which slips when the carriage is against one of the `stops`.

    `moves` rises whenever the planned motion changes.
    """

    def __init__(self, speed: float) -> None:
        self.speed = speed
        self.moves = 0
        self.stops = -math.inf, math.inf
        self._plan = _Plan(0.0, 0.0)

    def at(self, time_s: Any) -> Any:
        """Return where the carriage is at each time."""
        plan = self._plan
        place = plan.place + np.zeros(np.shape(time_s))
        for move in plan.moves:
            place = np.clip(place + move.covered(time_s), *self.stops)
        return place[()]

    def driven(self, time_s: float) -> float:
        """Return how far the motor has turned, which is all that a stepper's controller knows."""
        plan = self._plan
        return plan.driven + sum(float(move.covered(time_s)) for move in plan.moves)

    def unfinished(self, time_s: float) -> list[Move]:
        """List the moves that are under way or still queued at `time_s`."""
        return [move for move in self._plan.moves if move.end_s > time_s]

    def head_for(self, target: float, time_s: float) -> None:
        """Give up any other move, and go to `target` at a steady speed."""
        self.halt(time_s)
        self.queue(Move(time_s, target - self._plan.place, self.speed))

    def queue(self, move: Move) -> None:
        """Make `move` when the others are over, and no sooner than its own start."""
        if not (ahead := self.unfinished(move.start_s)):
            self.halt(move.start_s)
        move = move._replace(start_s=ahead[-1].end_s) if ahead else move
        self._adopt(self._plan._replace(moves=(*self._plan.moves, move)))

    def brake(self, time_s: float) -> None:
        """Slow to a halt from `time_s`, and drop the queued moves."""
        begun = tuple(move.braked(time_s) for move in self._plan.moves if move.start_s < time_s)
        self._adopt(self._plan._replace(moves=begun))

    def halt(self, time_s: float) -> None:
        """Stop dead at `time_s`, and drop the queued moves."""
        self._adopt(_Plan(float(self.at(time_s)), self.driven(time_s)))

    def arrive(self) -> None:
        """Finish every move at once."""
        self.halt(math.inf)

    def put(self, place: float) -> None:
        """Move the carriage by hand."""
        self._adopt(_Plan(place, self.driven(math.inf)))

    def _adopt(self, plan: _Plan) -> None:
        self._plan = plan
        self.moves += 1

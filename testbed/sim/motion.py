"""What moves: people, who never walk quite the same way twice, and motors. Places are x + jy."""

from typing import Any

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
        return np.sin(time_s[:, None] * self._rates + self._phases).sum(axis=1) / 2.5


class Walk:
    def __init__(self, walker: sim_config.Walker, rng: np.random.Generator) -> None:
        self._walker = walker
        self._corners = np.array(
            [complex(*point) for point in (*walker.route_m, walker.route_m[0])]
        )
        self._milestones = np.concatenate([[0], np.cumsum(np.abs(np.diff(self._corners)))])
        self._lateness_s, self._x, self._y = (Meander(rng, 11, 37) for _ in range(3))

    def place(self, time_s: Real) -> Complex:
        wander = self._walker.wander_m * (self._x(time_s) + 1j * self._y(time_s))
        return self._on_route(time_s, 0) + (wander if self._milestones[-1] else 0)

    def course_deg(self, time_s: Real) -> Real:
        ahead = self._on_route(time_s, _TURN_M) - self._on_route(time_s, -_TURN_M)
        return np.angle(ahead, deg=True)

    def _on_route(self, time_s: Real, ahead_m: float) -> Complex:
        walked_s = time_s + self._lateness_s(time_s) - self._lateness_s(np.zeros(1))
        along = (self._walker.speed_m_s * walked_s + ahead_m) % (self._milestones[-1] or 1)
        return np.interp(along, self._milestones, self._corners)


class Axis:
    """A motor that heads for its target at a steady speed. `moves` counts changes of plan."""

    def __init__(self, speed: float) -> None:
        self.speed, self.target, self.moves = speed, 0.0, 0
        self._from, self._since_s = 0.0, 0.0

    def at(self, time_s: Any) -> Any:
        reach = self.speed * np.maximum(time_s - self._since_s, 0)
        return self._from + np.clip(self.target - self._from, -reach, reach)

    def head_for(self, target: float, time_s: float, speed: float | None = None) -> None:
        self._from, self._since_s, self.target = float(self.at(time_s)), time_s, target
        self.speed, self.moves = speed or self.speed, self.moves + 1

    def arrive(self) -> None:
        self._from, self.moves = self.target, self.moves + 1

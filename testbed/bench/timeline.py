"""When a run's phases and episodes start: in a scene that can be replayed, or in real time."""

import math
from collections.abc import Iterator

from testbed.core.clock import WallClock
from testbed.core.config import Bench
from testbed.core.errors import bad_value
from testbed.sim.clock import SimClock
from testbed.sim.world import World

_LEARN_S, _HOLD_S = 300.0, 100.0


class Timeline:
    """Making one reads the scene's files, so that bad input is refused before anything starts."""

    def __init__(self, bench: Bench, still: bool = False) -> None:
        self._bench = bench
        self.world = None if bench.backend == "hardware" else World(bench, still)
        self.clock = SimClock() if self.world else WallClock()

    def durations_s(self) -> tuple[float, float]:
        """How long Mode I and Mode II last. A trace is split after 75% of its episodes."""
        learn_s, hold_s = self._bench.experiment.learn_s, self._bench.experiment.hold_s
        if self.world is None or math.isinf(total_s := self.world.scene.duration_s):
            return _LEARN_S if learn_s is None else learn_s, _HOLD_S if hold_s is None else hold_s
        if learn_s is None:
            starts_s = [0, *self.world.scene.cuts_s(0, total_s)]
            learn_s = starts_s[len(starts_s) * 3 // 4] or 0.75 * total_s
        for field, value, end_s in (
            ("learn_s", learn_s, learn_s),
            ("hold_s", hold_s, learn_s + (hold_s or 0)),
        ):
            if end_s > total_s + 1e-3:
                remedy = f"learn_s and hold_s must together fit in the trace's {total_s:g} s"
                raise bad_value(self._bench.source, f"experiment.{field}", value, remedy)
        return learn_s, max(total_s - learn_s, 0) if hold_s is None else hold_s

    def begin_s(self, scene_s: float) -> float:
        """Play a scene from `scene_s`, the same for each scheme. Gives the time."""
        if self.world and isinstance(self.clock, SimClock):
            self.clock.time_s = scene_s
            for axis in self.world.axes.values():
                axis.arrive()
        return self.clock.now_s()

    def episode_ends_s(self, start_s: float, end_s: float) -> Iterator[float]:
        if self.world:
            yield from self.world.scene.cuts_s(start_s + 1e-3, end_s - 1e-3)
        yield end_s

"""What `sim` and `emulated` share: a simulated scene, on a simulated clock."""

import math
from collections.abc import Iterator
from functools import cached_property
from typing import TYPE_CHECKING

from typing_extensions import override

from testbed.bench.backends.radios import RadioBackend
from testbed.core.board_config import Node
from testbed.core.errors import bad_value
from testbed.sim.clock import SimClock

if TYPE_CHECKING:  # the BS's process starts sooner without them
    from testbed.runs.scores import Known
    from testbed.sim.world import World


class SceneBackend(RadioBackend):
    """Time passes only when a radio captures or a procedure waits, and can be wound back."""

    @cached_property
    def world(self) -> "World":
        """The scene and its motors. The first use reads the scene's files."""
        from testbed.sim.world import World

        return World(self.bench, self._is_still)

    @cached_property
    @override
    def clock(self) -> SimClock:
        return SimClock()

    @property
    @override
    def scene_end_s(self) -> float:
        return self.world.scene.duration_s

    @override
    def preflight(self) -> None:
        _ = self.world
        super().preflight()

    @override
    def durations_s(self) -> tuple[float, float]:
        """Give the lengths of Mode I and Mode II. A trace is split after 75% of its episodes."""
        if math.isinf(total_s := self.scene_end_s):
            return super().durations_s()
        learn_s, hold_s = self.bench.experiment.learn_s, self.bench.experiment.hold_s
        if learn_s is None:
            starts_s = [0, *self.world.scene.cuts_s(0, total_s)]
            learn_s = starts_s[len(starts_s) * 3 // 4] or 0.75 * total_s
        for field, value, end_s in (
            ("learn_s", learn_s, learn_s),
            ("hold_s", hold_s, learn_s + (hold_s or 0)),
        ):
            if end_s > total_s + 1e-3:
                remedy = f"learn_s and hold_s must together fit in the trace's {total_s:g} s"
                raise bad_value(self.bench.source, f"experiment.{field}", value, remedy)
        return learn_s, max(total_s - learn_s, 0) if hold_s is None else hold_s

    @override
    def begin_phase(self, start_s: float, length_s: float) -> tuple[float, float]:
        self.clock.time_s = start_s
        for axis in self.world.axes.values():
            axis.arrive()
        return start_s, start_s + length_s

    @override
    def episodes(self, start_s: float, end_s: float) -> Iterator[float]:
        for cut_s in self.world.scene.cuts_s(start_s + 1e-3, end_s - 1e-3):
            yield cut_s
            self.clock.wait_until(cut_s)
        yield from super().episodes(start_s, end_s)

    @override
    def known(self) -> "Known | None":
        from testbed.bench.backends.truth import Truth
        from testbed.runs.scores import Known
        from testbed.sim.snr_maps import SceneMaps

        if self.world.axes:  # the maps know nothing of where the motors have been
            return None
        played_s = min(self.clock.now_s() + self.bench.experiment.monitor_s, self.scene_end_s)
        maps = SceneMaps(self.bench, self.world.scene, played_s)
        # As for the readings, a step's map holds from half a step before it.
        return Known(Truth(self.bench, maps, lead=0.5).pathless_s)

    @override
    def survey(self, node: Node) -> dict[str, object]:
        return self.world.survey(node, self.bench.station(node).calibration)

    @override
    def turn_array(self, node: Node, angle_deg: float) -> None:
        self.world.turn_by_hand(node, angle_deg)

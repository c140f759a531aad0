"""Mode I's sweeps, ordered so that other paths are read while the blocker is still there."""

import heapq
from collections.abc import Sequence

from typing_extensions import override

from testbed.core.readings import Pair, Purpose, Reading
from testbed.recovery.scheme import Batches
from testbed.recovery.schemes.exhaustive import Exhaustive

_BLOCKAGE_S = 0.5  # about how long a walker shades a path
_LIKELY_SHARE = 1 / 32  # of the pairs


class ModeOneSweep(Exhaustive):
    """A sweep too long for a blockage starts with the strongest pairs of the opening sweep.

    The option `probe_s` is the least time that a probe takes. A replay needs it, because there the
    opening sweep takes no time.
    """

    defaults = {"probe_s": 0.0}
    needs_sweep = True

    def __init__(self) -> None:
        super().__init__()
        self._probe_s = self.context.options["probe_s"]
        self._likely: list[Pair] = []

    @override
    def observe(self, readings: Sequence[Reading], purpose: Purpose) -> None:
        if purpose != "sweep":
            return
        sweep_s = max(readings[-1].time_s - readings[0].time_s, len(readings) * self._probe_s)
        count = round(len(readings) * _LIKELY_SHARE) if sweep_s > _BLOCKAGE_S else 0
        likely = heapq.nlargest(count, readings, key=lambda reading: reading.level_db)
        self._likely = sorted(each.pair for each in likely if each.is_heard)  # BS beam by BS beam

    @override
    def search(self, failed: Pair, usable_db: float, misses: Sequence[Reading]) -> Batches:
        for pairs in super().search(failed, usable_db, misses):
            yield list(dict.fromkeys([*self._likely, *pairs]))

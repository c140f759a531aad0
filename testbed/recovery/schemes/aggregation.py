"""`aggregation`: serve on two pairs at once."""

from collections.abc import Sequence

from typing_extensions import override

from testbed.core.readings import Pair, Purpose, Reading, strongest
from testbed.recovery.scheme import Batches, Scheme

_SAME_PATH_BEAMS = 3


class Aggregation(Scheme):
    """Serves on a second pair too whenever that helps, and searches as `adjacent` does.

    The second pair is the best that it has read on another path than the serving one.
    """

    defaults = {}

    def __init__(self) -> None:
        self.reset()

    @override
    def reset(self) -> None:
        self._serving: Reading | None = None
        self._second: Reading | None = None

    @override
    def observe(self, readings: Sequence[Reading], purpose: Purpose) -> None:
        if purpose == "sweep":
            self._serving = strongest(readings)
            self._second = strongest(
                [each for each in readings if self._is_apart(each.pair)] or readings
            )
        elif purpose == "monitor":
            before, self._serving = self._serving, readings[0]
            if before and self._is_apart(before.pair):
                self._second = before  # the path that was just left is the likeliest to return

    @override
    def partner(self) -> Pair | None:
        return self._second.pair if self._second else None

    @override
    def search(self, failed: Pair, usable_db: float, misses: Sequence[Reading]) -> Batches:
        return self.singly(failed, [self._second.pair] if self._second else [], self.around(failed))

    def _is_apart(self, pair: Pair) -> bool:
        assert self._serving
        return self.context.layout.beams_apart(pair, self._serving.pair) > _SAME_PATH_BEAMS

"""What `backup` and `aggregation` share: they keep a second pair, and pay to watch it."""

from collections.abc import Sequence

from typing_extensions import override

from testbed.core.readings import Pair, Purpose, Reading, strongest
from testbed.recovery.scheme import Scheme

_SAME_PATH_BEAMS = 3


class SecondPair(Scheme):
    """Holds the best pair it has read that lies on another path than the serving one."""

    defaults = {}

    def __init__(self) -> None:
        self.reset()

    @override
    def reset(self) -> None:
        self._serving: Reading | None = None
        self._second: Reading | None = None
        self._ticks = 0

    @override
    def observe(self, readings: Sequence[Reading], purpose: Purpose) -> None:
        if purpose == "sweep":
            self._serving = strongest(readings)
            self._second = strongest(
                [each for each in readings if self._is_apart(each.pair)] or readings
            )
        elif purpose == "monitor":
            before, self._serving = self._serving, readings[0]
            self._ticks += 1
            if before and self._is_apart(before.pair):
                self._second = before  # the path that was just left is the likeliest to return
        elif purpose == "upkeep" and self._second:
            (read,) = readings
            if read.pair == self._second.pair or read.level_db > self._second.level_db:
                self._second = read

    def _is_apart(self, pair: Pair) -> bool:
        assert self._serving
        return self.context.layout.beams_apart(pair, self._serving.pair) > _SAME_PATH_BEAMS

"""`backup`: keep watch on a second pair, and try it first."""

from collections import deque
from collections.abc import Iterator, Sequence
from itertools import islice

from typing_extensions import override

from testbed.core.readings import Pair, Reading
from testbed.recovery.scheme import Batches
from testbed.recovery.schemes.second_pair import SecondPair

_WATCH_EVERY = 4  # readings of the serving pair
_NEIGHBOURS = 9


class Backup(SecondPair):
    """Follows the second pair with an occasional probe, and tries it and its neighbours first."""

    def __init__(self) -> None:
        super().__init__()
        self._round: deque[Pair] = deque()

    @override
    def upkeep(self) -> Sequence[Pair]:
        if self._second is None or self._ticks % _WATCH_EVERY:
            return ()
        if not self._round:
            self._round.extend(islice(self.around(self._second.pair), 5))
        return [self._round.popleft()]

    @override
    def search(self, failed: Pair, usable_db: float, misses: Sequence[Reading]) -> Batches:
        self._round.clear()
        second: Iterator[Pair] = self.around(self._second.pair) if self._second else iter(())
        near = self.around(failed)
        return self.singly(
            failed,
            islice(second, 1),
            islice(near, _NEIGHBOURS),
            islice(second, 4 * _NEIGHBOURS),
            near,
        )

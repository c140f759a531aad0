"""`aggregation`: serve on two pairs at once."""

from collections.abc import Sequence

from typing_extensions import override

from testbed.core.readings import Pair, Reading
from testbed.recovery.scheme import Batches
from testbed.recovery.schemes.second_pair import SecondPair


class Aggregation(SecondPair):
    """Serves on the second pair too whenever that helps, and searches as `adjacent` does."""

    @override
    def partner(self) -> Pair | None:
        return self._second.pair if self._second else None

    @override
    def search(self, failed: Pair, usable_db: float, misses: Sequence[Reading]) -> Batches:
        return self.singly(failed, [self._second.pair] if self._second else [], self.around(failed))

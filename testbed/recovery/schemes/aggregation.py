"""`aggregation`: serve on two pairs at once."""

from collections.abc import Sequence

from testbed.core.readings import Pair, Reading
from testbed.recovery.schemes.base import Proposals
from testbed.recovery.schemes.second_pair import SecondPair


class Aggregation(SecondPair):
    """Serves on the second pair too whenever that helps, and searches as `adjacent` does."""

    def partner(self) -> Pair | None:
        return self._second.pair if self._second else None

    def search(self, failed: Pair, usable_db: float, misses: Sequence[Reading]) -> Proposals:
        return self.singly(failed, [self._second.pair] if self._second else [], self.around(failed))

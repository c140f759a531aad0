"""`adjacent`: work outward from the failed pair."""

from collections.abc import Sequence

from testbed.core.readings import Pair, Reading
from testbed.recovery.schemes.base import Proposals, Search


class Adjacent(Search):
    """Works outward from the failed pair, and takes the first usable."""

    def search(self, failed: Pair, usable_db: float, misses: Sequence[Reading]) -> Proposals:
        return self.singly(failed, self.around(failed))

"""`adjacent`: work outward from the failed pair."""

from collections.abc import Sequence

from typing_extensions import override

from testbed.core.readings import Pair, Reading
from testbed.recovery.scheme import Batches, Scheme


class Adjacent(Scheme):
    """Works outward from the failed pair, and takes the first usable one."""

    defaults = {}
    needs_sweep = False

    @override
    def search(self, failed: Pair, usable_db: float, misses: Sequence[Reading]) -> Batches:
        return self.singly(failed, self.around(failed))

"""`last-good`: try the pairs that served before."""

from collections.abc import Sequence

from typing_extensions import override

from testbed.core.readings import Pair, Purpose, Reading
from testbed.recovery.scheme import Batches, Scheme

_REMEMBERED = 16


class LastGood(Scheme):
    """Tries the pairs that served most recently, and then works outward from the failed one."""

    defaults = {}
    needs_sweep = False

    def __init__(self) -> None:
        self._served: list[Pair] = []

    @override
    def reset(self) -> None:
        self._served = []

    @override
    def observe(self, readings: Sequence[Reading], purpose: Purpose) -> None:
        if purpose == "monitor" and self._served[:1] != [pair := readings[0].pair]:
            self._served = [pair, *(each for each in self._served if each != pair)][:_REMEMBERED]

    @override
    def search(self, failed: Pair, usable_db: float, misses: Sequence[Reading]) -> Batches:
        return self.singly(failed, self._served, self.around(failed))

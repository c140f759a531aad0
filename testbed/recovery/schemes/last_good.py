"""`last-good`: try the pairs that served before."""

from collections.abc import Sequence

from testbed.core.readings import Pair, Purpose, Reading
from testbed.phy.layout import Layout
from testbed.recovery.schemes.base import Proposals, Search

_REMEMBERED = 16


class LastGood(Search):
    """Tries the pairs that served most recently, and then works outward from the failed one."""

    def __init__(self, layout: Layout) -> None:
        super().__init__(layout)
        self._served: list[Pair] = []

    def reset(self) -> None:
        self._served = []

    def observe(self, readings: Sequence[Reading], purpose: Purpose) -> None:
        if purpose == "monitor" and self._served[:1] != [pair := readings[0].pair]:
            self._served = [pair, *(each for each in self._served if each != pair)][:_REMEMBERED]

    def search(self, failed: Pair, usable_db: float, misses: Sequence[Reading]) -> Proposals:
        return self.singly(failed, self._served, self.around(failed))

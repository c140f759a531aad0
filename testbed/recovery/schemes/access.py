"""`access`: search as first access does."""

from collections.abc import Sequence

from typing_extensions import override

from testbed.core.readings import Pair, Purpose, Reading
from testbed.recovery.access import FirstAccess
from testbed.recovery.access_probes import access_pairs
from testbed.recovery.scheme import Batches, Scheme


class Access(Scheme):
    """Probes the pair that best explains the failing reading and the misses, by the patterns."""

    defaults = {}
    needs_sweep = False

    def __init__(self) -> None:
        self._latest: Reading | None = None
        self._unused: FirstAccess | None = self._new_access()

    @override
    def observe(self, readings: Sequence[Reading], purpose: Purpose) -> None:
        if purpose == "monitor":
            self._latest = readings[0]

    @override
    def anticipate(self, serving: Pair, usable_db: float, due_s: float) -> None:
        self._unused = self._unused or self._new_access()

    @override
    def search(self, failed: Pair, usable_db: float, misses: Sequence[Reading]) -> Batches:
        access = self._unused or self._new_access()
        self._unused = None
        if self._latest and self._latest.pair == failed:
            access.note(self._latest)
        return self.singly(failed, access_pairs(access, misses))

    def _new_access(self) -> FirstAccess:
        return FirstAccess(self.context.codebooks, self.context.rng)

"""`oracle`: a bound on what any scheme could do."""

from collections.abc import Callable, Sequence

from typing_extensions import override

from testbed.core.readings import Pair, Reading
from testbed.recovery.scheme import Batches, Scheme


class Oracle(Scheme):
    """Probes the best pair, which a replay tells it. No other scheme is told the true channel."""

    defaults = {}
    best_pair: Callable[[], Pair]

    @override
    def search(self, failed: Pair, usable_db: float, misses: Sequence[Reading]) -> Batches:
        while True:  # a reading of the best pair can still fall short, by its noise
            yield [self.best_pair()]

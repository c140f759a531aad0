"""`metaheuristic`: climb towards stronger readings."""

import heapq
from collections.abc import Iterator, Sequence
from itertools import count, islice

import numpy as np

from testbed.core.readings import Pair, Reading
from testbed.phy.layout import Layout
from testbed.recovery.schemes.base import Proposals, Search

_SAMPLES_BETWEEN_CLIMBS = 8


class Metaheuristic(Search):
    """Direct search: climb from the failed pair, then from the best of some scattered probes."""

    def __init__(self, layout: Layout, rng: np.random.Generator) -> None:
        super().__init__(layout)
        self._rng, self._pairs = rng, layout.pairs

    def search(self, failed: Pair, usable_db: float, misses: Sequence[Reading]) -> Proposals:
        return self.singly(failed, self.visits(failed, misses))

    def visits(self, failed: Pair, misses: Sequence[Reading]) -> Iterator[Pair]:
        """It climbs from any of `misses`, also from those that another scheme proposed."""
        seen, starts = {failed}, list[tuple[float, Pair]]()

        def take_in() -> None:
            for miss in misses[len(seen) - 1 :]:
                seen.add(miss.pair)
                heapq.heappush(starts, (-miss.level_db, miss.pair))

        def is_new(pair: Pair) -> bool:
            take_in()
            return pair not in seen

        scattered = (self._pairs[at] for at in self._rng.permutation(len(self._pairs)))
        here = failed
        for climbed in count(1):
            best_before = starts[0][0] if starts else 0
            yield from filter(is_new, self._layout.neighbours(here))
            take_in()
            if not starts or (climbed > 2 and starts[0][0] >= best_before):  # the climb has stalled
                yield from islice(filter(is_new, scattered), _SAMPLES_BETWEEN_CLIMBS)
                take_in()
            if not starts:
                return
            here = heapq.heappop(starts)[1]

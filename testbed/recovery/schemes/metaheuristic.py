"""`metaheuristic`: climb towards stronger readings."""

import heapq
from collections.abc import Iterator, Sequence
from itertools import count, islice

from typing_extensions import override

from testbed.core.readings import Pair, Reading
from testbed.recovery.scheme import Batches, Scheme

_SAMPLES_BETWEEN_CLIMBS = 8


class Metaheuristic(Scheme):
    """Direct search: climb from the failed pair, then from the best of some scattered probes."""

    defaults = {}
    needs_sweep = False

    @override
    def search(self, failed: Pair, usable_db: float, misses: Sequence[Reading]) -> Batches:
        return self.singly(failed, self.visits(failed, misses))

    def visits(self, failed: Pair, misses: Sequence[Reading]) -> Iterator[Pair]:
        """Yield pairs to try, climbing from any of `misses`, even one that another scheme named."""
        pairs = self.context.layout.pairs
        seen = {failed}
        starts: list[tuple[float, Pair]] = []  # a heap, with the strongest miss on top

        def take_in() -> None:
            for miss in misses[len(seen) - 1 :]:
                seen.add(miss.pair)
                heapq.heappush(starts, (-miss.level_db, miss.pair))

        def is_new(pair: Pair) -> bool:
            take_in()
            return pair not in seen

        scattered = (pairs[at] for at in self.context.rng.permutation(len(pairs)))
        here = failed
        for climbed in count(1):
            best_before = starts[0][0] if starts else 0
            yield from filter(is_new, self.context.layout.neighbours(here))
            take_in()
            if not starts or (climbed > 2 and starts[0][0] >= best_before):  # the climb has stalled
                yield from islice(filter(is_new, scattered), _SAMPLES_BETWEEN_CLIMBS)
                take_in()
            if not starts:
                return
            here = heapq.heappop(starts)[1]

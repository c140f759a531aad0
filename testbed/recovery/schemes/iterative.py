"""`iterative`: descend a cascaded codebook."""

import heapq
from collections.abc import Sequence
from itertools import product

from typing_extensions import override

from testbed.core.readings import Pair, Reading
from testbed.phy.layout import Beams
from testbed.recovery.scheme import Batches, Scheme

_GAIN_PER_HALVING_DB = 3


class Iterative(Scheme):
    """Descends a cascaded codebook. It splits the most promising sector, so it backtracks."""

    defaults = {}
    needs_sweep = False
    uses_wide_beams = True

    def __init__(self) -> None:
        self._stages = [codebook.stages for codebook in self.context.codebooks]

    @override
    def search(self, failed: Pair, usable_db: float, misses: Sequence[Reading]) -> Batches:
        tried, open_ = {failed}, list[tuple[float, Pair]]()
        children = [Pair(*each) for each in product(*(stages[0] for stages in self._stages))]
        while True:
            for pair in (each for each in children if each not in tried):
                tried.add(pair)
                yield [pair]
                if not self.context.grid.holds(pair):
                    promise_db = misses[-1].level_db + _GAIN_PER_HALVING_DB * self._splits_left(
                        pair
                    )
                    heapq.heappush(open_, (-promise_db, pair))
            if not open_:
                return
            parent = heapq.heappop(open_)[1]
            within = map(
                _within, parent, self._stages, (self.context.layout.bs, self.context.layout.ms)
            )
            children = [Pair(*each) for each in product(*within)]

    def _splits_left(self, pair: Pair) -> int:
        ends = zip(pair, self._stages, strict=True)
        return sum(len(stages) - 1 - _stage_of(beam, stages) for beam, stages in ends)


def _stage_of(beam: int, stages: Sequence[range]) -> int:
    return next(number for number, stage in enumerate(stages) if beam in stage)


def _within(beam: int, stages: Sequence[range], beams: Beams) -> list[int]:
    """The next stage's beam in the middle of a sector, and the two on its edges."""
    number = _stage_of(beam, stages)
    if number + 1 == len(stages):
        return [beam]
    wide, narrow = stages[number], stages[number + 1]
    if not beams.is_ring:  # a sector's beams lie side by side, and its ends do not meet
        centre = (wide.index(beam) + 0.5) * len(narrow) / len(wide) - 0.5
        reach = len(narrow) / len(wide) / 2 + 0.25
        return [each for at, each in enumerate(narrow) if abs(at - centre) <= reach]
    middle = round(wide.index(beam) * len(narrow) / len(wide))
    return [narrow[(middle + step) % len(narrow)] for step in (0, 1, -1)]

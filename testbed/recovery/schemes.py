"""The plain searches, and the defaults that every scheme builds on."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import chain

import numpy as np

from testbed.core.readings import Grid, Pair, Purpose, Reading

Proposals = Iterator[Sequence[Pair]]


class Search:
    """A scheme that remembers nothing, watches nothing and serves on one pair."""

    def __init__(self, grid: Grid) -> None:
        self._grid = grid
        steps = np.array(grid.pairs())
        distance = np.square(np.minimum(steps, np.array(grid) - steps)).sum(axis=1)
        self._outward: list[list[int]] = steps[distance.argsort(kind="stable")].tolist()

    def reset(self) -> None:
        pass

    def observe(self, readings: Sequence[Reading], purpose: Purpose) -> None:
        pass

    def upkeep(self) -> Sequence[Pair]:
        return ()

    def anticipate(self, serving: Pair, usable_db: float, due_s: float) -> None:
        pass

    def combine(self, reading: Reading) -> Reading:
        return reading

    def around(self, centre: Pair) -> Iterator[Pair]:
        """Every pair, outward from `centre` by circular index distance."""
        return (self.moved(centre, *step) for step in self._outward)

    def moved(self, pair: Pair, bs_step: int, ms_step: int) -> Pair:
        bs_beams, ms_beams = self._grid
        return Pair((pair.bs + bs_step) % bs_beams, (pair.ms + ms_step) % ms_beams)

    def singly(self, failed: Pair, *orders: Iterable[Pair]) -> Proposals:
        """The pairs of `orders`, one at a time and none twice."""
        tried = {failed}
        for pair in chain(*orders):
            if pair not in tried:
                tried.add(pair)
                yield [pair]


class Exhaustive(Search):
    """Sweeps every pair and takes the best."""

    def search(self, failed: Pair, usable_db: float, misses: Sequence[Reading]) -> Proposals:
        yield self._grid.pairs()


class Adjacent(Search):
    """Works outward from the failed pair, and takes the first usable."""

    def search(self, failed: Pair, usable_db: float, misses: Sequence[Reading]) -> Proposals:
        return self.singly(failed, self.around(failed))

"""The schemes that need no model."""

from collections.abc import Iterator, Sequence

import numpy as np

from testbed.core.readings import Grid, Pair, Reading


class _Memoryless:
    def __init__(self, grid: Grid) -> None:
        self._grid = grid

    def reset(self) -> None:
        pass

    def observe(self, reading: Reading) -> None:
        pass


class Exhaustive(_Memoryless):
    """Sweeps every pair and takes the best."""

    def search(
        self, failed: Pair, usable_db: float, misses: Sequence[Reading]
    ) -> Iterator[Sequence[Pair]]:
        yield self._grid.pairs()


class Adjacent(_Memoryless):
    """Works outward from the failed pair by circular index distance, and takes the first usable."""

    def __init__(self, grid: Grid) -> None:
        super().__init__(grid)
        steps = np.array(grid.pairs())
        distance = np.square(np.minimum(steps, np.array(grid) - steps)).sum(axis=1)
        self._steps: list[list[int]] = steps[distance.argsort(kind="stable")[1:]].tolist()

    def search(
        self, failed: Pair, usable_db: float, misses: Sequence[Reading]
    ) -> Iterator[Sequence[Pair]]:
        bs_beams, ms_beams = self._grid
        for bs_step, ms_step in self._steps:
            yield [Pair((failed.bs + bs_step) % bs_beams, (failed.ms + ms_step) % ms_beams)]

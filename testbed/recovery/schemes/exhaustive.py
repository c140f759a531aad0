"""`exhaustive`: sweep every pair."""

from collections.abc import Sequence

from testbed.core.readings import Pair, Reading
from testbed.phy.layout import Layout
from testbed.recovery.schemes.base import Proposals, Search

_GOLDEN_RATIO = 0.618034  # its multiples fill a range evenly


class Exhaustive(Search):
    """Sweeps every pair and takes the best.

    Each sweep starts on another BS beam, so that those cut short still cover every pair in time.
    """

    def __init__(self, layout: Layout) -> None:
        super().__init__(layout)
        self._sweeps = 0

    def search(self, failed: Pair, usable_db: float, misses: Sequence[Reading]) -> Proposals:
        first_beam = int(self._sweeps * _GOLDEN_RATIO % 1 * self._grid.bs_beams)
        self._sweeps += 1
        pairs, first = self._layout.pairs, first_beam * self._grid.ms_beams
        yield pairs[first:] + pairs[:first]

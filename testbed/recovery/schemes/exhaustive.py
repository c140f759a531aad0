"""`exhaustive`: sweep every pair."""

from collections.abc import Sequence

from typing_extensions import override

from testbed.core.readings import Pair, Reading
from testbed.recovery.scheme import Batches, Scheme

_GOLDEN_RATIO = 0.618034  # its multiples fill a range evenly


class Exhaustive(Scheme):
    """Sweeps every pair and takes the best.

    Each sweep starts on another BS beam, so that those cut short still cover every pair in time.
    """

    defaults = {}
    needs_sweep = False

    def __init__(self) -> None:
        self._sweeps = 0

    @override
    def search(self, failed: Pair, usable_db: float, misses: Sequence[Reading]) -> Batches:
        first_beam = int(self._sweeps * _GOLDEN_RATIO % 1 * self.context.grid.bs_beams)
        self._sweeps += 1
        pairs = self.context.layout.pairs
        first = first_beam * self.context.grid.ms_beams
        yield pairs[first:] + pairs[:first]

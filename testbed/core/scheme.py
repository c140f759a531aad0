"""What the loop asks of a scheme."""

from collections.abc import Iterator, Sequence
from typing import Protocol

from testbed.core.readings import Pair, Purpose, Reading


class Scheme(Protocol):
    """A way to choose which pairs to probe when the link fails."""

    def reset(self) -> None:
        """A new episode starts: earlier readings say nothing about it."""

    def observe(self, readings: Sequence[Reading], purpose: Purpose) -> None:
        """The serving pair, its own upkeep, a sweep, or as "search" the pair that recovered."""

    def upkeep(self) -> Sequence[Pair]:
        """Pairs to probe after each reading of the serving pair. They are charged to the scheme."""

    def anticipate(self, serving: Pair, usable_db: float, due_s: float) -> None:
        """Get ready, while there is time, for the reading at `due_s` to fail."""

    def partner(self) -> Pair | None:
        """A second pair to serve on. The loop reads it at each step, and adds it if that helps."""

    def search(
        self, failed: Pair, usable_db: float, misses: Sequence[Reading]
    ) -> Iterator[Sequence[Pair]]:
        """Propose batches of pairs. The loop settles on a batch's best pair if it carries the link.

        Otherwise it appends the batch's readings to `misses` before it asks for the next.
        """

"""The defaults that every scheme builds on."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import chain

from testbed.core.readings import Pair, Purpose, Reading
from testbed.phy.layout import Layout

Proposals = Iterator[Sequence[Pair]]


class Search:
    """A scheme that remembers nothing, watches nothing and serves on one pair."""

    def __init__(self, layout: Layout) -> None:
        self._layout, self._grid = layout, layout.grid

    def reset(self) -> None:
        pass

    def observe(self, readings: Sequence[Reading], purpose: Purpose) -> None:
        pass

    def upkeep(self) -> Sequence[Pair]:
        return ()

    def anticipate(self, serving: Pair, usable_db: float, due_s: float) -> None:
        pass

    def partner(self) -> Pair | None:
        return None

    def around(self, centre: Pair) -> Iterator[Pair]:
        """Every pair, outward from `centre` by the angles between the beams."""
        return self._layout.around(centre)

    def singly(self, failed: Pair, *orders: Iterable[Pair]) -> Proposals:
        """The pairs of `orders`, one at a time and none twice."""
        tried = {failed}
        for pair in chain(*orders):
            if pair not in tried:
                tried.add(pair)
                yield [pair]

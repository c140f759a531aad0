"""`backup`: refine the serving pair, keep watch on other paths, and turn to those first."""

import heapq
from collections.abc import Iterator, Sequence

import numpy as np
from typing_extensions import override

from testbed.core.readings import Pair, Purpose, Reading, strongest
from testbed.recovery.scheme import Batches
from testbed.recovery.schemes.followed_path import FollowedPath
from testbed.recovery.schemes.refine import Refine, Turn

_PATHS = 3  # besides the serving one
_SIDE_LOBE_MARGIN_DB = 4
_CONSIDERED = 256  # of a sweep's or a search's readings, the strongest


class Backup(Refine):
    """Shares its budget between the serving path and three others, and moves to the strongest.

    It learns of those paths from the opening sweep, from its searches, and by leaving them.
    """

    needs_sweep = True

    def __init__(self) -> None:
        super().__init__()
        self._overlap_db = [10 * np.log10(end.patterns.overlap) for end in self.context.codebooks]

    @override
    def reset(self) -> None:
        super().reset()
        self._others: list[FollowedPath] = []
        self._misses: Sequence[Reading] = ()
        self._spare_probes = 0

    @override
    def observe(self, readings: Sequence[Reading], purpose: Purpose) -> None:
        super().observe(readings, purpose)
        if purpose == "sweep":
            self._add_paths(self._serve_on(strongest(readings)), readings)
        elif readings[0].level_db >= self.context.link.threshold_db:
            self._serve_on(readings[0])  # a path that fails is remembered as it was before

    @override
    def search(self, failed: Pair, usable_db: float, misses: Sequence[Reading]) -> Batches:
        self._misses = misses
        others = [path.best.pair for path in _strongest_first(self._others)]
        beside = map(self.context.layout.neighbours, [failed, *others])
        return self.singly(failed, others, *beside, self.fallback(failed, usable_db, misses))

    @override
    def _serve_on(self, serving: Reading) -> FollowedPath:
        left = self._path
        if left and left.best.pair != serving.pair:
            known = (each for each in self._others if each.best.pair == serving.pair)
            self._path = next(known, None)
            self._others.append(left)
        path = super()._serve_on(serving)
        self._others = [each for each in self._others if self._are_apart(each.best, serving)]
        if path is not left:
            self._add_paths(path, self._misses)
            self._misses = ()
        return path

    @override
    def _turns(self, path: FollowedPath) -> Iterator[Turn]:
        """Every second spare probe goes to another path: to its best pair, and next time beside."""
        if self._others and path.faded_s == path.best.time_s:  # the next best may now be better
            other = _strongest_first(self._others)[0]
            yield other, other.best.pair
        while not path.is_settled or self._has_spare_probes():
            self._spare_probes += path.is_settled
            watches, is_serving_turn = divmod(self._spare_probes, 2)
            if is_serving_turn or not path.is_settled or not self._others:
                yield path, path.next_neighbour()
            else:
                rounds, at = divmod(watches, len(self._others))
                other = self._others[at]
                yield other, other.next_neighbour() if rounds % 2 else other.best.pair

    def _add_paths(self, serving: FollowedPath, readings: Sequence[Reading]) -> None:
        """Keep the strongest paths, of those already known and those that `readings` show."""
        layout = self.context.layout
        heard = (each for each in readings if each.status == "detected")
        narrow = (each for each in heard if layout.grid.holds(each.pair))
        paths, found = [serving, *self._others], 0
        for reading in heapq.nlargest(_CONSIDERED, narrow, key=lambda each: each.level_db):
            if found < _PATHS and not any(self._explains(each.best, reading) for each in paths):
                paths.append(FollowedPath(layout, reading))
                found += 1
        self._others = _strongest_first(paths[1:])[:_PATHS]

    def _explains(self, known: Reading, other: Reading) -> bool:
        """Whether `other` may be no more than the flank or a side lobe of the path `known`."""
        ends = zip(self._overlap_db, other.pair, known.pair, strict=True)
        leak_db = sum(overlap_db.item(beam, best) for overlap_db, beam, best in ends)
        is_faint = other.level_db < known.level_db + leak_db + _SIDE_LOBE_MARGIN_DB
        return is_faint or not self._are_apart(known, other)

    def _are_apart(self, one: Reading, other: Reading) -> bool:
        return self.context.layout.beams_apart(one.pair, other.pair) > 1


def _strongest_first(paths: list[FollowedPath]) -> list[FollowedPath]:
    return sorted(paths, key=lambda path: -path.best.level_db)

"""`refine`: NR's refinement of neighbouring beams, its procedures P2 and P3."""

from collections.abc import Iterator, Sequence

from typing_extensions import override

from testbed.core.readings import Pair, Reading
from testbed.recovery.scheme import Batches
from testbed.recovery.schemes.followed_path import FollowedPath
from testbed.recovery.schemes.with_search import WithSearch

Turn = tuple[FollowedPath, Pair]  # a pair to probe, and the path that is told of its reading

_RESERVE_SHARE = 0.25  # of what can be saved up, which is kept for climbing


class Refine(WithSearch):
    """Reads the serving pair's neighbours in turn, and moves to one that is stronger.

    After a move, a fade or a recovery it climbs at once, with probes that it has saved up.
    """

    needs_sweep = False

    def __init__(self) -> None:
        super().__init__()
        self.reset()

    @override
    def reset(self) -> None:
        super().reset()
        self._path: FollowedPath | None = None
        self._asking: FollowedPath | None = None

    @override
    def look_around(self, serving: Reading, readings: Sequence[Reading]) -> Batches:
        for path, pair in self._turns(self._serve_on(serving)):
            self._asking = path
            yield [pair]
            self._take_in(readings[-1])

    @override
    def prefer(self, readings: Sequence[Reading]) -> Pair:
        self._take_in(readings[-1])  # if the budget ran out, `look_around` has not seen it
        return super().prefer(readings)

    @override
    def search(self, failed: Pair, usable_db: float, misses: Sequence[Reading]) -> Batches:
        return self.singly(failed, self.fallback(failed, usable_db, misses))

    def _serve_on(self, serving: Reading) -> FollowedPath:
        if self._path and self._path.best.pair == serving.pair:
            self._path.note(serving)
        else:
            self._path = FollowedPath(self.context.layout, serving)
        return self._path

    def _turns(self, path: FollowedPath) -> Iterator[Turn]:
        while not path.is_settled or self._has_spare_probes():
            yield path, path.next_neighbour()

    def _has_spare_probes(self) -> bool:
        link = self.context.link
        return link.saved_probes > _RESERVE_SHARE * link.most_saved

    def _take_in(self, reading: Reading) -> None:
        if self._asking:
            self._asking.note(reading)
        self._asking = None

"""The order in which pairs are tried after a failure: the scheme's own, and then a survey."""

import heapq
from collections.abc import Iterator, Sequence
from itertools import chain, islice

from testbed.core.readings import Pair, Reading
from testbed.phy.layout import Layout
from testbed.recovery.access_probes import NewAccess, access_pairs, usual_probes
from testbed.recovery.scheme import Scheme

_FEWEST_TRIES = 32  # that a scheme gets before a survey takes over
_FEWEST_CLIMBS = 16


class Candidates:
    """Gives the next pairs to try, and keeps each serving pair's latest reading in `latest`.

    A survey reads the coarse pairs and climbs from the strongest. It shows whether any pair is
    usable for about a third of a sweep, so a scheme is given as many tries as the coarse pairs.
    In an outage, `access` goes ahead of each survey, because it finds a strong pair far sooner.
    """

    def __init__(self, layout: Layout, access: NewAccess | None = None) -> None:
        self.latest: dict[Pair, Reading] = {}
        self._coarse_count = layout.coarse_count
        self._layout = layout
        self._access = access
        self._surveys = 0
        self._misses: list[Reading] = []
        self._batches: Iterator[Sequence[Pair]] = iter(())

    def ask(self, scheme: Scheme, failed: Pair, usable_db: float) -> None:
        """Start with the pairs that `scheme` names as replacements for `failed`."""
        self._batches = self._from_scheme(scheme, failed, usable_db)

    def survey_again(self) -> None:
        """Forget the readings so far, which are out of date, and start a new survey."""
        self.latest = {}
        self._batches = chain(self._first_access(), self._survey())

    def next_batch(self) -> Sequence[Pair]:
        """Return the next pairs, or none at the end. Give their readings to `missed` afterwards."""
        return next(self._batches, ())

    def missed(self, readings: Sequence[Reading]) -> None:
        """Pass the readings of the last batch back to whatever named it."""
        self._misses += readings

    def note(self, readings: Sequence[Reading]) -> None:
        """Keep these as their pairs' latest readings. Wide beams cannot serve, so are left out."""
        holds = self._layout.grid.holds
        self.latest.update((each.pair, each) for each in readings if holds(each.pair))

    def strongest(self, count: int, other_than: Pair | None) -> list[Reading]:
        """Return the `count` strongest latest readings, leaving out one pair."""
        others = (each for each in self.latest.values() if each.pair != other_than)
        return heapq.nlargest(count, others, key=lambda reading: reading.level_db)

    def _from_scheme(
        self, scheme: Scheme, failed: Pair, usable_db: float
    ) -> Iterator[Sequence[Pair]]:
        for batch in scheme.search(failed, usable_db, self._misses):
            yield batch
            if len(self._misses) >= max(self._coarse_count, _FEWEST_TRIES):
                break
        yield from self._survey()

    def _first_access(self) -> Iterator[Sequence[Pair]]:
        count = usual_probes(self._layout)
        if self._access and count < self._coarse_count:  # on a small grid the survey is as quick
            self._misses = []
            for pair in islice(access_pairs(self._access(), self._misses), count):
                yield [pair]

    def _survey(self) -> Iterator[Sequence[Pair]]:
        self._misses = []  # the scheme's list stays as the scheme left it
        self._surveys += 1
        for row in self._layout.coarse(self._surveys - 1):
            if untried := [pair for pair in row if pair not in self.latest]:
                yield untried
        for pair in islice(self._climb(), max(self._coarse_count // 4, _FEWEST_CLIMBS)):
            yield [pair]

    def _climb(self) -> Iterator[Pair]:
        """Yield an untried neighbour of the strongest pair that still has one, again and again."""
        heard = [(-each.level_db, each.pair) for each in self.latest.values() if each.is_heard]
        heapq.heapify(heard)
        while heard:
            beside = self._layout.neighbours(heard[0][1])
            if (pair := next((each for each in beside if each not in self.latest), None)) is None:
                heapq.heappop(heard)
                continue
            yield pair
            if (reading := self.latest[pair]).is_heard:
                heapq.heappush(heard, (-reading.level_db, pair))

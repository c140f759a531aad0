"""The record of a place: which paths have been seen there together."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from testbed.core.interfaces import Real
from testbed.predictor.beam_relations import PairRelations
from testbed.predictor.known_paths import KnownPath, KnownPaths

HINTS = 4
KEPT = 512  # sightings for each BS beam; newer ones replace the oldest
# A sighting: one path's MS beam and level, another's beams and level, and how much it counts.
_MS, _LEVEL, _OTHER_BS, _OTHER_MS, _OTHER_LEVEL, _WEIGHT = range(FIELDS := 6)
_TOGETHER_S = 4.0
_RECORD_EVERY_S = 1.5
_OTHER_ANCHORS = 2
_ALIKE_DB = 4.0
_DOUBT = 4.0  # the weight of sightings at which half of their votes are believed
_ENOUGH_TO_JUDGE = 25.0
_JUDGED_OVER = 12  # finds
_USUAL_TRUST = 0.7
_MOVED_BELOW = 0.55
_FADED = 0.1


class Hints(NamedTuple):
    """What the record says of where paths are now."""

    maps: Real
    """`HINTS` x pairs: votes by the serving path, by others, by the MS's heading, and blurred."""
    weight: float
    """Of the sightings that they rest on."""
    trust: float
    """How much more often than usual they have been right."""


class Place:
    """Sightings of two paths at once, filed under the BS beam of one.

    The BS stays put, so that beam and its level say roughly where the MS is. The other path's MS
    beam is used relative to the first's, so it does not matter which way the MS faces.
    `trust` is the share of recent new paths that the record foresaw. Below `moved_below`, the place
    is taken to have changed.
    """

    def __init__(self, relations: PairRelations, moved_below: float = _MOVED_BELOW) -> None:
        self.sightings = np.zeros((relations.bs.count, KEPT, FIELDS), np.float32)
        self.counts = np.zeros(relations.bs.count, np.int64)
        self.trust = _USUAL_TRUST
        self._moved_below = moved_below
        self.relations = relations

    @property
    def is_trusted(self) -> bool:
        """Whether the record foresees new paths as often as one usually does."""
        return self.trust >= _USUAL_TRUST

    def arrays(self) -> dict[str, NDArray[Any]]:
        """Return the record as the arrays of a model file, oldest sighting first."""
        rows = [
            np.roll(row[: min(count, KEPT)], -count * (count > KEPT), axis=0)
            for row, count in zip(self.sightings, self.counts, strict=True)
        ]
        return {
            "place.sightings": np.concatenate(rows),
            "place.counts": np.minimum(self.counts, KEPT),
            "place.trust": np.array([self.trust]),
        }

    def restore(self, arrays: Mapping[str, NDArray[Any]]) -> None:
        """Take up what `arrays` returned. Raise ValueError if it cannot be this array's record."""
        rows, counts, trust = (arrays[f"place.{name}"] for name in ("sightings", "counts", "trust"))
        bs_count, ms_count = self.relations.shape
        if not (
            counts.shape == self.counts.shape
            and counts.dtype.kind == "i"
            and 0 <= counts.min() <= counts.max() <= KEPT
            and rows.shape == (counts.sum(), FIELDS)
            and np.isfinite(rows).all()
            and (rows[:, [_MS, _OTHER_BS, _OTHER_MS, _WEIGHT]] >= 0).all()
            and (rows[:, [_MS, _OTHER_BS, _OTHER_MS]] < (ms_count, bs_count, ms_count)).all()
            and 0 <= trust.item() <= 1
        ):
            raise ValueError("it is damaged")
        self.counts, self.trust = counts.astype(np.int64), trust.item()
        self.sightings[np.arange(KEPT) < counts[:, None]] = rows

    def watch(self, known: KnownPaths, time_s: float) -> None:
        """Record each path that was strong in the step at `time_s` with those seen lately."""
        seen = [
            path
            for path in known.paths
            if time_s - path.strong_s < _TOGETHER_S and not path.is_swept and path.peak_db > -2
        ]
        for path in seen:
            if path.strong_s == time_s and time_s - path.recorded_s > _RECORD_EVERY_S:
                path.recorded_s = time_s
                for other in seen:
                    if other is not path:
                        self.record(path, other)

    def record(self, one: KnownPath, other: KnownPath) -> None:
        """Record that two paths were there together."""
        for first, second in (one, other), (other, one):
            row = first.ms_now, first.peak_db, second.bs, second.ms_now, second.peak_db, 1
            self.sightings[first.bs, self.counts[first.bs] % KEPT] = row
            self.counts[first.bs] += 1

    def anchors(self, known: KnownPaths, time_s: float) -> list[KnownPath]:
        """Choose the paths by which to look the record up: the serving one, then others."""
        if known.serving is None:
            return []
        others = [
            path
            for path in known.paths
            if path is not known.serving and time_s - path.strong_s < _TOGETHER_S
        ]
        others.sort(key=lambda path: -path.peak_db)
        return [known.serving, *others[:_OTHER_ANCHORS]]

    def hints(self, anchors: list[KnownPath], ranking: Real | None = None) -> Hints:
        """Return where paths have been seen along with the `anchors`.

        `ranking` gives more votes, which add up to 1: those of a network that knows the place.
        """
        bs, ms = self.relations.bs, self.relations.ms
        # By the serving path, by the others, and by the serving path with the MS facing as now.
        votes = np.zeros((3, bs.count * ms.count), np.float32)
        weights = [self._vote(votes, path, is_serving=not at) for at, path in enumerate(anchors)]
        weight = weights[0] if weights else 0
        if ranking is not None:
            votes[::2] = (weight * votes[::2] + _ENOUGH_TO_JUDGE * ranking) / (
                weight := weight + _ENOUGH_TO_JUDGE
            )
        grid = votes.reshape(3, bs.count, ms.count)
        hints = np.empty((HINTS, bs.count, ms.count), np.float32)
        hints[:3] = bs.blur**2 @ grid @ ms.blur**2
        hints[3] = 10 * bs.wide_blur @ (grid[0] + grid[1]) @ ms.wide_blur.T
        maps = np.log1p(100 * hints.reshape(HINTS, -1)) / 2
        return Hints(maps, weight, (self.trust - _USUAL_TRUST) * (weight > 0))

    def judge(self, hints: Hints, found: int) -> bool:
        """Note that a new path was found at a pair's index. Return whether the place has changed.

        If it has, all sightings so far count for much less.
        """
        if hints.weight < _ENOUGH_TO_JUDGE:
            return False
        was_foreseen = hints.maps[3, found] > max(np.mean(hints.maps[3]), 0.5)
        self.trust += (float(was_foreseen) - self.trust) / _JUDGED_OVER
        if self.trust >= self._moved_below:
            return False
        self.sightings[..., _WEIGHT] *= _FADED
        self.trust = (_USUAL_TRUST + self._moved_below) / 2
        return True

    def _vote(self, votes: Real, anchor: KnownPath, is_serving: bool) -> float:
        """Add one anchor's votes, and return the weight of the sightings that they rest on."""
        bs, ms = self.relations.bs, self.relations.ms
        beams = np.flatnonzero(bs.is_near[anchor.bs])
        if not (most := min(self.counts[beams].max(), KEPT)):
            return 0
        rows = self.sightings[beams, :most]
        unlike = (rows[..., _LEVEL] - anchor.peak_db) / _ALIKE_DB
        weights = rows[..., _WEIGHT] * bs.blur[anchor.bs, beams, None] / (1 + unlike**2)
        total = float(weights.sum())
        weights *= (rows[..., _OTHER_LEVEL] + 3).clip(1, 16) / (8 * (total + _DOUBT))
        then, other_bs, other_ms = (rows[..., at].astype(int) for at in (_MS, _OTHER_BS, _OTHER_MS))
        turn_deg = np.rint(ms.left_deg[:, anchor.ms_now]).astype(int) % 360
        turned = other_bs * ms.count + ms.turned_like[turn_deg[then], other_ms]
        size = votes.shape[1]
        votes[0 if is_serving else 1] += np.bincount(turned.ravel(), weights.ravel(), size)
        if is_serving:
            weights *= 2 * ms.blur[anchor.ms_now, then]
            votes[2] += np.bincount(turned.ravel(), weights.ravel(), size)
        return total

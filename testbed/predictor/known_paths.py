"""The propagation paths that a scheme has come across, and how far the MS has turned since."""

import math
from dataclasses import dataclass, replace

import numpy as np

from testbed.core.interfaces import Real
from testbed.core.readings import Pair
from testbed.predictor.beam_relations import PairRelations

MOST_PATHS = 10
# Levels are in dB above the workable SNR.
UNHEARD_DB = -17.0
_WEAKEST_DB = -4.0
_ABOVE_SIDE_LOBE_DB = 2.5
_SAME_PATH_DB = -7.0
_STALE_DB = 3.0  # what an old peak is marked down by, against a neighbour's new reading
_FRESH_S = 0.16
_RECENT_S = 0.5
_DRIFTS_S = 0.4, 2.5, 8.0  # how long each is remembered
_PEAK_FALLS_DB_S = 1.0
_WORTH_FALLS_DB = 3.0  # for each factor of e in the time since a path was last strong


@dataclass(slots=True)
class KnownPath:
    """One path. It was last strong on `bs` and `ms`, when the MS had turned by `turn_deg`."""

    bs: int
    ms: int
    turn_deg: float
    ms_now: int
    """The beam that it would be on now, if it has turned with the serving path."""
    level_db: float
    peak_db: float
    read_s: float
    strong_s: float
    change_db: float = 0
    """From the reading before the latest."""
    has_served: bool = False
    is_swept: bool = False
    """Whether only a sweep has seen it."""
    recorded_s: float = -math.inf


class KnownPaths:
    """Sorts readings into paths. A path follows its strongest pair, and side lobes make none."""

    def __init__(self, relations: PairRelations) -> None:
        self.paths: list[KnownPath] = []
        self.serving: KnownPath | None = None
        self.turn_deg = 0.0
        self.drift = [0.0] * len(_DRIFTS_S)
        """The serving path's recent steps to the left: at the MS just now and lately, at the BS."""
        self._relations = relations

    def copy(self) -> "KnownPaths":
        """Return a copy that can be told of readings which may never come."""
        other = KnownPaths(self._relations)
        other.paths = [replace(each) for each in self.paths]
        other.serving = next(
            (new for old, new in zip(self.paths, other.paths, strict=True) if old is self.serving),
            None,
        )
        other.turn_deg, other.drift = self.turn_deg, self.drift.copy()
        return other

    def age(self, by_s: float) -> None:
        """Let time pass."""
        self.drift = [
            each * math.exp(-by_s / kept_s)
            for each, kept_s in zip(self.drift, _DRIFTS_S, strict=True)
        ]

    def match(self, pair: Pair) -> KnownPath | None:
        """Return the path that `pair` points at or beside, if there is one."""
        relations = self._relations
        is_near_bs, is_near_ms = relations.bs.is_near[pair.bs], relations.ms.is_near[pair.ms]
        best, best_deg = None, math.inf
        for path in self.paths:
            if is_near_bs[path.bs] and (is_near_ms[path.ms_now] or is_near_ms[path.ms]):
                apart_deg = relations.bs.apart_deg.item(pair.bs, path.bs)
                apart_deg += relations.ms.apart_deg.item(pair.ms, path.ms_now)
                if apart_deg < best_deg:
                    best, best_deg = path, apart_deg
        return best

    def side_lobe_db(self, pair: Pair, time_s: float, but: KnownPath | None) -> float:
        """Return the most that the other paths, of those read lately, would put on `pair`."""
        overlap_db = self._relations.overlap_db
        level_db = UNHEARD_DB
        for path in self.paths:
            if path is not but and time_s - path.read_s < _RECENT_S:
                level_db = max(level_db, path.level_db + overlap_db(*pair, path.bs, path.ms_now))
        return level_db

    def note(
        self, pair: Pair, level_db: float, time_s: float, path: KnownPath | None, lobe_db: float
    ) -> None:
        """Take in a reading. `path` and `lobe_db` are what `match` and `side_lobe_db` gave."""
        is_own = level_db >= max(_WEAKEST_DB, lobe_db + _ABOVE_SIDE_LOBE_DB)
        if path is None:
            if is_own:
                self._drop_lobes_of(self._add(pair, level_db, time_s))
            return
        is_on_it = pair == (path.bs, path.ms_now)
        # A path that was last read while blocked must not be drawn off to its own flank.
        is_fresh = time_s - path.read_s < _FRESH_S
        to_beat_db = path.level_db if is_fresh else path.peak_db - _STALE_DB
        if not is_on_it and not (is_own and level_db > to_beat_db):
            return
        if path.read_s < time_s:
            path.change_db = 0
        path.change_db += level_db - path.level_db
        path.level_db, path.read_s = level_db, time_s
        if is_own:
            if path is self.serving and not is_on_it:
                self._follow(path, pair)
            fallen_db = _PEAK_FALLS_DB_S * min(time_s - path.strong_s, _RECENT_S)
            path.peak_db = max(path.peak_db - fallen_db, level_db)
            path.bs, path.ms, path.ms_now, path.turn_deg = *pair, pair.ms, self.turn_deg
            path.strong_s, path.is_swept = time_s, False
            if not is_on_it:
                self._drop_lobes_of(path)

    def serve(self, pair: Pair, level_db: float, time_s: float) -> None:
        """Note that the link is now on `pair`, which has just been read."""
        path = self.match(pair) or self._add(pair, level_db, time_s)
        if pair != (path.bs, path.ms_now):  # it need not be the path's strongest pair
            if path is self.serving:
                self._follow(path, pair)
            path.bs, path.ms, path.ms_now, path.turn_deg = *pair, pair.ms, self.turn_deg
            path.level_db, path.read_s = level_db, time_s
        path.has_served = True
        self.serving = path

    def add_swept(self, levels_db: Real, time_s: float) -> None:
        """Take in the paths of a whole sweep, given as BS beams x MS beams."""
        for pair, level_db in peaks_of(levels_db, MOST_PATHS - 2):
            if self.match(pair) is None:
                self._add(pair, level_db, time_s).is_swept = True

    def _add(self, pair: Pair, level_db: float, time_s: float) -> KnownPath:
        def worth(path: KnownPath) -> float:
            if path is self.serving:
                return math.inf
            age = math.log1p(time_s - path.strong_s)
            return path.peak_db + 3 * path.has_served - _WORTH_FALLS_DB * age

        if len(self.paths) == MOST_PATHS:
            least = min(self.paths, key=worth)
            self.paths = [each for each in self.paths if each is not least]
        path = KnownPath(*pair, self.turn_deg, pair.ms, level_db, level_db, time_s, time_s)
        self.paths.append(path)
        return path

    def _drop_lobes_of(self, path: KnownPath) -> None:
        """Forget the paths that turn out to be `path` itself, or its side lobes."""

        def is_lobe(other: KnownPath) -> bool:
            overlap_db = self._relations.overlap_db(other.bs, other.ms_now, path.bs, path.ms_now)
            is_recent = path.read_s - other.strong_s < _RECENT_S
            is_explained = is_recent and other.peak_db < path.level_db + overlap_db + 1.5
            return overlap_db > _SAME_PATH_DB or is_explained

        self.paths = [
            each for each in self.paths if each is path or each is self.serving or not is_lobe(each)
        ]

    def _follow(self, serving: KnownPath, pair: Pair) -> None:
        """The serving path has moved to `pair`. Take its step at the MS for a turn of the MS."""
        bs, ms = self._relations.bs, self._relations.ms
        by_deg = ms.left_deg.item(serving.ms_now, pair.ms)
        self.drift[0] += by_deg / ms.width_deg
        self.drift[1] += by_deg / ms.width_deg
        self.drift[2] += bs.left_deg.item(serving.bs, pair.bs) / bs.width_deg
        self.turn_deg += by_deg
        for path in self.paths if by_deg else ():
            path.ms_now = ms.turned(self.turn_deg - path.turn_deg).item(path.ms)


def peaks_of(levels_db: Real, most: int) -> list[tuple[Pair, float]]:
    """Find the paths in a sweep, strongest first, with each one's best pair and level.

    One path's power is a product of the two ends' gains, so the row and the column through its
    peak give all its side lobes. Those are taken away before the next path is looked for.
    """
    power = np.where(levels_db > UNHEARD_DB, 10 ** (levels_db / 10), 0)
    left = power.copy()
    peaks = []
    for _ in range(most):
        own = np.where(left > power / 2, left, 0)
        bs, ms = (int(each) for each in np.unravel_index(own.argmax(), own.shape))
        if own[bs, ms] < 10 ** (_WEAKEST_DB / 10):
            break
        peaks.append((Pair(bs, ms), float(levels_db[bs, ms])))
        left = np.maximum(left - np.outer(left[:, ms], left[bs]) / left[bs, ms], 0)
    return peaks

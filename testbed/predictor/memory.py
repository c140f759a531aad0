"""What the shipped model is shown: recent readings, known paths, and what those rule out.

Training and the live scheme both use this. Levels are in dB above the workable SNR.
"""

import copy
import math
from typing import NamedTuple

import numpy as np

from testbed.core.interfaces import Index, Real
from testbed.core.readings import Pair
from testbed.predictor.beam_relations import PairRelations
from testbed.predictor.known_paths import MOST_PATHS, UNHEARD_DB, KnownPaths
from testbed.predictor.place import Hints

RECENT = 22  # readings
READING_FEATURES = 29
PATH_FEATURES = 19
LINK_FEATURES = 13
BOUNDS = 2
_AGES_S = np.array([0.15, 0.6, 3, 20], np.float32)
# A bound on a path's strength loosens with time: at a blocker's pace, and at a walker's.
_LOOSENS_DB_S = np.array([30, 2], np.float32)[:, None, None]
_NO_BOUND_DB = 30.0
_NO_DROP_DB = 20.0
# The last columns of a reading change as later ones come.
_RETRIED, _RETRIED_LEVEL, _FROM_SERVING, _IS_NEW, _AGES = 20, 21, 22, 24, 25


class View(NamedTuple):
    """The network's inputs for one decision. Stacked, they are those of a batch."""

    readings: Real
    """`RECENT` x `READING_FEATURES`, oldest first. Rows with no reading are zero."""
    paths: Real
    """`MOST_PATHS` x `PATH_FEATURES`."""
    beams: Index
    """For each reading and then each path: the BS beam, the MS beam, and that beam once turned."""
    link: Real
    bounds: Real
    """`BOUNDS` x pairs: how strong a path on each pair can be, going by the readings."""
    hints: Real


class Memory:
    """One episode's readings. Time moves in monitor steps: a step's readings count as at once."""

    def __init__(self, relations: PairRelations, monitor_s: float, drop_db: float | None) -> None:
        self.known = KnownPaths(relations)
        self.serving: Pair | None = None
        self.time_s = 0.0
        self.read_now: dict[Pair, float] = {}
        """The level of each pair that was read in this step."""
        self._relations = relations
        self._monitor_s = monitor_s
        self._drop_db = min(drop_db or _NO_DROP_DB, _NO_DROP_DB)
        self._threshold_db = 0.0
        self._serving_db = UNHEARD_DB
        self._rows = np.zeros((RECENT, READING_FEATURES), np.float32)
        self._beams = np.zeros((RECENT, 3), np.int64)
        self._when = np.zeros((RECENT, 2))  # the time, and how far the MS had turned
        self._turn_deg = 0.0
        self._bounds = np.full((BOUNDS, *relations.shape), _NO_BOUND_DB, np.float32)

    def copy(self) -> "Memory":
        """Return a copy that can be told of readings which may never come."""
        other = copy.copy(self)
        other.known, other.read_now = self.known.copy(), self.read_now.copy()
        for name in ("_rows", "_beams", "_when", "_bounds"):
            setattr(other, name, getattr(self, name).copy())
        return other

    def start_step(self, time_s: float, threshold_db: float) -> None:
        """Move on to a later time, at which the serving pair fails below `threshold_db`."""
        passed_s = max(time_s - self.time_s, 0)
        self.known.age(passed_s)
        self._bounds += _LOOSENS_DB_S * np.float32(passed_s)
        np.minimum(self._bounds, _NO_BOUND_DB, out=self._bounds)
        self._rows[:, _IS_NEW] = 0
        self.time_s, self._threshold_db = max(time_s, self.time_s + 1e-6), threshold_db
        self.read_now = {}

    def add_sweep(self, levels_db: Real) -> None:
        """Take in a whole sweep, given as BS beams x MS beams."""
        self.known.add_swept(levels_db, self.time_s)
        self._bounds[:] = levels_db.clip(UNHEARD_DB, _NO_BOUND_DB)

    def add(self, pair: Pair, level_db: float) -> None:
        """Take in a reading of this step. Its level is minus infinity if nothing was heard."""
        bs, ms, known = self._relations.bs, self._relations.ms, self.known
        rows, beams = self._rows, self._beams
        is_heard, level_db = level_db > UNHEARD_DB, max(level_db, UNHEARD_DB)
        path = known.match(pair)
        lobe_db = known.side_lobe_db(pair, self.time_s, but=path)
        if is_serving := pair == self.serving:
            self._serving_db = level_db
        serving = self.serving or pair
        margin_db = level_db - self._threshold_db if is_serving else min(level_db, self._drop_db)
        change_db = level_db - path.level_db if path else 0
        row = (
            1,
            level_db / 10,
            is_heard,
            math.tanh(margin_db / 3),
            is_serving,
            (level_db - self._serving_db) / 10,
            math.tanh(level_db - self._serving_db),
            min(level_db - lobe_db, 15) / 10,
            path is not None,
            path is not None and pair == (path.bs, path.ms_now),
            math.tanh(change_db * 1.5),
            math.tanh(change_db / 4),
            math.tanh(path.change_db / 2) if path else 0,
            math.tanh((path.peak_db - level_db) / 6) if path else 0,
            math.exp((path.read_s - self.time_s) / 0.3) if path else 0,
            math.tanh(bs.left_deg.item(serving.bs, pair.bs) / bs.width_deg),
            aside := math.tanh(ms.left_deg.item(serving.ms, pair.ms) / ms.width_deg),
            aside * math.tanh(known.drift[0] + known.drift[1] / 3),
            ms.apart_deg.item(serving.ms, pair.ms) / 90,
            self._relations.overlap_db(*pair, *serving) / 20,
        )
        near = bs.overlap[pair.bs].take(beams[:, 0]) * ms.overlap[pair.ms].take(beams[:, 2])
        rows[:, _RETRIED] += near * (1 - rows[:, _RETRIED])
        rows[:, _RETRIED_LEVEL] += near * (level_db / 10 - rows[:, 1] - rows[:, _RETRIED_LEVEL])
        rows[:-1], beams[:-1], self._when[:-1] = rows[1:], beams[1:], self._when[1:]
        rows[-1, : _IS_NEW + 1] = *row, 0, 0, 0, 0, 1
        bound_db = (level_db - bs.overlap_db[pair.bs, :, None]) - ms.overlap_db[pair.ms]
        known.note(pair, level_db, self.time_s, path, lobe_db)
        self._follow_turn()
        beams[-1], self._when[-1] = (*pair, pair.ms), (self.time_s, known.turn_deg)
        np.minimum(self._bounds, bound_db, out=self._bounds)
        self._bounds[:, pair.bs, pair.ms] = level_db
        self.read_now[pair] = level_db

    def serve(self, pair: Pair) -> None:
        """Note that the link is on `pair`, which has been read in this step."""
        if pair != self.serving:
            self.serving, self._serving_db = pair, self.read_now[pair]
            self._threshold_db = max(self._serving_db - self._drop_db, min(self._threshold_db, 0))
            self.known.serve(pair, self._serving_db, self.time_s)
            self._follow_turn()

    def view(self, is_down: bool, hints: Hints) -> View:
        """Return the network's inputs as they stand."""
        serving = self.serving or Pair(0, 0)
        rows = self._rows.copy()
        rows[:, _FROM_SERVING] = self._relations.bs.blur[serving.bs].take(self._beams[:, 0])
        rows[:, _FROM_SERVING + 1] = self._relations.ms.blur[serving.ms].take(self._beams[:, 2])
        rows[:, _AGES:] = np.exp((self._when[:, :1] - self.time_s) / _AGES_S)
        rows *= rows[:, :1]
        paths, path_beams = self._path_rows(serving)
        link = (
            is_down,
            self._serving_db / 10,
            math.tanh((self._serving_db - self._threshold_db) / 4),
            max(self.read_now.values(), default=UNHEARD_DB) / 10,
            math.tanh(max(self.read_now.values(), default=UNHEARD_DB) - self._serving_db),
            math.log1p(min(len(self.read_now), 60)) / 2,
            self._drop_db / _NO_DROP_DB,
            math.log(min(max(self._monitor_s, 0.02), 0.15) / 0.07),
            math.log1p(hints.weight) / 4,
            2 * hints.trust,
            *(math.tanh(each / 1.5) for each in self.known.drift),
        )
        beams = np.concatenate([self._beams, path_beams])
        bounds = self._bounds.reshape(BOUNDS, -1) * np.float32(0.1)
        return View(rows, paths, beams, np.array(link, np.float32), bounds, hints.maps)

    def _path_rows(self, serving: Pair) -> tuple[Real, Index]:
        known, relations, time_s = self.known, self._relations, self.time_s
        rows = np.zeros((MOST_PATHS, PATH_FEATURES), np.float32)
        beams = np.zeros((MOST_PATHS, 3), np.int64)
        if not (count := len(known.paths)):
            return rows, beams
        table = np.array(
            [
                (
                    1,
                    path.level_db / 10,
                    path.peak_db / 10,
                    (path.peak_db - self._serving_db) / 10,
                    min(path.peak_db - path.level_db, 15) / 10,
                    max(min(path.change_db, 6), -6) / 4,
                    path is known.serving,
                    path.has_served,
                    path.is_swept,
                    min(abs(known.turn_deg - path.turn_deg) / relations.ms.width_deg, 4) / 2,
                    relations.ms.apart_deg.item(serving.ms, path.ms_now) / 90,
                    path.read_s - time_s,
                    path.strong_s - time_s,
                    path.bs,
                    path.ms,
                    path.ms_now,
                )
                for path in known.paths
            ],
            np.float32,
        )
        rows[:count, :11] = table[:, :11]
        rows[:count, 11:] = np.exp(table[:, 11:13, None] / _AGES_S).reshape(count, -1)
        beams[:count] = table[:, 13:]
        return rows, beams

    def _follow_turn(self) -> None:
        """The serving path has moved to another MS beam, so the others probably have too."""
        turn_deg, ms = self.known.turn_deg, self._relations.ms
        if turn_deg != self._turn_deg:
            self._bounds = self._bounds.take(ms.turned(self._turn_deg - turn_deg), axis=2)
            since_deg = np.rint(turn_deg - self._when[:, 1]).astype(int) % 360
            self._beams[:, 2] = ms.turned_like[since_deg, self._beams[:, 1]]
            self._turn_deg = turn_deg

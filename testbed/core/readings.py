"""What a radio can measure about a pair of beams."""

import math
from collections.abc import Iterable
from typing import Literal, NamedTuple

Status = Literal["detected", "not_detected", "clipped"]
Purpose = Literal["sweep", "monitor", "search", "check", "upkeep"]


class Pair(NamedTuple):
    bs: int
    ms: int


class Grid(NamedTuple):
    """How many beams each end can serve on."""

    bs_beams: int
    ms_beams: int

    def holds(self, pair: Pair) -> bool:
        """False for the wide beams of a cascade, which are numbered after these."""
        return pair.bs < self.bs_beams and pair.ms < self.ms_beams

    def pairs(self) -> list[Pair]:
        """Every pair, ordered so that the BS, which costs a round trip, switches least."""
        return [Pair(bs, ms) for bs in range(self.bs_beams) for ms in range(self.ms_beams)]


class Reading(NamedTuple):
    """One probe. `snr_db` is None without a PSS, and only a lower bound when clipped."""

    pair: Pair
    time_s: float
    status: Status
    snr_db: float | None

    @property
    def level_db(self) -> float:
        return -math.inf if self.snr_db is None else self.snr_db


def strongest(readings: Iterable[Reading]) -> Reading:
    return max(readings, key=lambda reading: reading.level_db)

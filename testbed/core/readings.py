"""What a radio can measure about a pair of beams."""

import math
from collections.abc import Iterable
from typing import Literal, NamedTuple

Status = Literal[
    "detected", "not_detected", "clipped", "damaged", "other_cell", "interference", "dead_feed"
]
# Readings that say what the channel is like.
SOUND: tuple[Status, ...] = ("detected", "not_detected")
# Readings that say what is wrong with the bench. They are never blockage, and never learnt from.
SPOILT: tuple[Status, ...] = ("damaged", "other_cell", "interference", "dead_feed")
Purpose = Literal["sweep", "monitor", "search", "look_back", "check", "upkeep", "script"]
# Stands for the beam of a node that was given weights or an angle, and so is on no stored beam.
NO_BEAM = -1


class Pair(NamedTuple):
    bs: int
    ms: int


class Grid(NamedTuple):
    """How many beams each end can serve on."""

    bs_beams: int
    ms_beams: int

    @property
    def size(self) -> int:
        return self.bs_beams * self.ms_beams

    def holds(self, pair: Pair) -> bool:
        """False for the wide beams of a cascade, which are numbered after these."""
        return pair.bs < self.bs_beams and pair.ms < self.ms_beams

    def pairs(self) -> list[Pair]:
        """Every pair, ordered so that the BS, which costs a round trip, switches least."""
        return [Pair(bs, ms) for bs in range(self.bs_beams) for ms in range(self.ms_beams)]


class Reading(NamedTuple):
    """One probe. Its SNR and power are None without a PSS, and lower bounds when clipped."""

    pair: Pair
    time_s: float
    status: Status
    snr_db: float | None
    power_dbfs: float | None = None

    @property
    def level_db(self) -> float:
        return -math.inf if self.snr_db is None else self.snr_db

    @property
    def is_heard(self) -> bool:
        return self.snr_db is not None

    @property
    def noise_dbfs(self) -> float | None:
        if self.snr_db is None or self.power_dbfs is None:
            return None
        return self.power_dbfs - self.snr_db

    def raised(self, gain_db: float) -> "Reading":
        power_dbfs = None if self.power_dbfs is None else self.power_dbfs + gain_db
        return self._replace(snr_db=self.level_db + gain_db, power_dbfs=power_dbfs)


def strongest(readings: Iterable[Reading]) -> Reading:
    return max(readings, key=lambda reading: reading.level_db)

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
Purpose = Literal["sweep", "access", "monitor", "search", "look_back", "check", "upkeep", "script"]
# Stands for the beam of a node that was given weights or an angle, and so is on no stored beam.
NO_BEAM = -1


class Pair(NamedTuple):
    """A beam at each end, by its number in that end's codebook."""

    bs: int
    ms: int


class Grid(NamedTuple):
    """How many beams each end can serve on."""

    bs_beams: int
    ms_beams: int

    @property
    def size(self) -> int:
        """The number of pairs."""
        return self.bs_beams * self.ms_beams

    def holds(self, pair: Pair) -> bool:
        """Tell whether a link can be held on `pair`. A cascade's wide beams come after these."""
        return pair.bs < self.bs_beams and pair.ms < self.ms_beams

    def pairs(self) -> list[Pair]:
        """List every pair, BS beam by BS beam, because switching the BS costs a round trip."""
        return [Pair(bs, ms) for bs in range(self.bs_beams) for ms in range(self.ms_beams)]


class Reading(NamedTuple):
    """The result of one probe. SNR and power are None with no PSS, and lower bounds if clipped."""

    pair: Pair
    time_s: float
    status: Status
    snr_db: float | None
    power_dbfs: float | None = None

    @property
    def level_db(self) -> float:
        """The SNR, or minus infinity if no PSS was heard, so that any readings can be compared."""
        return -math.inf if self.snr_db is None else self.snr_db

    @property
    def is_heard(self) -> bool:
        """Whether the BS's PSS was found."""
        return self.snr_db is not None

    @property
    def noise_dbfs(self) -> float | None:
        """The noise power, or None if no PSS was heard."""
        if self.snr_db is None or self.power_dbfs is None:
            return None
        return self.power_dbfs - self.snr_db

    def raised(self, gain_db: float) -> "Reading":
        """Give this reading as it would be with `gain_db` more signal."""
        power_dbfs = None if self.power_dbfs is None else self.power_dbfs + gain_db
        return self._replace(snr_db=self.level_db + gain_db, power_dbfs=power_dbfs)


def strongest(readings: Iterable[Reading]) -> Reading:
    """Give the reading with the highest SNR."""
    return max(readings, key=lambda reading: reading.level_db)

"""Runs first access for the loop and for schemes: which pairs to probe, and for how long."""

import math
from collections.abc import Callable, Iterator, Sequence

from testbed.core.readings import Pair, Reading
from testbed.phy.layout import Layout
from testbed.recovery.access import FirstAccess
from testbed.recovery.meter import Meter

NewAccess = Callable[[], FirstAccess]

_FEWEST = 32
_CLIMB_SHARE = 1 / 2  # of the usual probes, which follow the first pair that works


def usual_probes(layout: Layout) -> int:
    """How many probes first access usually needs. That is 64 for 2048 pairs.

    It grows slowly with the grid, because through side lobes each reading tells of many pairs.
    """
    return max(round(math.sqrt(2 * layout.grid.size)), _FEWEST)


def access_pairs(access: FirstAccess, readings: Sequence[Reading]) -> Iterator[Pair]:
    """Yield the pairs that `access` names. It is first told of whatever is new in `readings`."""
    told = 0
    while True:
        for reading in readings[told:]:
            access.note(reading)
        told = len(readings)
        if (pair := access.next_pair()) is None:
            return
        yield pair


def find_bs(access: FirstAccess, meter: Meter, layout: Layout, workable_db: float) -> list[Reading]:
    """Open an episode, and return the readings. If no pair works, it lasts as long as a survey."""
    usual = usual_probes(layout)
    most, works = max(usual, layout.coarse_count), False
    readings: list[Reading] = []
    for pair in access_pairs(access, readings):
        readings += meter.probe([pair], "access")
        if not works and readings[-1].level_db >= workable_db:
            most, works = max(usual, len(readings) + round(_CLIMB_SHARE * usual)), True
        if len(readings) >= most:
            break
    return readings

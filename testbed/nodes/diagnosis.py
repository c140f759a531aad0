"""Tells trouble with the bench from blockage, which takes signal away and leaves noise alone."""

import math
from collections.abc import Callable

from testbed.core.readings import SOUND, SPOILT, Pair, Status
from testbed.nodes.lost_samples import LostSampleDetector
from testbed.phy.tracking import Measurement

_CHANGED = 2.5  # noise this many times its usual level, or as far below it, is no chance
_FOLLOW, _CREEP = 0.2, 0.01  # how fast the usual level takes on sound and interfered readings
# Interference that comes in bursts, as another cell's does, spoils some captures only a little.
# For this long after it was last plain, this small a rise is put down to it too.
_WARY_S, _SLIGHT = 0.5, 1.25
_REPORT_AGAIN_S = 10
DAMAGED = (
    "a capture lacked samples or held a burst of interference; check the MS's USB cable and this "
    "computer's load"
)
FEED_REMEDY = "check the cable from its array, and its mixer's LO"


class Diagnosis:
    """Gives each reading its status, by comparing its noise with what its MS beam usually has.

    `report` is given a message for each kind of trouble, at most once in 10 s.
    """

    def __init__(self, cell_id: int, report: Callable[[str], None]) -> None:
        self._cell_id = cell_id
        self._report = report
        self._usual: dict[int, float] = {}
        self._reported_s = dict.fromkeys(SPOILT, -math.inf)
        self._has_heard = False
        self._interfered_s = -math.inf
        self._lost_samples = LostSampleDetector()
        self._suspect_rise = 1.0
        self._last: dict[int, Status] = {}
        self._other_cell_id: int | None = None

    def status(self, pair: Pair, measured: Measurement, time_s: float) -> Status:
        """Return a measurement's status, and learn from its noise."""
        if measured.snr_db is not None and not self._has_heard:
            self._has_heard, self._usual = True, {}  # until now the feed may have been dead
        beam, status, change = pair.ms, measured.status, 1.0
        usual = self._usual.get(beam) or next(reversed(self._usual.values()), None)
        rise = measured.noise / usual if measured.noise and usual else 1
        if self._lost_samples.suspects(pair, measured, usual, time_s):
            self._suspect_rise = max(self._suspect_rise, rise)
            return "damaged"
        # One noisy capture may have lost samples. It was interference if the retakes are noisy too.
        if rise > _SLIGHT and max(rise, self._suspect_rise) > _CHANGED:
            self._interfered_s = time_s
        self._suspect_rise = 1
        # A beam's first noise becomes its usual level, unless the feed may be dead just now.
        is_doubtful = beam not in self._usual and measured.snr_db is None and rise < 1 / _CHANGED
        if measured.noise is not None and not is_doubtful:
            is_wary = abs(time_s - self._interfered_s) < _WARY_S
            status, change = self._by_noise(beam, status, measured.noise, is_wary)
            if is_wary and status in SOUND and not measured.is_clean:
                status = "interference"
        if status == "other_cell":
            self._other_cell_id = measured.other_cell_id
            self._interfered_s = time_s
        # Lost samples can pass for any other trouble once, but not again in the retake.
        is_sure = status == "damaged" or (status in SPOILT and status == self._last.get(beam))
        self._last[beam] = status
        if is_sure and abs(time_s - self._reported_s[status]) >= _REPORT_AGAIN_S:
            self._reported_s[status] = time_s
            self._report(self._describe(status, abs(10 * math.log10(change))))
        return status

    def _by_noise(
        self, beam: int, status: Status, noise: float, is_wary: bool
    ) -> tuple[Status, float]:
        """Return the status that the noise implies, and the noise's ratio to the usual."""
        usual = self._usual.get(beam, noise)
        change = noise / usual
        if change > (_SLIGHT if is_wary else _CHANGED):
            self._usual[beam] = usual * change**_CREEP  # if it stays, it is the new floor
            return "interference", change
        if change > 1 / _CHANGED:
            self._usual[beam] = usual * change**_FOLLOW
        elif status == "detected":  # the feed is sound, so it is interference that has ended
            self._usual = {beam: noise}
        else:
            return "dead_feed", change
        return status, change

    def silence_remedy(self) -> str:
        """Say what to do if the BS is not heard, naming any other cell that was."""
        return silence_remedy(self._cell_id, self._other_cell_id)

    def _describe(self, status: Status, change_db: float) -> str:
        return {
            "damaged": DAMAGED,
            "other_cell": self.silence_remedy(),
            "interference": f"interference has raised the MS's noise by {change_db:.0f} dB",
            "dead_feed": f"the MS's noise has fallen by {change_db:.0f} dB and it hears no PSS; "
            + FEED_REMEDY,
        }[status]


def silence_remedy(cell_id: int, other_cell_id: int | None) -> str:
    """Say what to do when our BS is not heard."""
    if other_cell_id is None:
        return "check the gains, the LOs, the cables and the path between the arrays"
    return (
        f"cell {other_cell_id} is on the air, and signal.cell_id is {cell_id}; silence the other "
        "transmitter, or correct the id"
    )

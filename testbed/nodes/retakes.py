"""Takes a reading again if it clipped or was spoilt."""

from collections.abc import Callable, Sequence

from testbed.core.readings import SOUND, SPOILT, Pair, Reading
from testbed.nodes.gain import Gain

RETAKES = 8  # at one gain
_CLIPPED_STEP_DB = 15

# Reads these pairs, this many dB below the bench's gain.
Measure = Callable[[Sequence[Pair], float], list[Reading]]


def retake_bad_readings(readings: list[Reading], measure: Measure, gain: Gain) -> None:
    """Replace clipped and spoilt readings in place.

    A clipped reading is only a lower bound, so it is taken again at ever less gain.
    """
    if not (remaining := [at for at, each in enumerate(readings) if each.status not in SOUND]):
        return
    for backoff_db in gain.backoffs_db(_CLIPPED_STEP_DB):
        if backoff_db:
            _retake(readings, remaining, measure, backoff_db)
        _retake_spoilt(readings, remaining, measure, backoff_db)
        if not (remaining := [at for at in remaining if readings[at].status == "clipped"]):
            return


def _retake_spoilt(
    readings: list[Reading], places: list[int], measure: Measure, backoff_db: float
) -> None:
    """Retake until a status repeats. `damaged` goes on, as many captures can lose samples."""
    for _ in range(RETAKES):
        before = {at: readings[at].status for at in places if readings[at].status in SPOILT}
        if not before:
            return
        _retake(readings, list(before), measure, backoff_db)
        places = [
            at for at, was in before.items() if was == "damaged" or was != readings[at].status
        ]


def _retake(
    readings: list[Reading], places: list[int], measure: Measure, backoff_db: float
) -> None:
    retaken = measure([readings[at].pair for at in places], backoff_db)
    for at, reading in zip(places, retaken, strict=True):
        readings[at] = reading

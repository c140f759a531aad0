"""The `sweep` procedure."""

import time
from collections import Counter
from pathlib import Path
from typing import Any, get_args

from testbed.bench.session import Session, open_session
from testbed.bench.timeline import Timeline
from testbed.core.config import Bench
from testbed.core.errors import bad_value
from testbed.core.events import Emit, SweepStarted, ignore
from testbed.core.interfaces import Clock
from testbed.core.readings import Pair, Reading, Status, strongest
from testbed.phy.codebook import Codebook

MAX_REPEAT = 1_000_000
_FEED_WAIT_S = 0.1


def sweep(
    bench: Bench,
    *,
    repeat: int = 1,
    wider: int = 0,
    out: str | Path | None = None,
    on_event: Emit = ignore,
) -> dict[str, Any]:
    """Probe every pair `repeat` times, `wider` stages up each cascaded codebook.

    `best` is that of the last sweep, or None if it found no PSS.
    """
    if not 1 <= repeat <= MAX_REPEAT:
        raise bad_value(bench.source, "--repeat", repeat, f"allowed 1 to {MAX_REPEAT}")
    bs_beams, ms_beams = _stages(bench, wider)
    pairs = [Pair(bs, ms) for bs in bs_beams for ms in ms_beams]
    timeline = Timeline(bench)
    with open_session(bench, timeline, "sweep", out, on_event) as session:
        session.mobile.join()
        started_s = time.perf_counter()
        for _ in range(repeat):
            readings = _sweep(session, timeline.clock, pairs)
        wall_s = time.perf_counter() - started_s
        best, statuses = strongest(readings), Counter(reading.status for reading in readings)
        found = {
            **best.pair._asdict(),
            "snr_db": best.snr_db,
            "power_dbfs": best.power_dbfs,
            "status": best.status,
        }
        session.journal.result = {
            **session.labels(),
            "best": None if best.snr_db is None else found,
            "probes": session.mobile.probes,
            **{status: statuses[status] for status in get_args(Status)},
            "remedy": None if best.is_heard else session.mobile.diagnosis.silence_remedy(),
            "retaken_lists": session.mobile.sampler.retakes,
            "rx_gain_db": session.mobile.gain.nominal.gain_db,
            "noise_contrast_db": session.mobile.sampler.contrast_db,
            "air_s": session.mobile.air_s,
            "wall_s": wall_s,
        }
    return session.journal.result


def _sweep(session: Session, clock: Clock, pairs: list[Pair]) -> list[Reading]:
    """Pairs that met a dead feed are read again once it is back, as after any other fault."""
    session.emit(SweepStarted(time_s=clock.now_s(), pairs=len(pairs)))
    readings = {each.pair: each for each in session.mobile.probe(pairs, "sweep")}
    while dead := [pair for pair, each in readings.items() if each.status == "dead_feed"]:
        clock.wait_until(clock.now_s() + _FEED_WAIT_S)
        readings[dead[0]] = session.mobile.probe(dead[:1], "sweep")[0]
        if readings[dead[0]].status != "dead_feed" and dead[1:]:
            readings |= {each.pair: each for each in session.mobile.probe(dead[1:], "sweep")}
    return list(readings.values())


def _stages(bench: Bench, wider: int) -> list[range]:
    arrays = bench.bs.array, bench.ms.array
    cascades = [Codebook.of(array, bench.signal.carrier_hz).stages[::-1] for array in arrays]
    most = max(map(len, cascades)) - 1
    if not 0 <= wider <= most:
        remedy = f'allowed 0 to {most}; arrays with codebook = "cascaded" have wider stages'
        raise bad_value(bench.source, "--wider", wider, remedy)
    return [stages[min(wider, len(stages) - 1)] for stages in cascades]

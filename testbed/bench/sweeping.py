"""The `sweep` procedure."""

import time
from collections import Counter
from pathlib import Path
from typing import Any

from testbed.bench.session import open_session
from testbed.bench.timeline import Timeline
from testbed.core.config import Bench
from testbed.core.errors import bad_value
from testbed.core.events import Emit, ignore
from testbed.core.readings import Pair, strongest
from testbed.phy.codebook import Codebook

MAX_REPEAT = 1_000_000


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
    with open_session(bench, Timeline(bench), "sweep", out, on_event) as session:
        session.mobile.join()
        started_s = time.perf_counter()
        for _ in range(repeat):
            readings = session.mobile.probe(pairs, "sweep")
        wall_s = time.perf_counter() - started_s
        best, statuses = strongest(readings), Counter(reading.status for reading in readings)
        found = {**best.pair._asdict(), "snr_db": best.snr_db, "status": best.status}
        session.journal.result = {
            **session.labels(),
            "best": None if best.snr_db is None else found,
            "probes": session.mobile.probes,
            **{status: statuses[status] for status in ("detected", "not_detected", "clipped")},
            "retaken_lists": session.mobile.sampler.retakes,
            "air_s": session.mobile.air_s,
            "wall_s": wall_s,
        }
    return session.journal.result


def _stages(bench: Bench, wider: int) -> list[range]:
    arrays = bench.bs.array, bench.ms.array
    cascades = [Codebook.of(array, bench.signal.carrier_hz).stages[::-1] for array in arrays]
    most = max(map(len, cascades)) - 1
    if not 0 <= wider <= most:
        remedy = f'allowed 0 to {most}; arrays with codebook = "cascaded" have wider stages'
        raise bad_value(bench.source, "--wider", wider, remedy)
    return [stages[min(wider, len(stages) - 1)] for stages in cascades]

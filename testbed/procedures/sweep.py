"""The `sweep` procedure."""

import time
from collections import Counter
from pathlib import Path
from typing import Any, get_args

from testbed.bench.arguments import probes_from
from testbed.bench.backends import backend_of
from testbed.bench.live import LiveBench, stages_of
from testbed.bench.session import Session
from testbed.core.config import Bench
from testbed.core.errors import bad_value
from testbed.core.events import Emit, ignore
from testbed.core.readings import Status, strongest
from testbed.phy.codebook import codebooks_of

MAX_REPEAT = 1_000_000


def sweep(
    bench: Bench,
    *,
    repeat: int = 1,
    wider: int = 0,
    probes: int | None = None,
    out: str | Path | None = None,
    on_event: Emit = ignore,
) -> dict[str, Any]:
    """Probe every pair `repeat` times, `wider` stages up each cascaded codebook.

    With `probes`, each sweep reads only that many pairs, which first access chooses.
    `best` is that of the last sweep, or None if it found no PSS.
    """
    if not 1 <= repeat <= MAX_REPEAT:
        raise bad_value(bench.source, "--repeat", repeat, f"allowed 1 to {MAX_REPEAT}")
    if probes is not None:
        probes = probes_from(bench.source, "--probes", probes)
        if wider:
            remedy = "--probes searches the serving beams only, so leave out one of the two"
            raise bad_value(bench.source, "--wider", wider, remedy)
    if wider:  # refused before a run is made
        stages_of(codebooks_of(bench), wider, bench.source)
    with LiveBench(backend_of(bench), "sweep", out, on_event) as live:
        session = live.session
        session.prober.join()
        started_s = time.perf_counter()
        for _ in range(repeat):
            readings = live.sweep(wider) if probes is None else live.access(probes)
        wall_s = time.perf_counter() - started_s
        best, statuses = strongest(readings), Counter(reading.status for reading in readings)
        found = {
            **best.pair._asdict(),
            "snr_db": best.snr_db,
            "power_dbfs": best.power_dbfs,
            "status": best.status,
        }
        is_partial = probes is not None and probes < bench.grid.size
        session.journal.result = {
            **session.labels(),
            "best": None if best.snr_db is None else found,
            "probes": session.prober.probes,
            **{status: statuses[status] for status in get_args(Status)},
            **_receiver_facts(session, best.is_heard, is_partial),
            "air_s": session.prober.air_s,
            "wall_s": wall_s,
        }
    return session.journal.result


def _receiver_facts(session: Session, is_heard: bool, is_partial: bool) -> dict[str, Any]:
    """What the MS's receiver did during the sweeps. A replay has none."""
    mobile = session.mobile if session.backend.has_radios else None
    remedy = mobile.diagnosis.silence_remedy() if mobile else "raise sim.full_power_dbm"
    if is_partial:  # a weak link may lie among the pairs that were not read
        remedy = f"give more --probes, or else {remedy}"
    return {
        "remedy": None if is_heard else remedy,
        "retaken_lists": mobile.sampler.retakes if mobile else 0,
        "rx_gain_db": mobile.gain.nominal.gain_db if mobile else None,
        "noise_contrast_db": mobile.sampler.contrast_db if mobile else None,
    }

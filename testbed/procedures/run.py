"""The `run` procedure: Mode I, training, then Mode II for each scheme."""

import hashlib
import time
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from testbed.bench.backends import backend_of
from testbed.bench.experiment import check_schemes
from testbed.bench.limits import check_sweeps, with_budget
from testbed.bench.lineup import AskedSchemes, line_up
from testbed.bench.live import LiveBench
from testbed.bench.models import ModelFiles
from testbed.core.bench_file import change_bench
from testbed.core.config import Bench
from testbed.core.errors import bad_value
from testbed.core.events import Emit, ignore
from testbed.recovery.timings import Timings
from testbed.runs.scores import Scoreboard


def run(
    bench: Bench,
    *,
    schemes: AskedSchemes | None = None,
    options: Mapping[str, Any] | None = None,
    model: ModelFiles = None,
    sweeps: int | None = None,
    budget: float | None = None,
    out: str | Path | None = None,
    on_event: Emit = ignore,
    command: str = "run",
) -> dict[str, Any]:
    """Hold the link through blockage with each scheme, and score them.

    `schemes` are classes or names, and `options` are theirs: see docs/own-scheme.md.
    With a `model`, Mode I is skipped and Mode II starts where it would have ended. Mode I keeps at
    most `sweeps` examples, and with 0 the link is held from the start. `budget` is the background
    probes that a scheme may take each second.
    """
    check_sweeps(command, sweeps)
    bench = with_budget(command, bench, budget)
    if sweeps == 0:
        bench = change_bench(bench, {"experiment.learn_s": 0})
    field = "--scheme" if schemes else "experiment.schemes"
    asked = schemes or bench.experiment.schemes
    lineup = line_up(asked, bench.experiment, bench.source, field, options, model)
    backend = backend_of(bench)
    learn_s, hold_s = backend.durations_s()
    check_schemes(backend, lineup, sweeps)
    if (keep_iq := bench.experiment.keep_iq) and not backend.has_radios:
        remedy = "a replay has no samples, so remove it"
        raise bad_value(bench.source, "experiment.keep_iq", keep_iq, remedy)
    scores, timings, started_s = Scoreboard(bench), Timings(), time.perf_counter()
    with LiveBench(backend, command, out, scores, timings, on_event) as live:
        session = live.session
        model_file = live.experiment.learn_train_hold(
            lineup, learn_s=learn_s, hold_s=hold_s, most_examples=sweeps
        )
        session.journal.result = {
            **session.labels(),
            "model": model_file and str(model_file),
            "model_sha256": model_file and hashlib.sha256(model_file.read_bytes()).hexdigest(),
            "code": session.journal.result["code"],
            "learnt": session.journal.result["learnt"],
            "kept": session.journal.result.get("kept", {}),
            "learning": scores.learning(),
            "schemes": backend.scores(scores),
            "differences": scores.differences(),
            "timing": timings.schemes(),
            "faults": session.prober.faults,
            "probes": session.prober.probes,
            "air_s": session.prober.air_s,
            "wall_s": time.perf_counter() - started_s,
        }
    return session.journal.result

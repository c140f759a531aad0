"""The `compare` procedure: each scheme holds the link through the same replayed steps."""

import time
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from threadpoolctl import threadpool_limits

from testbed.bench.backends.replay import ReplayBackend
from testbed.bench.backends.replay_sources import open_source
from testbed.bench.experiment import check_schemes
from testbed.bench.limits import check_sweeps, with_budget
from testbed.bench.lineup import AskedSchemes, line_up
from testbed.bench.live import LiveBench
from testbed.bench.models import ModelFiles
from testbed.core.config import Bench
from testbed.core.errors import bad_value
from testbed.core.events import (
    Emit,
    ignore,
)
from testbed.recovery.registry import BUILT_IN
from testbed.runs.scores import Scoreboard


def compare(
    source: str | Path | Bench,
    *,
    schemes: AskedSchemes | None = None,
    options: Mapping[str, Any] | None = None,
    model: ModelFiles = None,
    sweeps: int | None = None,
    budget: float | None = None,
    probe_s: float | None = None,
    seed: int | None = None,
    out: str | Path | None = None,
    on_event: Emit = ignore,
) -> dict[str, Any]:
    """Replay the same blockages to each scheme, and score them.

    `source` is a bench, a path trace or a recorded run. By default every scheme that the source
    allows takes part but `paper-lstm`, which is slow to train, and so do any of your own that a
    bench file lists.

    The earlier episodes are for learning. A pretrained scheme holds the link through them on its
    own probes, unless it is given a `model` or a number of `sweeps`. With `sweeps=0`, nothing is
    learnt beforehand. `budget` is the background probes that a scheme may take each second.
    """
    if probe_s is not None and not 0 <= probe_s <= 1:
        raise bad_value(
            "compare", "--probe-s", probe_s, "give seconds, from 0 to 1, such as 200e-6"
        )
    check_sweeps("compare", sweeps)
    started_s = time.perf_counter()
    opened = open_source(source, seed, probe_s)
    bench = with_budget("compare", opened.bench, budget)
    backend = ReplayBackend.of(opened._replace(bench=bench))
    asked = schemes or _usual_schemes(backend)
    lineup = line_up(asked, bench.experiment, bench.source, "--schemes", options, model)
    learn_s, hold_s = backend.durations_s()
    if not hold_s:
        remedy = "raise it: nothing is left to score"
        raise bad_value(bench.source, "experiment.hold_s", bench.experiment.hold_s, remedy)
    if not schemes and (sweeps == 0 or not learn_s):
        lineup.entrants = [each for each in lineup.entrants if not each.needs_examples]
    check_schemes(backend, lineup, sweeps)
    with threadpool_limits(1):
        ceiling_se = backend.ceiling_se()
    scores = Scoreboard(bench)
    with LiveBench(backend, "compare", out, scores, on_event) as live:
        journal = live.session.journal
        model_file = live.experiment.learn_train_hold(
            lineup,
            learn_s=learn_s,
            hold_s=hold_s,
            most_examples=sweeps,
            on_own_probes=sweeps is None,
        )
        journal.result = {
            **journal.labels(),
            "model": model_file and str(model_file),
            "code": journal.result["code"],
            "learnt": journal.result["learnt"],
            "examples": len(live.experiment.examples),
            "probe_s": bench.sim.probe_s,
            "ceiling_se": ceiling_se,
            "schemes": backend.scores(scores),
            "differences": scores.differences(),
            "wall_s": time.perf_counter() - started_s,
        }
    return journal.result


def _usual_schemes(backend: ReplayBackend) -> list[str]:
    left_out = ("paper-lstm", "iterative") if backend.why_no_wide_beams() else ("paper-lstm",)
    own = [name for name in backend.bench.experiment.schemes if name not in BUILT_IN]
    return [name for name in BUILT_IN if name not in left_out] + own

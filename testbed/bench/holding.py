"""The `run` procedure: Mode I, training, then Mode II for each scheme."""

import hashlib
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any, Literal

from testbed.bench.choosing import needs_examples, open_scheme, prepare_model, scheme_names
from testbed.bench.moving import Shuttle, move_and_wait
from testbed.bench.session import Session, open_session
from testbed.bench.timeline import Timeline
from testbed.bench.training import check_model
from testbed.core.config import Bench
from testbed.core.errors import bad_value
from testbed.core.events import Emit, PhaseStarted, ignore
from testbed.core.interfaces import Scheme
from testbed.nodes.terms import radio_settings
from testbed.predictor.examples import examples_in
from testbed.recovery.loop import LinkHolder
from testbed.recovery.schemes import Exhaustive
from testbed.recovery.scores import Scoreboard
from testbed.recovery.timings import Timings
from testbed.runs.reader import open_run
from testbed.runs.trigger_iq import TriggerIq


def run(
    bench: Bench,
    *,
    schemes: str | Sequence[str] | None = None,
    model: str | Path | None = None,
    out: str | Path | None = None,
    on_event: Emit = ignore,
    command: str = "run",
) -> dict[str, Any]:
    """Hold the link. With a `model`, Mode I is skipped and Mode II starts where it would end."""
    names = scheme_names(bench, "--scheme", schemes or bench.experiment.schemes)
    timeline = Timeline(bench)
    learn_s, hold_s = timeline.durations_s()
    model_file = None if model is None else Path(model)
    if model_file:
        check_model(bench, model_file)
    learns = needs_examples(names, model_file)
    _refuse_impossible(bench, names, learns and not learn_s)

    scores, timings, started_s = Scoreboard(bench), Timings(), time.perf_counter()
    with open_session(bench, timeline, command, out, scores, timings, on_event) as session:
        folder = session.journal.folder
        if bench.experiment.keep_iq:
            origin = session.labels()["origin"]
            keeper = TriggerIq(bench, radio_settings(bench, bench.ms.rx_gain_db), folder, origin)
            session.mobile.on_captures = keeper.keep
            session.emit.consumers.append(keeper)
        if learns or not model_file:
            _phase(bench, timeline, session, 1, "exhaustive", Exhaustive(bench.grid), 0, learn_s)
        examples = list(examples_in(open_run(folder).events(), bench.grid)) if learns else []
        model_file = prepare_model(names, model_file, bench, examples, folder, session.emit)
        for name in names:
            with open_scheme(
                name, model_file, bench, examples, folder, session.emit, session.mobile.sampler
            ) as scheme:
                _phase(bench, timeline, session, 2, name, scheme, learn_s, hold_s)
        session.journal.result = {
            **session.labels(),
            "model": model_file and str(model_file),
            "model_sha256": model_file and hashlib.sha256(model_file.read_bytes()).hexdigest(),
            "learning": scores.learning(),
            "schemes": scores.schemes(),
            "timing": timings.schemes(),
            "faults": session.mobile.faults,
            "probes": session.mobile.probes,
            "air_s": session.mobile.air_s,
            "wall_s": time.perf_counter() - started_s,
        }
    return session.journal.result


def _phase(
    bench: Bench,
    timeline: Timeline,
    session: Session,
    mode: Literal[1, 2],
    name: str,
    scheme: Scheme,
    start_s: float,
    length_s: float,
) -> None:
    if not length_s:
        return
    clock = timeline.clock
    if bench.rail:
        move_and_wait(session.rig.positioners["rail"], 0, clock)
    session.mobile.join()
    start_s = timeline.begin_s(start_s)
    session.emit(PhaseStarted(mode=mode, scheme=name, time_s=start_s, end_s=start_s + length_s))
    holder = LinkHolder(bench, session.mobile, scheme, clock, session.emit, session.mobile.watch)
    with session.also(Shuttle(bench.rail, session, clock) if bench.rail else ignore):
        for end_s in timeline.episode_ends_s(start_s, start_s + length_s):
            holder.hold(end_s)
            clock.wait_until(end_s)
    session.mobile.leave()  # so the BS is silent while a model trains or a rail returns


def _refuse_impossible(bench: Bench, names: list[str], cannot_learn: bool) -> None:
    if cannot_learn:
        remedy = "a scheme that learns needs Mode I, so raise it, or for lstm give --model"
        raise bad_value(bench.source, "experiment.learn_s", bench.experiment.learn_s, remedy)
    if "oracle" in names:
        raise bad_value(
            bench.source, "--scheme", "oracle", "no radio can be one; use `testbed compare`"
        )
    if "iterative" in names and "cascaded" not in (
        bench.bs.array.codebook,
        bench.ms.array.codebook,
    ):
        raise bad_value(bench.source, "bs.array.codebook", "flat", 'iterative needs "cascaded"')

"""The `run` procedure: Mode I, training, then Mode II for each scheme."""

import hashlib
import time
from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Any, Literal

from testbed.bench.calibration_tables import planned_arrays
from testbed.bench.models import check_model
from testbed.bench.positioners import Shuttle, move_and_wait
from testbed.bench.rig import nodes_here
from testbed.bench.schemes import Schemes, needs_examples, scheme_names
from testbed.bench.session import Session, open_session
from testbed.bench.timeline import Timeline
from testbed.bench.turns import take_turns
from testbed.core.config import Bench
from testbed.core.errors import TestbedError, bad_value
from testbed.core.events import Emit, PhaseStarted, ignore
from testbed.core.scheme import Scheme
from testbed.nodes.terms import radio_settings
from testbed.phy.layout import Layout
from testbed.predictor.examples import Examples
from testbed.predictor.setup import Setup
from testbed.recovery.loop import LinkHolder
from testbed.recovery.schemes.mode_one import ModeOneSweep
from testbed.recovery.timings import Timings
from testbed.runs.scores import Scoreboard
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
        check_model(bench, Setup.of(bench, planned_arrays(bench, nodes_here(bench))), model_file)
    learns = needs_examples(names, model_file)
    _refuse_impossible(bench, names, learns and not learn_s)

    scores, timings, started_s = Scoreboard(bench), Timings(), time.perf_counter()
    with open_session(bench, timeline, command, out, scores, timings, on_event) as session:
        folder, mobile = session.journal.folder, session.mobile
        phases, examples = _Phases(bench, timeline, session), Examples(bench.grid)
        if bench.experiment.keep_iq:
            origin = session.labels()["origin"]
            keeper = TriggerIq(bench, radio_settings(bench, bench.ms.rx_gain_db), folder, origin)
            mobile.on_captures = keeper.keep
            session.emit.consumers.append(keeper)
        mobile.join()  # only now does a BS on another host say how it is calibrated
        setup = Setup.of(bench, mobile.devices)
        if model_file:
            check_model(bench, setup, model_file)
        if learns or not model_file:
            with session.also(examples if learns else ignore):
                recording = ModeOneSweep(phases.layout, bench.sim.probe_s)
                phases.hold(1, "exhaustive", recording, 0, learn_s)
        mobile.leave()
        made = Schemes(
            bench, setup, model_file, examples.found, folder, session.emit, mobile.sampler
        )
        model_file = made.prepare(names)
        with ExitStack() as stack:
            opened = {name: stack.enter_context(made.open(name)) for name in names}
            turns = [(name, hold_s) for name in names]
            for name, length_s in turns if timeline.world else take_turns(bench, names, hold_s):
                phases.hold(2, name, opened[name], learn_s, length_s)
        session.journal.result = {
            **session.labels(),
            "model": model_file and str(model_file),
            "model_sha256": model_file and hashlib.sha256(model_file.read_bytes()).hexdigest(),
            "learning": scores.learning(),
            "schemes": scores.schemes(),
            "differences": scores.differences(),
            "timing": timings.schemes(),
            "faults": session.mobile.faults,
            "probes": session.mobile.probes,
            "air_s": session.mobile.air_s,
            "wall_s": time.perf_counter() - started_s,
        }
    return session.journal.result


class _Phases:
    def __init__(self, bench: Bench, timeline: Timeline, session: Session) -> None:
        self.layout = Layout.of(bench)
        self._bench, self._timeline, self._session = bench, timeline, session

    def hold(
        self, mode: Literal[1, 2], name: str, scheme: Scheme, start_s: float, length_s: float
    ) -> None:
        if not length_s:
            return
        bench, timeline, session = self._bench, self._timeline, self._session
        clock, mobile = timeline.clock, session.mobile
        if bench.rail:
            mobile.leave()
            move_and_wait(session.rig.positioners["rail"], 0, clock)
        mobile.join()
        start_s = timeline.begin_s(start_s)
        session.emit(PhaseStarted(mode=mode, scheme=name, time_s=start_s, end_s=start_s + length_s))
        link_clock = Shuttle(bench.rail, session, clock) if bench.rail else clock
        holder = LinkHolder(
            bench, self.layout, mobile, scheme, link_clock, session.emit, mobile.watch, mode
        )
        for end_s in timeline.episode_ends_s(start_s, start_s + length_s):
            # A real sweep can take seconds, which must not come out of a short turn.
            holder.hold(end_s, add_sweep_time=timeline.world is None)
            clock.wait_until(end_s)
        mobile.leave()  # so the BS is silent while a model trains or a rail returns
        if bench.rail and bench.rail.homing == "none":  # the next command takes its place for 0
            move_and_wait(session.rig.positioners["rail"], 0, clock)
        if not mobile.has_heard:
            remedy = mobile.diagnosis.silence_remedy()
            raise TestbedError(f"the MS heard no PSS from the BS in {length_s:g} s; {remedy}")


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

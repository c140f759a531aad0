"""The `run` procedure: Mode I, training, then Mode II for each scheme."""

import hashlib
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, Literal, get_args

from testbed.bench.moving import Shuttle, move_and_wait
from testbed.bench.session import Session, open_session
from testbed.bench.timeline import Timeline
from testbed.bench.training import fit_model
from testbed.core.config import Bench, SchemeName
from testbed.core.errors import bad_value, choices_remedy
from testbed.core.events import Emit, PhaseStarted, ignore
from testbed.core.interfaces import Scheme
from testbed.core.readings import Grid
from testbed.recovery.loop import LinkHolder
from testbed.recovery.schemes import Adjacent, Exhaustive
from testbed.recovery.scores import Scoreboard
from testbed.runs.reader import open_run

MODEL_FILE = "model.safetensors"
_UNTRAINED: dict[str, Callable[[Grid], Scheme]] = {"exhaustive": Exhaustive, "adjacent": Adjacent}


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
    names = _scheme_names(bench, schemes)
    timeline = Timeline(bench)
    learn_s, hold_s = timeline.durations_s()
    ready: dict[str, Scheme] = {
        name: _UNTRAINED[name](bench.grid) for name in names if name != "lstm"
    }
    model_file = None if model is None else Path(model)
    if model_file:
        ready["lstm"] = _lstm(bench, model_file)
    elif "lstm" in names and not learn_s:
        remedy = "lstm needs Mode I to learn from, so raise it or give --model"
        raise bad_value(bench.source, "experiment.learn_s", learn_s, remedy)

    scores, started_s = Scoreboard(bench), time.perf_counter()
    with open_session(bench, timeline, command, out, scores, on_event) as session:
        folder = session.journal.folder
        if learn_s and not model_file:
            _phase(bench, timeline, session, 1, "exhaustive", Exhaustive(bench.grid), 0, learn_s)
        if "lstm" in names and not model_file:
            model_file = folder / MODEL_FILE
            fit_model([open_run(folder)], model_file, bench.seed, None, session.emit)
            ready["lstm"] = _lstm(bench, model_file)
        for name in names:
            _phase(bench, timeline, session, 2, name, ready[name], learn_s, hold_s)
        session.journal.result = {
            **session.labels(),
            "model": model_file and str(model_file),
            "model_sha256": model_file and hashlib.sha256(model_file.read_bytes()).hexdigest(),
            "learning": scores.learning(),
            "schemes": scores.schemes(),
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
    holder = LinkHolder(bench, session.mobile, scheme, clock, session.emit)
    with session.also(Shuttle(bench.rail, session, clock) if bench.rail else ignore):
        for end_s in timeline.episode_ends_s(start_s, start_s + length_s):
            holder.hold(end_s)
            clock.wait_until(end_s)
    session.mobile.leave()  # so the BS is silent while a model trains or a rail returns


def _scheme_names(bench: Bench, asked: str | Sequence[str] | None) -> list[str]:
    words = asked.split(",") if isinstance(asked, str) else asked or bench.experiment.schemes
    names = list(dict.fromkeys(word.strip().lower() for word in words))
    known = get_args(get_args(SchemeName)[0])
    for name in names:
        if name not in known:
            raise bad_value(bench.source, "--scheme", name, choices_remedy(name, known))
    return names


def _lstm(bench: Bench, file: Path) -> Scheme:
    from testbed.predictor.model_file import load_model  # torch takes a second to import
    from testbed.recovery.lstm import Lstm

    return Lstm(load_model(file, bench))

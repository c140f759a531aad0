"""The `run` procedure: Mode I, training, then Mode II for each scheme."""

import hashlib
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, Literal, get_args

from testbed.bench.session import Session, open_session
from testbed.bench.simulated import SimulatedMs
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
    devices = SimulatedMs(bench)
    learn_s, hold_s = devices.durations_s()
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
    with open_session(bench, devices, command, out, scores, on_event) as session:
        folder = session.journal.folder
        if learn_s and not model_file:
            _phase(bench, devices, session, 1, "exhaustive", Exhaustive(bench.grid), 0, learn_s)
        if "lstm" in names and not model_file:
            session.mobile.leave()  # nothing listens while the model trains
            model_file = folder / MODEL_FILE
            fit_model([open_run(folder)], model_file, bench.seed, None, session.emit)
            ready["lstm"] = _lstm(bench, model_file)
            session.mobile.join()
        for name in names:
            _phase(bench, devices, session, 2, name, ready[name], learn_s, hold_s)
        session.journal.result = {
            "run": str(folder),
            "backend": bench.backend,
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
    devices: SimulatedMs,
    session: Session,
    mode: Literal[1, 2],
    name: str,
    scheme: Scheme,
    start_s: float,
    length_s: float,
) -> None:
    if not length_s:
        return
    devices.rewind(start_s)
    session.emit(PhaseStarted(mode=mode, scheme=name, time_s=start_s, end_s=start_s + length_s))
    holder = LinkHolder(bench, session.mobile, scheme, devices.clock, session.emit)
    for end_s in devices.episode_ends_s(start_s, start_s + length_s):
        holder.hold(end_s)
        devices.clock.wait_until(end_s)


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

"""A run as flat tables: for pandas, CSV and MATLAB alike. A missing number is NaN."""

import math
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any

from testbed.core.events import (
    EpisodeStarted,
    Established,
    Event,
    Fault,
    PhaseStarted,
    Powers,
    Probes,
    Resolved,
    Triggered,
)

if TYPE_CHECKING:
    from testbed.runs.reader import Run

Row = dict[str, Any]
_TIMES = ("detection_s", "decision_s", "signalling_s", "switching_s", "capture_s", "wall_s")


def _in_context(run: "Run") -> Iterator[tuple[Row, Event]]:
    """Mode is 0 outside a phase, as in `sweep`."""
    context: Row = {"mode": 0, "scheme": "", "episode": 0}
    episodes = 0
    for event in run.events():
        if isinstance(event, PhaseStarted):
            context, episodes = {"mode": event.mode, "scheme": event.scheme, "episode": 0}, 0
        elif isinstance(event, EpisodeStarted):
            context, episodes = context | {"episode": episodes}, episodes + 1
        yield context, event


def _readings(run: "Run") -> Iterator[Row]:
    for context, event in _in_context(run):
        if isinstance(event, Probes):
            for (bs, ms), time_s, status, snr_db in event.readings():
                yield {
                    "time_s": time_s,
                    **context,
                    "purpose": event.purpose,
                    "bs": bs,
                    "ms": ms,
                    "status": status,
                    "snr_db": _number(snr_db),
                }


def _triggers(run: "Run") -> Iterator[Row]:
    row, timings = Row(), run.timings()
    for context, event in _in_context(run):
        if row and isinstance(event, Triggered | EpisodeStarted):
            yield row
            row = {}
        if isinstance(event, Triggered):
            row = {"time_s": event.time_s, **context}
            row |= {"failed_bs": event.pair.bs, "failed_ms": event.pair.ms}
            row |= {"threshold_db": event.threshold_db, "outcome": "unresolved"}
            row |= dict.fromkeys(("probes", "air_s", "bs", "ms", "snr_db", *_TIMES), math.nan)
        elif row and isinstance(event, Resolved):
            row |= {"outcome": event.outcome, "probes": event.probes, "air_s": event.air_s}
            if event.outcome == "recovered" and (timed := next(timings, None)):
                row |= {name: round(getattr(timed, name), 7) for name in _TIMES}
        elif row and isinstance(event, Established):
            row |= {"bs": event.pair.bs, "ms": event.pair.ms, "snr_db": event.snr_db}
    if row:
        yield row


def _faults(run: "Run") -> Iterator[Row]:
    for context, event in _in_context(run):
        if isinstance(event, Fault):
            yield {"time_s": event.time_s, **context, "message": event.message}


def _scores(run: "Run") -> Iterator[Row]:
    for scheme, score in run.manifest.result.get("schemes", {}).items():
        numbers = {key: _number(each) for key, each in score.items() if not isinstance(each, dict)}
        yield {"scheme": scheme, **numbers}


def _powers(run: "Run") -> Iterator[Row]:
    for event in run.events():
        if isinstance(event, Powers):
            for power_db, *weights in zip(
                event.power_db, event.phase_deg, event.amplitude, strict=True
            ):
                row = {"use": event.use, "angle_deg": event.angle_deg, "power_db": power_db}
                for name, values in zip(("phase", "amplitude"), weights, strict=True):
                    row |= {f"{name}_{at}": value for at, value in enumerate(values)}
                yield row


def _patterns(run: "Run") -> Iterator[Row]:
    result = run.manifest.result
    for beam in result.get("beams", ()):
        curves = [name for name in ("predicted", "before", "after") if name in beam]
        for at, azimuth_deg in enumerate(result["azimuth_deg"]):
            levels = {f"{name}_db": beam[name]["level_db"][at] for name in curves}
            yield {"beam": beam["beam"], "azimuth_deg": azimuth_deg, **levels}


def _about(run: "Run") -> Iterator[Row]:
    facts = ("command", "backend", "origin", "seed", "started", "status")
    about = {name: getattr(run.manifest, name) for name in facts}
    about["origin"] = about["origin"] or ""
    yield {"name": run.bench.name, "notes": run.bench.notes, **about}


def _number(value: float | None) -> float:
    return math.nan if value is None else value


TABLES: dict[str, Callable[["Run"], Iterator[Row]]] = {
    "about": _about,
    "readings": _readings,
    "triggers": _triggers,
    "faults": _faults,
    "scores": _scores,
    "powers": _powers,
    "patterns": _patterns,
}

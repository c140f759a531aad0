"""A run as flat tables: for pandas, CSV and MATLAB alike. A missing number is NaN."""

import math
from collections import Counter
from collections.abc import Callable, Iterator

from testbed.core.angles import ANGLES
from testbed.core.board_config import NODES
from testbed.core.events import (
    EpisodeStarted,
    Established,
    Event,
    Fault,
    PhaseEnded,
    PhaseStarted,
    Powers,
    Probes,
    Resolved,
    Triggered,
)
from testbed.phy.codebook import codebooks_of
from testbed.runs import script_tables
from testbed.runs.scores import LEADING
from testbed.runs.script_tables import Pointing, Row, number
from testbed.runs.stored_run import StoredRun

_NO_INTERVAL = (math.nan, math.nan)
_TIMES = ("detection_s", "decision_s", "signalling_s", "switching_s", "capture_s", "wall_s")


def _in_context(run: StoredRun) -> Iterator[tuple[Row, Event]]:
    """Mode is 0 outside a phase, as in `sweep`."""
    context: Row = {"mode": 0, "scheme": "", "episode": 0}
    episodes = Counter[tuple[int, str]]()  # a scheme's count goes on through its turns
    for event in run.events():
        if isinstance(event, PhaseStarted):
            context = {"mode": event.mode, "scheme": event.scheme, "episode": 0}
        elif isinstance(event, PhaseEnded):
            context = {"mode": 0, "scheme": "", "episode": 0}
        elif isinstance(event, EpisodeStarted):
            phase = context["mode"], context["scheme"]
            context = context | {"episode": episodes[phase]}
            episodes[phase] += 1
        yield context, event


def _readings(run: StoredRun) -> Iterator[Row]:
    pointing = Pointing(run.bench) if run.manifest.is_script else None
    for context, event in _in_context(run):
        if pointing:
            pointing(event)
        if isinstance(event, Probes):
            for pair, time_s, status, snr_db, power_dbfs in event.readings():
                yield {
                    "time_s": time_s,
                    **context,
                    "purpose": event.purpose,
                    "bs": pair.bs,
                    "ms": pair.ms,
                    "status": status,
                    "snr_db": number(snr_db),
                    "power_dbfs": number(power_dbfs),
                    **(pointing.columns(pair) if pointing else {}),
                }


def _triggers(run: StoredRun) -> Iterator[Row]:
    row, timings = Row(), run.timings()
    for context, event in _in_context(run):
        if row and isinstance(event, Triggered | EpisodeStarted):
            yield row
            row = {}
        if isinstance(event, Triggered):
            row = {"time_s": event.time_s, **context}
            row |= {"failed_bs": event.pair.bs, "failed_ms": event.pair.ms}
            row |= {"threshold_db": event.threshold_db, "outcome": "unresolved"}
            row |= dict.fromkeys(
                ("probes", "air_s", "down_s", "bs", "ms", "snr_db", *_TIMES), math.nan
            )
        elif row and isinstance(event, Resolved):
            row |= {"outcome": event.outcome, "probes": event.probes, "air_s": event.air_s}
            if event.outcome == "recovered" and (timed := next(timings, None)):
                row |= {name: round(getattr(timed, name), 7) for name in _TIMES}
        elif row and isinstance(event, Established):
            row |= {"bs": event.pair.bs, "ms": event.pair.ms, "snr_db": event.snr_db}
            row["down_s"] = round(event.time_s - row["time_s"], 7)
            yield row
            row = {}
    if row:
        yield row


def _faults(run: StoredRun) -> Iterator[Row]:
    for context, event in _in_context(run):
        if isinstance(event, Fault):
            yield {"time_s": event.time_s, **context, "message": event.message}


def _scores(run: StoredRun) -> Iterator[Row]:
    for scheme, score in (run.scores() if _holds_links(run) else {}).items():
        numbers = {key: number(each) for key, each in score.items() if not isinstance(each, dict)}
        for key in (*LEADING, "avoidable_outage"):
            numbers[f"{key}_low"], numbers[f"{key}_high"] = score["intervals"].get(
                key, _NO_INTERVAL
            )
        yield {"scheme": scheme, **numbers}


def _differences(run: StoredRun) -> Iterator[Row]:
    for row in run.rescored.differences() if _holds_links(run) else ():
        low, high = row.pop("interval") or _NO_INTERVAL
        yield row | {"low": low, "high": high}


def _outages(run: StoredRun) -> Iterator[Row]:
    for scheme, tally in run.rescored.board.tallies.items() if _holds_links(run) else ():
        for length_s in tally.service.outages_s:
            yield {"scheme": scheme, "length_s": round(length_s, 7)}


def _holds_links(run: StoredRun) -> bool:
    return run.manifest.command in ("run", "demo", "compare") or run.manifest.is_script


def _powers(run: StoredRun) -> Iterator[Row]:
    for event in run.events():
        if isinstance(event, Powers):
            for power_db, *weights in zip(
                event.power_db, event.phase_deg, event.amplitude, strict=True
            ):
                row = {"use": event.use, "angle_deg": event.angle_deg, "power_db": power_db}
                for name, values in zip(("phase", "amplitude"), weights, strict=True):
                    row |= {f"{name}_{at}": value for at, value in enumerate(values)}
                yield row


def _patterns(run: StoredRun) -> Iterator[Row]:
    result = run.manifest.result
    for beam in result.get("beams", ()):
        curves = [name for name in ("predicted", "before", "after") if name in beam]
        for at, azimuth_deg in enumerate(result["azimuth_deg"]):
            levels = {f"{name}_db": beam[name]["level_db"][at] for name in curves}
            yield {"beam": beam["beam"], "azimuth_deg": azimuth_deg, **levels}


def _beams(run: StoredRun) -> Iterator[Row]:
    for node, codebook in zip(NODES, codebooks_of(run.bench), strict=True):
        neighbours = codebook.neighbours
        for wider, stage in enumerate(reversed(codebook.stages)):
            for beam in stage:
                azimuth_deg, elevation_deg = codebook.directions_deg[beam].tolist()
                yield {
                    "node": node,
                    "beam": beam,
                    "azimuth_deg": azimuth_deg,
                    "elevation_deg": elevation_deg,
                    "wider": wider,
                    "neighbours": "" if wider else " ".join(map(str, neighbours[beam])),
                    "codebook": codebook.id,
                }


def _about(run: StoredRun) -> Iterator[Row]:
    facts = ("command", "backend", "origin", "seed", "started", "status")
    about = {name: getattr(run.manifest, name) for name in facts}
    about["origin"] = about["origin"] or ""
    yield {"name": run.bench.name, "notes": run.bench.notes, **about, "angles": ANGLES}


TABLES: dict[str, Callable[[StoredRun], Iterator[Row]]] = {
    "about": _about,
    "beams": _beams,
    "readings": _readings,
    "triggers": _triggers,
    "faults": _faults,
    "scores": _scores,
    "differences": _differences,
    "outages": _outages,
    "powers": _powers,
    "patterns": _patterns,
    "records": script_tables.records,
    "weights": script_tables.weights,
    "captures": script_tables.captures,
}

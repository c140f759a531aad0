"""What a report says and draws of one run or campaign."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

from matplotlib.figure import Figure

from testbed.calibration.table import TABLE_FILE, load_table
from testbed.campaign.results import is_campaign, open_campaign
from testbed.core.board_config import NODES
from testbed.core.events import ignore
from testbed.phy.codebook import codebooks_of
from testbed.procedures.paper import with_trigger_costs
from testbed.report import (
    array_figures,
    campaign_figures,
    figures,
    paper_figures,
    score_figures,
    score_tables,
    script_figures,
)
from testbed.report.digest import Digest
from testbed.report.heat_maps import heat_maps
from testbed.report.score_figures import Scored, has_overhead
from testbed.report.throughput import Carried, shared_span_s, throughput
from testbed.runs.manifest import PREPARATION
from testbed.runs.reader import Run, open_run
from testbed.runs.scores import Tally

_INTERVALS = "; 95% intervals"
_MAX_FAULTS_LISTED = 50
_MAX_RECORDS_SHOWN = 12


@dataclass
class Sheet:
    """One run's part of a report: a template, its `facts`, and figures that are drawn on demand."""

    folder: Path
    title: str
    origin: str
    template: str
    facts: dict[str, Any]
    started: str = ""
    figures: dict[str, Callable[[], Figure]] = field(default_factory=dict)
    scored: dict[str, Scored] = field(default_factory=dict)

    @property
    def scores_stamp(self) -> str:
        """The line under a figure of scores that says how they were obtained."""
        probe_time = score_tables.probe_time(
            {name: each.score for name, each in self.scored.items()}
        )
        return f"{self.origin}; {probe_time} a probe; all triggers{_INTERVALS}"


def sheet_of(folder: Path) -> Sheet:
    """Read a run or a campaign for its report."""
    return _of_campaign(folder) if is_campaign(folder) else _of_run(open_run(folder))


def _stamp(origin: str | None, backend: str) -> str:
    return f"{(origin or 'not started').capitalize()} ({backend} backend)"


def _of_run(run: Run) -> Sheet:
    manifest = run.manifest
    script = script_figures.ScriptDigest(run.bench) if manifest.is_script else None
    digest = Digest(run, script or ignore)
    origin, replayed = _stamp(manifest.origin, manifest.backend), manifest.is_replay
    timelines = {
        f"snr-mode-{each.phase.mode}-{each.phase.scheme}": each
        for each in digest.timelines.values()
        if each.time_s and not replayed
    }
    schemes = digest.scores.schemes()
    facts = {
        "manifest": manifest,
        "bench": run.bench,
        "status": run.status(),
        "probes": digest.probes,
        "tables": {n: digest.devices.get(f"{n}_array", {}).get("calibration") for n in NODES},
        "table": None,
        "faults": digest.faults[:_MAX_FAULTS_LISTED],
        "fault_count": len(digest.faults),
        "schemes": schemes,
        "differences": digest.scores.differences(),
        "took_turns": any(len(each.turns) > 1 for each in digest.timelines.values()),
        "timing": digest.timings.schemes(),
        "replayed": replayed,
        "script": script,
        "most_records": _MAX_RECORDS_SHOWN,
        "phases": {name: each.phase for name, each in timelines.items()},
    }
    sheet = Sheet(
        run.folder,
        f"{run.bench.name}: {manifest.command}",
        origin,
        "run.html",
        facts,
        manifest.started,
    )
    tallies = digest.scores.board.tallies
    sheet.scored = {
        name: Scored(schemes[name], tallies[name].service.outages_s) for name in schemes
    }
    if schemes:
        sheet.figures["schemes"] = partial(score_figures.schemes, sheet.scored, sheet.scores_stamp)
        _add_link_figures(run, tallies, sheet)
    if digest.sweeps:
        sheet.figures["sweeps"] = partial(heat_maps, digest.sweeps, codebooks_of(run.bench), origin)
    for name, timeline in timelines.items():
        sheet.figures[name] = partial(figures.snr_over_time, timeline, origin)
    if script:
        _add_script_figures(script, sheet)
    _add_what_its_command_made(run, sheet)
    return sheet


def _add_link_figures(run: Run, tallies: dict[str, Tally], sheet: Sheet) -> None:
    manifest, scored = run.manifest, sheet.scored
    if has_overhead(scored):
        sheet.figures["overhead"] = partial(score_figures.overhead, scored, sheet.scores_stamp)
    services = {name: tallies[name].service for name in scored}
    carried = {name: Carried.of(each) for name, each in services.items() if each.scored_s}
    if not carried or (manifest.is_replay and manifest.format_version == 1):  # it kept no readings
        return
    # A script's holds come one after another, as the turns in a real room do.
    is_in_turns = manifest.is_real_time or manifest.is_script or not shared_span_s(carried)
    is_same_walk = sheet.facts["is_same_walk"] = len(carried) == 1 or not is_in_turns
    stamp = sheet.scores_stamp.removesuffix(_INTERVALS)
    sheet.figures["throughput"] = partial(throughput, carried, scored, is_same_walk, stamp)


def _add_script_figures(script: script_figures.ScriptDigest, sheet: Sheet) -> None:
    if script.readings:
        sheet.figures["measurements"] = partial(script_figures.measurements, script, sheet.origin)
    if len(script.sweeps) > 2:
        sheet.figures["best"] = partial(script_figures.best_of_sweeps, script, sheet.origin)
    for number, records in enumerate([*script.records.values()][:_MAX_RECORDS_SHOWN], 1):
        if script_figures.plottable(records):
            draw = partial(script_figures.recorded, records, sheet.origin)
            sheet.figures[f"record-{number}"] = draw


def _add_what_its_command_made(run: Run, sheet: Sheet) -> None:
    command, result, origin = run.manifest.command, run.manifest.result, sheet.origin
    drawn = sheet.figures
    if command == "demo":
        sweeps = {
            f"{name.capitalize()} calibration": Digest(open_run(step)).sweeps["First sweep"]
            for name in ("before", "after")
            if (step := run.folder / PREPARATION / name).exists()
        }
        if sweeps:
            drawn["calibration-gain"] = partial(heat_maps, sweeps, codebooks_of(run.bench), origin)
        if (step := run.folder / PREPARATION / "access").exists() and "After calibration" in sweeps:
            found = {"A full sweep": sweeps["After calibration"]} | Digest(open_run(step)).sweeps
            drawn["sweeps"] = partial(heat_maps, found, codebooks_of(run.bench), origin)
    elif result and command == "calibrate":
        table = sheet.facts["table"] = load_table(
            run.folder / TABLE_FILE, run.bench, result["node"]
        )
        drawn["channels"] = partial(array_figures.channel_errors, table, origin)
    elif result and command == "pattern":
        drawn["patterns"] = partial(array_figures.polar_patterns, result, origin)
    elif result and command == "paper":
        drawn["prediction"] = partial(paper_figures.prediction, result["prediction"])
        claims = result["claims"]
        if run.manifest.format_version == 1:  # its figures were of successful recoveries only
            for beams in result["recovery"]:
                compared = open_run(run.folder / f"beams-{beams}")
                result["recovery"][beams] = with_trigger_costs(compared.scores(), compared.bench)
        drawn["recovery"] = partial(paper_figures.recovery, result["recovery"], claims, origin)


def _of_campaign(folder: Path) -> Sheet:
    campaign = open_campaign(folder)
    record, summary = campaign.record, campaign.summary()
    grid = list(next(iter(record.trials.values()), {}))
    stamps = dict.fromkeys(_stamp(row["origin"], row["backend"]) for row in summary)
    origin = "; ".join(stamps) or "Not started"
    done = len({row["trial"] for row in campaign.rows()})
    facts = {"record": record, "summary": summary, "grid": grid, "done": done}
    facts["differences"] = campaign.differences()
    sheet = Sheet(folder, f"{record.name}: campaign", origin, "campaign.html", facts)
    if summary:
        sheet.figures["scores"] = partial(campaign_figures.scores, summary, grid, origin)
    return sheet

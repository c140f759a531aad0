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
from testbed.phy.budget import required_snr_db
from testbed.report import array_figures, campaign_figures, figures, paper_figures
from testbed.report.digest import Digest
from testbed.runs.manifest import PREPARATION
from testbed.runs.reader import Run, open_run

_MAX_FAULTS_LISTED = 50


@dataclass
class Sheet:
    """`template` is given `facts`. `figures` are drawn when asked for, so few are held at once."""

    folder: Path
    title: str
    origin: str
    template: str
    facts: dict[str, Any]
    figures: dict[str, Callable[[], Figure]] = field(default_factory=dict)
    recovery_probes: dict[str, list[int]] = field(default_factory=dict)


def sheet_of(folder: Path) -> Sheet:
    return _of_campaign(folder) if is_campaign(folder) else _of_run(open_run(folder))


def _stamp(origin: str | None, backend: str) -> str:
    return f"{(origin or 'not started').capitalize()} ({backend} backend)"


def _of_run(run: Run) -> Sheet:
    digest, manifest, trigger = Digest(run), run.manifest, run.bench.trigger
    origin, replayed = _stamp(manifest.origin, manifest.backend), manifest.backend == "replay"
    timelines = {
        f"snr-mode-{each.phase.mode}-{each.phase.scheme}": each
        for each in digest.timelines
        if each.time_s
    }
    facts = {
        "manifest": manifest,
        "bench": run.bench,
        "status": run.status(),
        "probes": digest.probes,
        "tables": {n: digest.devices.get(f"{n}_array", {}).get("calibration") for n in NODES},
        "table": None,
        "faults": digest.faults[:_MAX_FAULTS_LISTED],
        "fault_count": len(digest.faults),
        # A comparison keeps no readings, so its events alone cannot be scored.
        "schemes": manifest.result.get("schemes", {}) if replayed else digest.scores.schemes(),
        "timing": digest.timings.schemes(),
        "replayed": replayed,
        "phases": {name: each.phase for name, each in timelines.items()},
    }
    sheet = Sheet(run.folder, f"{run.bench.name}: {manifest.command}", origin, "run.html", facts)
    sheet.recovery_probes = {k: each for k, each in digest.scores.recovery_probes().items() if each}
    if sheet.recovery_probes:
        sheet.figures["probes"] = partial(figures.probes_per_scheme, sheet.recovery_probes, origin)
    if digest.sweeps:
        sheet.figures["sweeps"] = partial(figures.heat_maps, digest.sweeps, origin)
    floor_db = required_snr_db(trigger.threshold_se, trigger.omega_db)
    for name, timeline in timelines.items():
        sheet.figures[name] = partial(figures.snr_over_time, timeline, floor_db, origin)
    _add_what_its_command_made(run, sheet)
    return sheet


def _add_what_its_command_made(run: Run, sheet: Sheet) -> None:
    command, result, origin = run.manifest.command, run.manifest.result, sheet.origin
    drawn = sheet.figures
    if command == "demo":
        sweeps = {
            f"{name.capitalize()} calibration": Digest(open_run(step)).sweeps["First sweep"]
            for name in ("before", "after")
            if (step := run.folder / PREPARATION / name).exists()
        }
        drawn |= {"calibration-gain": partial(figures.heat_maps, sweeps, origin)} if sweeps else {}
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
        drawn["recovery"] = partial(paper_figures.recovery, result["recovery"], claims, origin)


def _of_campaign(folder: Path) -> Sheet:
    campaign = open_campaign(folder)
    record, summary = campaign.record, campaign.summary()
    grid = list(next(iter(record.trials.values()), {}))
    stamps = dict.fromkeys(_stamp(row["origin"], row["backend"]) for row in summary)
    origin = "; ".join(stamps) or "Not started"
    done = len({row["trial"] for row in campaign.rows()})
    facts = {"record": record, "summary": summary, "grid": grid, "done": done}
    sheet = Sheet(folder, f"{record.name}: campaign", origin, "campaign.html", facts)
    if summary:
        sheet.figures["scores"] = partial(campaign_figures.scores, summary, grid, origin)
    return sheet

"""Writes `report.html`: one file that needs no network."""

import base64
import io
from pathlib import Path
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined
from matplotlib.figure import Figure

from testbed.calibration.table import TABLE_FILE, load_table
from testbed.core.board_config import NODES
from testbed.core.files import write_atomically
from testbed.phy.budget import required_snr_db
from testbed.report import array_figures, figures, paper_figures
from testbed.report.digest import Digest
from testbed.runs.manifest import PREPARATION
from testbed.runs.reader import Run, open_run

_MAX_FAULTS_LISTED = 50


def write_report(run_folder: str | Path) -> Path:
    run = open_run(run_folder)
    digest, trigger = Digest(run), run.bench.trigger
    manifest, replayed = run.manifest, run.manifest.backend == "replay"
    origin = f"{(manifest.origin or 'not started').capitalize()} ({manifest.backend} backend)"
    floor_db = required_snr_db(trigger.threshold_se, trigger.omega_db)
    probes = {name: counts for name, counts in digest.scores.recovery_probes().items() if counts}
    templates = Environment(
        loader=PackageLoader(__package__, "."), autoescape=True, undefined=StrictUndefined
    )
    page = templates.get_template("report.html").render(
        manifest=manifest,
        bench=run.bench,
        origin=origin,
        probes=digest.probes,
        tables={node: digest.devices.get(f"{node}_array", {}).get("calibration") for node in NODES},
        **_array_sections(run, origin),
        faults=digest.faults[:_MAX_FAULTS_LISTED],
        fault_count=len(digest.faults),
        # A comparison keeps no readings, so its events alone cannot be scored.
        schemes=manifest.result.get("schemes") if replayed else digest.scores.schemes(),
        replayed=replayed,
        paper=manifest.command == "paper" and manifest.result and _paper(manifest.result, origin),
        probes_picture=probes and _png(figures.probes_per_scheme(probes, origin)),
        sweep_picture=digest.sweeps and _png(figures.heat_maps(digest.sweeps, origin)),
        timelines=[
            (timeline.phase, _png(figures.snr_over_time(timeline, floor_db, origin)))
            for timeline in digest.timelines
            if timeline.time_s
        ],
    )
    file = run.folder / "report.html"
    write_atomically(file, page.encode())
    return file


def _array_sections(run: Run, origin: str) -> dict[str, Any]:
    result, sections = run.manifest.result, dict[str, Any](table=None, patterns=None, gained=None)
    if run.manifest.command == "calibrate" and result:
        table = load_table(run.folder / TABLE_FILE, run.bench, result["node"])
        sections["table"] = table, _png(array_figures.channel_errors(table, origin))
    if run.manifest.command == "pattern" and result:
        sections["patterns"] = result["beams"], _png(array_figures.polar_patterns(result, origin))
    if run.manifest.command == "demo" and (steps := run.folder / PREPARATION).exists():
        sweeps = {
            f"{name.capitalize()} calibration": Digest(open_run(steps / name)).sweeps["First sweep"]
            for name in ("before", "after")
        }
        sections["gained"] = _png(figures.heat_maps(sweeps, origin))
    return sections


def _paper(result: dict[str, Any], origin: str) -> tuple[str, str]:
    return (
        _png(paper_figures.prediction(result["prediction"])),
        _png(paper_figures.recovery(result["recovery"], result["claims"], origin)),
    )


def _png(figure: Figure) -> str:
    picture = io.BytesIO()
    figure.savefig(picture, format="png", metadata={"Software": None})
    return "data:image/png;base64," + base64.b64encode(picture.getvalue()).decode()

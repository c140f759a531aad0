"""Writes a report: one HTML file that needs no network, and its figures as PDF if asked."""

import base64
import hashlib
import io
from collections.abc import Sequence
from functools import partial
from pathlib import Path

from jinja2 import Environment, PackageLoader, StrictUndefined
from matplotlib import rc_context
from matplotlib.figure import Figure

from testbed.core.errors import bad_value
from testbed.core.events import Emit, Progress, ignore
from testbed.core.files import prepare_new_file, prepare_new_folder, replacing, write_atomically
from testbed.report import score_figures, score_tables
from testbed.report.score_figures import Scored
from testbed.report.sheet import Sheet, sheet_of
from testbed.runs.writer import folder_for

MAX_RUNS = 12


def write_report(
    runs: str | Path | Sequence[str | Path],
    out: str | Path | None = None,
    *,
    pdf: str | Path | None = None,
    on_event: Emit = ignore,
) -> Path:
    """Write the HTML report of a run or a campaign, and return its path.

    Several runs are set side by side. `pdf` names a new folder, which gets a PDF of each figure.
    """
    folders = [Path(each) for each in ([runs] if isinstance(runs, str | Path) else runs)]
    if not 1 <= len(folders) <= MAX_RUNS:
        remedy = f"give 1 to {MAX_RUNS}; a campaign sums up more"
        raise bad_value("report", "the number of runs", len(folders), remedy)
    sheets: list[Sheet] = []
    for folder in folders:
        on_event(Progress(title="Reading", share=len(sheets) / len(folders)))
        sheets.append(sheet_of(folder))
    file = _report_path(sheets, out)
    pdf_folder = prepare_new_folder(Path(pdf)) if pdf else None
    labels = _labels(folders)
    drawings = {
        (label, name): draw
        for label, sheet in zip(labels, sheets, strict=True)
        for name, draw in sheet.figures.items()
    }
    if len(sheets) > 1 and (scored := _all_scored(labels, sheets)):
        stamp = "\n".join(
            f"{label}: {sheet.scores_stamp}"
            for label, sheet in zip(labels, sheets, strict=True)
            if sheet.scored
        )
        drawings["", "schemes"] = partial(score_figures.schemes, scored, stamp)
        if score_figures.has_overhead(scored):
            drawings["", "overhead"] = partial(score_figures.overhead, scored, stamp)
    pictures: dict[str, dict[str, str]] = {label: {} for label in ("", *labels)}
    for done, ((label, name), draw) in enumerate(drawings.items()):
        on_event(Progress(title="Drawing", share=done / len(drawings)))
        # Journals refuse matplotlib's usual Type 3 fonts.
        with rc_context({"pdf.fonttype": 42}):
            pictures[label][name] = _png(figure := draw())
            if pdf_folder:
                stem = f"{label}-{name}" if label and len(sheets) > 1 else name
                with replacing(pdf_folder / f"{stem}.pdf") as opened:
                    figure.savefig(opened, format="pdf")
    templates = Environment(
        loader=PackageLoader(__package__, "."), autoescape=True, undefined=StrictUndefined
    )
    templates.globals["score_tables"] = score_tables

    def section(label: str, sheet: Sheet) -> str:
        template = templates.get_template(sheet.template)
        return template.render(sheet=sheet, pictures=pictures[label], **sheet.facts)

    page = templates.get_template("report.html").render(
        sheets=dict(zip(labels, sheets, strict=True)), section=section, pictures=pictures[""]
    )
    write_atomically(file, _opening(sheets) + page.encode())
    return file


def _opening(sheets: list[Sheet]) -> bytes:
    """Return a report's first lines, which identify its runs.

    Only a report of the same runs may overwrite it.
    """
    runs = [(str(sheet.folder.resolve()), sheet.started) for sheet in sheets]
    digest = hashlib.sha256(repr(runs).encode()).hexdigest()[:16]
    return f"<!DOCTYPE html>\n<!-- beam-testbed report of {digest} -->".encode()


def _report_path(sheets: list[Sheet], out: str | Path | None) -> Path:
    own = sheets[0].folder / "report.html" if len(sheets) == 1 else None
    if own and (out is None or Path(out).resolve() == own.resolve()):
        return own
    file = Path(f"{folder_for(None, 'report')}.html" if out is None else out)
    opening = _opening(sheets)
    if file.is_file():
        with file.open("rb") as earlier:
            if earlier.read(len(opening)) == opening:
                return file
    prepare_new_file(file)
    return file


def _labels(folders: list[Path]) -> list[str]:
    names = [folder.resolve().name or "run" for folder in folders]
    if len(set(names)) == len(names):
        return names
    return [f"{number}-{name}" for number, name in enumerate(names, start=1)]


def _all_scored(labels: list[str], sheets: list[Sheet]) -> dict[str, Scored]:
    return {
        f"{scheme} ({label})": scored
        for label, sheet in zip(labels, sheets, strict=True)
        for scheme, scored in sheet.scored.items()
    }


def _png(figure: Figure) -> str:
    picture = io.BytesIO()
    figure.savefig(picture, format="png", metadata={"Software": None})
    return "data:image/png;base64," + base64.b64encode(picture.getvalue()).decode()

"""Writes a report: one HTML file that needs no network, and its figures as PDF if asked."""

import base64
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
from testbed.report import figures
from testbed.report.sheet import Sheet, sheet_of
from testbed.runs.writer import folder_for

MAX_RUNS = 12
_OPENING = b"<!DOCTYPE html>\n<!-- beam-testbed report -->"


def write_report(
    runs: str | Path | Sequence[str | Path],
    out: str | Path | None = None,
    *,
    pdf: str | Path | None = None,
    on_event: Emit = ignore,
) -> Path:
    """Several runs are set side by side. `pdf` is a new folder, which gets a file a figure."""
    folders = [Path(each) for each in ([runs] if isinstance(runs, str | Path) else runs)]
    if not 1 <= len(folders) <= MAX_RUNS:
        remedy = f"give 1 to {MAX_RUNS}; a campaign sums up more"
        raise bad_value("report", "the number of runs", len(folders), remedy)
    sheets: list[Sheet] = []
    for folder in folders:
        on_event(Progress(title="Reading", share=len(sheets) / len(folders)))
        sheets.append(sheet_of(folder))
    file, pdf_folder = _place(folders, out), prepare_new_folder(Path(pdf)) if pdf else None
    labels = _labels(folders)
    drawings = {
        (label, name): draw
        for label, sheet in zip(labels, sheets, strict=True)
        for name, draw in sheet.figures.items()
    }
    if len(sheets) > 1 and (probes := _all_probes(labels, sheets)):
        stamps = (
            f"{label}: {sheet.origin}"
            for label, sheet in zip(labels, sheets, strict=True)
            if sheet.recovery_probes
        )
        drawings["", "probes"] = partial(figures.probes_per_scheme, probes, "\n".join(stamps))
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

    def section(label: str, sheet: Sheet) -> str:
        template = templates.get_template(sheet.template)
        return template.render(sheet=sheet, pictures=pictures[label], **sheet.facts)

    page = templates.get_template("report.html").render(
        sheets=dict(zip(labels, sheets, strict=True)), section=section, pictures=pictures[""]
    )
    write_atomically(file, _OPENING + page.encode())
    return file


def _place(folders: list[Path], out: str | Path | None) -> Path:
    if out is None and len(folders) == 1:
        return folders[0] / "report.html"
    file = Path(f"{folder_for(None, 'report')}.html" if out is None else out)
    if file.is_file():
        with file.open("rb") as earlier:
            if earlier.read(len(_OPENING)) == _OPENING:
                return file
    prepare_new_file(file)
    return file


def _labels(folders: list[Path]) -> list[str]:
    names = [folder.resolve().name or "run" for folder in folders]
    if len(set(names)) == len(names):
        return names
    return [f"{number}-{name}" for number, name in enumerate(names, start=1)]


def _all_probes(labels: list[str], sheets: list[Sheet]) -> dict[str, list[int]]:
    return {
        f"{scheme} ({label})": probes
        for label, sheet in zip(labels, sheets, strict=True)
        for scheme, probes in sheet.recovery_probes.items()
    }


def _png(figure: Figure) -> str:
    picture = io.BytesIO()
    figure.savefig(picture, format="png", metadata={"Software": None})
    return "data:image/png;base64," + base64.b64encode(picture.getvalue()).decode()

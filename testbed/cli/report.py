"""The `report` command."""

from pathlib import Path
from typing import Annotated

import typer

import testbed
from testbed.cli.options import Json, show


def report(
    runs: Annotated[list[Path], typer.Argument(metavar="RUN...", help="Runs or campaigns.")],
    out: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Default: report.html in a lone run.")
    ] = None,
    pdf: Annotated[
        Path | None, typer.Option(metavar="DIR", help="A new folder for the figures as PDF.")
    ] = None,
    as_json: Json = False,
) -> None:
    """Write one HTML report, with several runs side by side. They need not have finished."""
    from testbed.cli.progress import Display

    with Display() as display:
        file = testbed.write_report(runs, out, pdf=pdf, on_event=display)
    result = {"report": str(file), "pdf": pdf and str(pdf)}
    show(result, as_json, f"Report: {file}" + (f"\nFigures: {pdf}" if pdf else ""))

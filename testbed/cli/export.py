"""The `export` command."""

from pathlib import Path
from typing import Annotated

import typer

import testbed
from testbed.cli.options import Json, show


def export(
    run: Annotated[Path, typer.Argument(help="A run folder.")],
    formats: Annotated[str, typer.Option(help="Any of these, with commas.")] = "csv,mat,sweeps",
    out: Annotated[
        Path | None, typer.Option(metavar="DIR", help="A new folder. Default: export/ in the run.")
    ] = None,
    as_json: Json = False,
) -> None:
    """Write a run as CSV tables, a MATLAB file and sweep logs."""
    from testbed.cli.progress import Display

    with Display() as display:
        result = testbed.export(run, formats=formats, out=out, on_event=display)
    show(result, as_json, "\n".join(result["files"]) or "The run holds no whole sweep.")

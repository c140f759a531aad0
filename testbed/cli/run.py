"""The `run` command."""

from typing import Annotated

import typer

import testbed
from testbed.cli.options import BenchName, Json, Out, Seed
from testbed.cli.run_summary import calibration_note, show_run
from testbed.cli.scheme_options import Models, SchemeOptions, parse_options, prints_aside


def run(
    bench: BenchName,
    scheme: Annotated[
        str | None,
        typer.Option(
            help="Such as lstm or mine.py:Raster; several with commas. Default: the bench's."
        ),
    ] = None,
    option: SchemeOptions = None,
    model: Models = None,
    out: Out = None,
    seed: Seed = None,
    as_json: Json = False,
) -> None:
    """Hold the link through blockage: Mode I sweeps and learns, Mode II predicts."""
    from testbed.cli.progress import Display

    loaded = testbed.load_bench(bench, {"seed": seed})
    with prints_aside(as_json), Display() as display:
        result = testbed.run(
            loaded,
            schemes=scheme,
            options=parse_options(option),
            model=model,
            out=out,
            on_event=display,
        )
    show_run(result, as_json, calibration_note(result))

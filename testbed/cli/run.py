"""The `run` command."""

from pathlib import Path
from typing import Annotated

import typer

import testbed
from testbed.cli.options import BenchName, Json, Out, Seed
from testbed.cli.run_summary import calibration_note, show_run


def run(
    bench: BenchName,
    scheme: Annotated[
        str | None,
        typer.Option(help="Such as lstm or adjacent; several with commas. Default: the bench's."),
    ] = None,
    model: Annotated[Path | None, typer.Option(help="A trained model, which skips Mode I.")] = None,
    out: Out = None,
    seed: Seed = None,
    as_json: Json = False,
) -> None:
    """Hold the link through blockage: Mode I sweeps and learns, Mode II predicts."""
    from testbed.cli.progress import Display

    loaded = testbed.load_bench(bench, {"seed": seed})
    with Display() as display:
        result = testbed.run(loaded, schemes=scheme, model=model, out=out, on_event=display)
    show_run(result, as_json, calibration_note(result))

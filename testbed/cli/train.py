"""The `train` command."""

from pathlib import Path
from typing import Annotated

import typer

import testbed
from testbed.cli.options import Json, show
from testbed.cli.scheme_options import SchemeOptions, parse_options, prints_aside


def train(
    runs: Annotated[list[Path], typer.Argument(metavar="RUN...", help="Run folders.")],
    out: Annotated[Path, typer.Option(metavar="MODEL", help="A new model file.")],
    scheme: Annotated[str, typer.Option(help="Such as table or mine.py:Gru.")] = "lstm",
    option: SchemeOptions = None,
    seed: int = 0,
    steps: Annotated[
        int | None,
        typer.Option(help="The option steps. Default for lstm: the first run's bench's."),
    ] = None,
    as_json: Json = False,
) -> None:
    """Train a scheme on the Mode I sweeps of recorded runs."""
    from testbed.cli.progress import Display

    with prints_aside(as_json), Display() as display:
        result = testbed.train(
            runs,
            out,
            scheme=scheme,
            options=parse_options(option),
            seed=seed,
            steps=steps,
            on_event=display,
        )
    show(result, as_json, f"Model: {result['model']}, from {result['examples']} failures")

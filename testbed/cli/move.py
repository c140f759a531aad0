"""The `move` command."""

from typing import Annotated

import typer

import testbed
from testbed.cli.options import BenchName, Json, show


def move(
    bench: BenchName,
    positioner: Annotated[str, typer.Argument(help="turntable or rail.")],
    position: Annotated[
        float, typer.Argument(help="Degrees counter-clockwise, or along the rail.")
    ],
    as_json: Json = False,
) -> None:
    """Move a positioner, and wait until it is there."""
    result = testbed.move(testbed.load_bench(bench), positioner.lower(), position)
    show(result, as_json, f"The {result['positioner']} is at {result['position']:g}.")

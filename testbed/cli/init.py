"""The `init` command."""

from pathlib import Path
from typing import Annotated

import typer

import testbed
from testbed.cli.options import Json, show


def init(
    profile: Annotated[str, typer.Argument(help="room, paper, phaser, planar, uca8 or uca16.")],
    file: Annotated[Path, typer.Argument(help="A new bench file.")],
    as_json: Json = False,
) -> None:
    """Write a commented bench file to start from."""
    testbed.write_profile(profile, file)
    show({"bench": str(file)}, as_json, f"Wrote {file}. Try: testbed sweep {file}")

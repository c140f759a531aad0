"""The `keys` command."""

from pathlib import Path
from typing import Annotated

import typer

import testbed
from testbed.cli.options import Json, show


def keys(folder: Annotated[Path, typer.Argument(metavar="DIR")], as_json: Json = False) -> None:
    """Make the CURVE keys that a BS needs to listen beyond loopback."""
    files = testbed.make_keys(folder)
    show(
        {"keys": str(folder), "files": [str(file) for file in files]},
        as_json,
        f'Set keys = "{folder}" under [link]. The BS\'s host needs bs.key_secret and ms.key; '
        "the MS's needs ms.key_secret and bs.key.",
    )

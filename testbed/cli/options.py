"""Arguments that several commands share, and how a result is printed."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated

import typer

from testbed.core.text import printable

BenchName = Annotated[
    str, typer.Argument(metavar="BENCH", help="A bench file, or a shipped profile such as room.")
]
Json = Annotated[bool, typer.Option("--json", help="Print one JSON object and nothing else.")]
Out = Annotated[
    Path | None, typer.Option(metavar="DIR", help="A new run folder. Default: one under runs/.")
]
NodeName = Annotated[str, typer.Option(help="Whose array: bs or ms.")]
OnlyNode = Annotated[str | None, typer.Option(help="Only this node's boards: bs or ms.")]
Seed = Annotated[int | None, typer.Option(help="Replaces the bench's seed.")]


def show(result: Mapping[str, object], as_json: bool, text: str) -> None:
    """Print a result as JSON if that was asked for, and otherwise print `text`."""
    print(json.dumps(result, allow_nan=False) if as_json else printable(text), flush=True)


def number(value: float | None, form: str) -> str:
    """Format a number, or give a dash for a missing one."""
    return "-" if value is None else format(value, form)


def table(rows: list[list[str]]) -> str:
    """Lay rows out in columns: the first to the left, and the rest to the right."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return "\n".join(
        "  ".join([row[0].ljust(widths[0]), *map(str.rjust, row[1:], widths[1:])]).rstrip()
        for row in rows
    )

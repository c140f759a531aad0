"""The `--option` and `--model` arguments of the commands that take schemes."""

import sys
import tomllib
from contextlib import AbstractContextManager, nullcontext, redirect_stdout
from pathlib import Path
from typing import Annotated, Any

import typer

from testbed.core.errors import bad_value

SchemeOptions = Annotated[
    list[str] | None,
    typer.Option(
        "--option",
        metavar="KEY=VALUE",
        help="An option for the schemes, such as step=2 or Raster.step=2. It can be repeated.",
    ),
]
Schemes = Annotated[
    list[str] | None,
    typer.Option(
        "--scheme",
        "--schemes",
        metavar="NAMES",
        help="Such as adjacent or mine.py:Raster. Give several with commas, or repeat it.",
    ),
]
Models = Annotated[
    list[Path] | None,
    typer.Option(
        "--model",
        metavar="MODEL",
        help="A trained model, or a run that holds some, in place of Mode I. It can be repeated.",
    ),
]
Sweeps = Annotated[
    int | None,
    typer.Option(help="Learn from at most this many sweeps. With 0, nothing is learnt beforehand."),
]
Budget = Annotated[
    float | None,
    typer.Option(
        metavar="PROBES_PER_S",
        help="The background probes that a scheme may take each second. 0 is the paper's loop.",
    ),
]


def prints_aside(as_json: bool) -> AbstractContextManager[object]:
    """With `--json`, send what a scheme prints to stderr, so that stdout holds only the result."""
    return redirect_stdout(sys.stderr) if as_json else nullcontext()


def parse_options(words: list[str] | None) -> dict[str, Any]:
    """Turn KEY=VALUE words into a dictionary. A value is read as TOML, or else as plain text."""
    options = {}
    for word in words or ():
        key, equals, text = (part.strip() for part in word.partition("="))
        if not (key and equals):
            raise bad_value("the command line", "--option", word, "write KEY=VALUE, such as step=2")
        toml = text.lower() if text in ("True", "False") else text
        try:
            options[key] = tomllib.loads(f"value = {toml}")["value"]
        except (ValueError, RecursionError):
            options[key] = _number_or_text(text)
    return options


def _number_or_text(text: str) -> float | str:
    """TOML has no numbers such as .5 or 5., but people type them."""
    try:
        return float(text) if "." in text else text
    except ValueError:
        return text

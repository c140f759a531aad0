"""Reads the TOML files that users edit, and explains what is wrong with them."""

import re
import tomllib
from collections.abc import Sequence
from pathlib import Path
from typing import Any, TypeVar, get_args

from pydantic import ValidationError
from pydantic_core import ErrorDetails

from testbed.core.errors import InputError, bad_value, choices_remedy, complaint, reading
from testbed.core.files import require_version
from testbed.core.section import Section

MAX_CHARACTERS = 1_000_000
# tomllib's time and memory grow with the square of a dotted key's length.
_DEEPEST = 64
_KEY = r"""(?:[\w-]++|"(?:[^"\\\n]|\\.)*+"|'[^'\n]*+')"""
_DEEP_KEY = re.compile(rf"(?:\.[ \t]*+{_KEY}[ \t]*+){{{_DEEPEST}}}")
S = TypeVar("S", bound=Section)


def read_toml(name: object, path: Path, remedy: str, newest: int = 1) -> dict[str, Any]:
    """Parse a TOML file within the size limits, and check its `format_version`.

    `name` is what errors call the file, and `newest` is the latest version that can be read.
    """
    try:
        with reading(name, remedy), path.open(encoding="utf-8-sig") as file:
            text = file.read(MAX_CHARACTERS + 1)
    except UnicodeError:
        raise InputError(f"{name}: is not text in UTF-8; save it as that") from None
    if len(text) > MAX_CHARACTERS:
        raise InputError(f"{name}: is over {MAX_CHARACTERS} characters; {remedy}")
    if deep := _DEEP_KEY.search(text):
        number = str(text.count("\n", 0, deep.start()) + 1)
        raise InputError(f"{name}: line {number} nests keys over {_DEEPEST} deep; {remedy}")
    try:
        table = tomllib.loads(text)
    except RecursionError:
        raise InputError(f"{name}: nests too deeply; {remedy}") from None
    except tomllib.TOMLDecodeError as error:
        # Before Python 3.14 the line number is only in the message.
        number = str(error).partition("(at line ")[2].partition(",")[0]
        line = text.split("\n")[int(number) - 1 if number else -1].strip()
        advice = f"that is not TOML ({error}): quote text, and write decimals with a point"
        raise bad_value(name, f"line {number or 'at the end'}", line, advice) from None
    except ValueError:
        raise InputError(f"{name}: has an integer of thousands of digits; shorten it") from None
    if not table:
        raise InputError(f"{name}: has no settings; {remedy}")
    require_version(name, table.get("format_version", 1), newest)
    return table


def validate(section: type[S], source: object, table: dict[str, Any], context: object = None) -> S:
    """Build `section` from a parsed table, or raise one InputError that lists every problem."""
    try:
        return section.model_validate(table, context=context)
    except ValidationError as error:
        lines = [complaint(source, *_describe(section, problem)) for problem in _causes(error)]
        raise InputError("\n".join(lines)) from None


def _causes(error: ValidationError) -> list[ErrorDetails]:
    """Leave out "this list is too short" where it only follows from a refused item."""
    problems = error.errors()
    parents = {item["loc"][:end] for item in problems for end in range(len(item["loc"]))}
    return [item for item in problems if item["type"] != "too_short" or item["loc"] not in parents]


def _describe(root: type[Section], problem: ErrorDetails) -> tuple[str, object, str]:
    location = list(problem["loc"])
    value = problem["input"]
    remedy = problem["msg"].removeprefix("Value error, ")
    remedy = remedy.replace("Input should", "it should").replace("Tuple should", "it should")
    match problem["type"]:
        case "refused":
            location.append(problem["ctx"]["field"])
            value = problem["ctx"]["value"]
        case "extra_forbidden":
            remedy = "no such setting: " + choices_remedy(
                location[-1], _keys_at(root, location[:-1])
            )
        case "missing":
            value, remedy = None, "add it"
        case "model_type":
            remedy = "it should be a table of settings"
        case "tuple_type":
            remedy = "it should be a list in square brackets"
    return ".".join(map(str, location)), value, remedy


def _keys_at(section: type[Section], location: Sequence[str | int]) -> list[str]:
    for step in location:
        annotation: Any = (
            section.model_fields[step].annotation if isinstance(step, str) else section
        )
        while get_args(annotation):  # through optional tables and lists of them
            annotation = get_args(annotation)[0]
        section = annotation
    return list(section.model_fields)

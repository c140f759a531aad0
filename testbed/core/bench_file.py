"""Reads bench files and shipped profiles, and words what is wrong with them."""

import tomllib
from collections.abc import Mapping, Sequence
from importlib.resources import files
from pathlib import Path
from typing import Any, get_args

from pydantic import ValidationError
from pydantic_core import ErrorDetails

from testbed.core.config import Bench
from testbed.core.errors import InputError, bad_value, choices_remedy, complaint, reading
from testbed.core.files import prepare_new_file, require_version, write_atomically
from testbed.core.section import Section

MAX_CHARACTERS = 1_000_000


def profiles() -> dict[str, Path]:
    folder = Path(str(files("testbed.firmware_cfg")))
    return {path.stem: path for path in sorted(folder.glob("*.toml"))}


def write_profile(profile: str, file: str | Path) -> None:
    if (shipped := profiles().get(profile.lower())) is None:
        raise bad_value("init", "PROFILE", profile, choices_remedy(profile, profiles()))
    prepare_new_file(Path(file))
    write_atomically(Path(file), shipped.read_bytes())


def load_bench(name: str | Path, changes: Mapping[str, object] | None = None) -> Bench:
    """Read a bench file or shipped profile. `changes` maps dotted keys to new values."""
    path = Path(name) if Path(name).is_file() else profiles().get(str(name).lower(), Path(name))
    with (
        reading(
            name,
            f"give a bench file in UTF-8, or a profile ({', '.join(profiles())})",
            UnicodeError,
        ),
        path.open(encoding="utf-8-sig") as file,
    ):
        text = file.read(MAX_CHARACTERS + 1)
    if len(text) > MAX_CHARACTERS:
        raise InputError(f"{name}: is over {MAX_CHARACTERS} characters; give a TOML bench file")
    table = _parse(name, text)
    require_version(name, table.get("format_version", 1), 1)
    bench = validate_bench(str(name), table)
    if "name" not in bench.model_fields_set:
        bench = bench.model_copy(update={"name": path.stem})
    return change_bench(bench, _absolute_paths(bench, path.parent) | dict(changes or {}))


def change_bench(bench: Bench, changes: Mapping[str, object]) -> Bench:
    """A checked copy of `bench`. A value of None leaves that setting as it is."""
    table = bench.model_dump(exclude_unset=True)
    for dotted, value in changes.items():
        if value is not None:
            *parents, key = dotted.split(".")
            inner = table
            for parent in parents:
                inner = inner.setdefault(parent, {})
            inner[key] = value
    return validate_bench(bench.source, table)


def validate_bench(source: str, table: dict[str, Any]) -> Bench:
    try:
        return Bench.model_validate(table).read_from(source)
    except ValidationError as error:
        lines = [complaint(source, *_describe(problem)) for problem in _causes(error)]
        raise InputError("\n".join(lines)) from None


def _parse(name: object, text: str) -> dict[str, Any]:
    try:
        table = tomllib.loads(text)
    except RecursionError:
        raise InputError(f"{name}: nests too deeply; give a TOML bench file") from None
    except tomllib.TOMLDecodeError as error:
        # Before Python 3.14 the line number is only in the message.
        number = str(error).partition("(at line ")[2].partition(",")[0]
        line = text.split("\n")[int(number) - 1 if number else -1].strip()
        remedy = f"that is not TOML ({error}): quote text, and write decimals with a point"
        raise bad_value(name, f"line {number or 'at the end'}", line, remedy) from None
    if not table:
        raise InputError(f"{name}: has no settings; write a bench with `testbed init`")
    return table


def _absolute_paths(bench: Bench, folder: Path) -> dict[str, object]:
    """Paths in a bench file are relative to that file, wherever the command is run."""
    paths = {"link.keys": bench.link.keys, "sim.trace.file": bench.sim.trace.file}
    return {key: (folder / path.expanduser()).resolve() for key, path in paths.items() if path}


def _causes(error: ValidationError) -> list[ErrorDetails]:
    """Leave out "this list is too short" where it only follows from a refused item."""
    problems = error.errors()
    parents = {item["loc"][:end] for item in problems for end in range(len(item["loc"]))}
    return [item for item in problems if item["type"] != "too_short" or item["loc"] not in parents]


def _describe(problem: ErrorDetails) -> tuple[str, object, str]:
    location, value = list(problem["loc"]), problem["input"]
    remedy = problem["msg"].removeprefix("Value error, ")
    remedy = remedy.replace("Input should", "it should").replace("Tuple should", "it should")
    match problem["type"]:
        case "refused":
            location.append(problem["ctx"]["field"])
            value = problem["ctx"]["value"]
        case "extra_forbidden":
            remedy = "no such setting: " + choices_remedy(location[-1], _keys_at(location[:-1]))
        case "missing":
            value, remedy = None, "add it"
        case "model_type":
            remedy = "it should be a table of settings"
        case "tuple_type":
            remedy = "it should be a list in square brackets"
    return ".".join(map(str, location)), value, remedy


def _keys_at(location: Sequence[str | int]) -> list[str]:
    section: type[Section] = Bench
    for step in location:
        annotation: Any = (
            section.model_fields[step].annotation if isinstance(step, str) else section
        )
        while get_args(annotation):  # through optional tables and lists of them
            annotation = get_args(annotation)[0]
        section = annotation
    return list(section.model_fields)

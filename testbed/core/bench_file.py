"""Reads bench files and shipped profiles."""

from collections.abc import Mapping
from importlib.resources import files
from pathlib import Path
from typing import Any

from testbed.core.board_config import NODES
from testbed.core.config import Bench
from testbed.core.errors import bad_value, choices_remedy
from testbed.core.files import prepare_new_file, write_atomically
from testbed.core.toml_file import read_toml, validate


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
    remedy = f"give a bench file or a profile ({', '.join(profiles())})"
    bench = validate_bench(str(name), read_toml(name, path, remedy))
    if "name" not in bench.model_fields_set:
        bench = bench.model_copy(update={"name": path.stem})
    return change_bench(with_paths_from(bench, path.parent), changes or {})


def change_bench(bench: Bench, changes: Mapping[str, object]) -> Bench:
    """A checked copy of `bench`. A value of None leaves that setting as it is."""
    table = bench.model_dump(exclude_unset=True)
    for dotted, value in changes.items():
        if value is not None:
            *parents, key = dotted.split(".")
            inner = table
            for parent in parents:
                if not isinstance(held := inner.get(parent) or {}, dict):
                    raise bad_value(bench.source, dotted, value, f"{parent} is not a table")
                inner[parent] = inner = dict(held)
            inner[key] = value
    return validate_bench(bench.source, table)


def validate_bench(source: str, table: dict[str, Any]) -> Bench:
    return validate(Bench, source, table).read_from(source)


def paths_of(bench: Bench) -> dict[str, Path]:
    paths = {"link.keys": bench.link.keys, "sim.trace.file": bench.sim.trace.file}
    paths |= {f"{node}.calibration.table": bench.station(node).calibration.table for node in NODES}
    return {key: path for key, path in paths.items() if path}


def with_paths_from(bench: Bench, folder: Path) -> Bench:
    """Paths in a file are relative to that file, wherever the command is run."""
    paths = paths_of(bench).items()
    return change_bench(bench, {key: (folder / path.expanduser()).resolve() for key, path in paths})

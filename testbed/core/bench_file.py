"""Reads bench files and shipped profiles, and makes changed copies of a bench."""

from collections.abc import Mapping, Sequence
from importlib.resources import files
from pathlib import Path
from typing import Any

from testbed.core.array_config import BUILT_IN_CODEBOOKS
from testbed.core.board_config import NODES
from testbed.core.config import Bench
from testbed.core.errors import bad_value, choices_remedy
from testbed.core.files import prepare_new_file, write_atomically
from testbed.core.scheme_names import anchored, file_of
from testbed.core.toml_file import read_toml, validate

# The settings of an array that describe one codebook, and mean nothing for another.
_BEAM_SETTINGS = ("beams", "azimuths_deg", "elevations_deg", "neighbours")


def profiles() -> dict[str, Path]:
    """Return the bench files that ship with the package, by name."""
    folder = Path(str(files("testbed.firmware_cfg")))
    return {path.stem: path for path in sorted(folder.glob("*.toml"))}


def write_profile(profile: str, file: str | Path) -> None:
    """Copy a shipped profile to a new file, to be edited as a bench of your own."""
    if (shipped := profiles().get(profile.lower())) is None:
        raise bad_value("init", "PROFILE", profile, choices_remedy(profile, profiles()))
    prepare_new_file(Path(file))
    write_atomically(Path(file), shipped.read_bytes())


def load_bench(name: str | Path, changes: Mapping[str, object] | None = None) -> Bench:
    """Read a bench file or shipped profile. `changes` maps dotted keys to new values.

    A codebook file that `changes` names is looked for in the working directory, and then beside
    the bench file.
    """
    path = Path(name) if Path(name).is_file() else profiles().get(str(name).lower(), Path(name))
    remedy = f"give a bench file or a profile ({', '.join(profiles())})"
    bench = validate_bench(str(name), read_toml(name, path, remedy), [path.parent])
    if "name" not in bench.model_fields_set:
        bench = bench.model_copy(update={"name": path.stem})
    return change_bench(with_paths_from(bench, path.parent), changes or {}, [Path(), path.parent])


def change_bench(
    bench: Bench, changes: Mapping[str, object], folders: Sequence[Path] = ()
) -> Bench:
    """Return a checked copy of `bench` with changed settings. A value of None changes nothing.

    A codebook file is looked for in each of `folders`, or else in the working directory.
    """
    table = bench.model_dump(exclude_unset=True)
    given = {dotted: value for dotted, value in changes.items() if value is not None}
    for node in NODES:
        _drop_replaced(table.get(node, {}).get("array", {}), f"{node}.array.", given)
    for dotted, value in given.items():
        *parents, key = dotted.split(".")
        inner = table
        for parent in parents:
            if not isinstance(held := inner.get(parent) or {}, dict):
                raise bad_value(bench.source, dotted, value, f"{parent} is not a table")
            inner[parent] = inner = dict(held)
        inner[key] = value
    return validate_bench(bench.source, table, folders)


def _drop_replaced(array: dict[str, Any], prefix: str, changes: Mapping[str, object]) -> None:
    """Remove an array's old settings where `changes` gives it another shape or codebook."""
    replaced: list[str] = []
    if prefix + "rows" in changes or prefix + "columns" in changes:
        replaced += ["elements", "radius_m", "positions_m"]
    if prefix + "azimuths_deg" in changes:
        replaced += ["beams", "codebook"] if array.get("codebook") == "cascaded" else ["beams"]
    if prefix + "elevations_deg" in changes:
        replaced += ["elevation_deg"]
    if (codebook := changes.get(prefix + "codebook")) is not None:
        is_built_in = isinstance(codebook, str) and codebook.strip().lower() in BUILT_IN_CODEBOOKS
        if isinstance(array.get("codebook"), dict) or not is_built_in:
            replaced += [*_BEAM_SETTINGS, "patterns", "beamwidth_deg"]
    if prefix + "patterns" in changes:
        replaced += ["beamwidth_deg"]
    for key in replaced:
        array.pop(key, None)


def validate_bench(source: str, table: dict[str, Any], folders: Sequence[Path] = ()) -> Bench:
    """Check a table of settings and return its bench. Errors name `source`."""
    return validate(Bench, source, table, {"folders": folders}).read_from(source)


def paths_of(bench: Bench) -> dict[str, Path]:
    """Return the files that the bench will need, by dotted key. Codebooks are already read."""
    paths = {"link.keys": bench.link.keys, "sim.trace.file": bench.sim.trace.file}
    paths |= {f"{node}.calibration.table": bench.station(node).calibration.table for node in NODES}
    return {key: path for key, path in paths.items() if path}


def with_paths_from(bench: Bench, folder: Path) -> Bench:
    """Return a copy of `bench` whose relative paths are taken to start in `folder`."""
    paths = paths_of(bench).items()
    changes: dict[str, object] = {key: (folder / at.expanduser()).resolve() for key, at in paths}
    if any(map(file_of, schemes := bench.experiment.schemes)):
        changes["experiment.schemes"] = [anchored(name, folder) for name in schemes]
    return change_bench(bench, changes)

"""The `export` procedure."""

from collections.abc import Callable, Iterator, Sequence
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np

from testbed.core.angles import ANGLES
from testbed.core.csv_text import write_rows
from testbed.core.errors import bad_value, choices_remedy
from testbed.core.events import Emit, Progress, ignore
from testbed.core.files import make_folder, prepare_new_folder, replacing
from testbed.runs.reader import Run, open_run
from testbed.runs.script_tables import Row
from testbed.runs.tables import TABLES

UNDETECTED_DB = -10.0  # in sweep logs, which have no gaps: 3 dB below the weakest PSS that is found


def export(
    run: str | Path,
    *,
    formats: str | Sequence[str] = "csv,mat,sweeps",
    out: str | Path | None = None,
    on_event: Emit = ignore,
) -> dict[str, Any]:
    """Write a run's tables and sweeps for other programs. The run need not have finished."""
    words = formats.split(",") if isinstance(formats, str) else formats
    names = list(dict.fromkeys(word.strip().lower() for word in words))
    for name in names:
        if name not in _WRITERS:
            raise bad_value("export", "--formats", name, choices_remedy(name, _WRITERS))
    opened = open_run(run)
    folder = opened.folder / "export" if out is None else prepare_new_folder(Path(out))
    make_folder(folder)
    files: list[Path] = []
    for done, name in enumerate(names):
        on_event(Progress(title="Exporting", share=done / len(names)))
        files += _WRITERS[name](opened, folder)
    manifest = opened.manifest
    return {
        "out": str(folder),
        "files": [str(file) for file in files],
        "backend": manifest.backend,
        "origin": manifest.origin,
    }


def _csv(run: Run, folder: Path) -> Iterator[Path]:
    for name in TABLES:
        if write_rows(file := folder / f"{name}.csv", run.rows(name)):
            yield file


def _mat(run: Run, folder: Path) -> Iterator[Path]:
    from scipy.io import savemat

    structs = {name: columns for name in TABLES if (columns := _columns(run.rows(name)))}
    if sweeps := _sweeps(run):
        levels_db = sweeps.pop("levels_db")
        structs["sweeps"] = sweeps | {"snr_db": np.where(np.isinf(levels_db), np.nan, levels_db)}
    with replacing(file := folder / "run.mat") as opened:
        savemat(opened, structs, long_field_names=True, do_compression=True, oned_as="column")
    yield file


def _sweep_logs(run: Run, folder: Path) -> Iterator[Path]:
    if not (sweeps := _sweeps(run)):
        return
    power_db = np.maximum(sweeps.pop("levels_db"), UNDETECTED_DB)
    labels: dict[str, Any] = {"format_version": 1, "origin": run.manifest.origin or ""}
    labels["angles"] = ANGLES
    with replacing(folder / "sweeps.npz") as opened:
        np.savez_compressed(opened, power_db=power_db, **sweeps, **labels)
    yield folder / "sweeps.npz"
    names = [f"bs{bs}_ms{ms}" for bs, ms in product(*map(range, run.bench.grid))]
    rows = (
        {"episode": episode, "time_s": time_s, "origin": labels["origin"]}
        | dict(zip(names, levels.astype(float).round(2).ravel().tolist(), strict=True))
        for episode, time_s, levels in zip(
            sweeps["episode"], sweeps["time_s"], power_db, strict=True
        )
    )
    write_rows(folder / "sweeps.csv", rows)
    yield folder / "sweeps.csv"


def _sweeps(run: Run) -> dict[str, Any]:
    columns = zip(*run.sweeps(), strict=True)
    return dict(zip(("episode", "time_s", "levels_db"), map(np.array, columns), strict=False))


def _columns(rows: Iterator[Row]) -> dict[str, Any]:
    """Numbers are doubles, because MATLAB's integers round whatever is done with them."""
    columns: dict[str, list[Any]] = {}
    for row in rows:
        for name, value in row.items():
            columns.setdefault(name, []).append(value)
    return {
        name: np.array(values, str if isinstance(values[0], str) else float)
        for name, values in columns.items()
    }


_WRITERS: dict[str, Callable[[Run, Path], Iterator[Path]]] = {
    "csv": _csv,
    "mat": _mat,
    "sweeps": _sweep_logs,
}

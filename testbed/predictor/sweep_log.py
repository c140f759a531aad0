"""Sweep logs: every beam's power at every step. See docs/files.md for the format."""

import re
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from testbed.core.config import MAX_PAIRS
from testbed.core.csv_text import column_name, number_in, rows_from_header
from testbed.core.errors import bad_value
from testbed.core.interfaces import Real
from testbed.core.npz import read_arrays
from testbed.core.units import LINEAR_REMEDY, looks_linear

_LIMIT_DB = 300
_BEAM = re.compile(
    r"(?:(?:beam|power|pwr|snr|bs|dbm?|dbfs)_)*(\d{1,9})(?:_(?:ms_)?(\d{1,9}))?(?:_db\w*)?"
)
_REMEDY = "save a UTF-8 CSV whose header has episode, and beam_0, beam_1 and so on in dB"


def read_sweep_log(file: Path) -> list[Real]:
    """Read a .npz or CSV sweep log, as an array of steps x BS x MS beams in dB for each episode."""
    if file.suffix.lower() == ".npz":
        power_db, episode = read_arrays(file, "sweep log", ("power_db", "episode")).values()
    else:
        power_db, episode = _read_csv(file)
    if power_db.ndim not in (2, 3) or not power_db.size or not 2 <= power_db[0].size <= MAX_PAIRS:
        remedy = f"make it steps x beams or steps x BS x MS beams, with 2 to {MAX_PAIRS} a step"
        raise bad_value(file, "the shape of power_db", power_db.shape, remedy)
    if power_db.dtype.kind not in "fiu":
        raise bad_value(file, "the type of power_db", str(power_db.dtype), "save real numbers")
    if episode.shape != power_db.shape[:1]:
        raise bad_value(file, "the shape of episode", episode.shape, "give one for each step")
    if len(wrong := np.argwhere(~(np.abs(power_db) <= _LIMIT_DB))):
        where = tuple(wrong[0].tolist())
        remedy = (
            f"give dB within {_LIMIT_DB} of 0, not linear power, and the floor for a missed beam"
        )
        raise bad_value(file, f"power_db{list(where)}", power_db[where].item(), remedy)
    if looks_linear(power_db):
        span = f"{power_db.min():.3g} to {power_db.max():.3g}"
        raise bad_value(file, "the range of the powers", span, LINEAR_REMEDY)
    maps = power_db.astype(np.float32).reshape(*power_db.shape[:2], -1)
    return np.split(maps, np.flatnonzero(episode[1:] != episode[:-1]) + 1)


def _beam_of(cell: str) -> tuple[int, int] | None:
    match = _BEAM.fullmatch(column_name(cell))
    return (int(match[1]), int(match[2] or 0)) if match else None


def _is_header(cells: list[str]) -> bool:
    has_words = any(re.search("[a-z]{2}", cell.lower()) for cell in cells)
    return has_words and sum(_beam_of(cell) is not None for cell in cells) >= 2


def _read_csv(file: Path) -> tuple[Real, NDArray[Any]]:
    rows = rows_from_header(file, "a header with beam columns", _is_header, _REMEDY)
    _, header = next(rows)
    beams = sorted((beam, at) for at, cell in enumerate(header) if (beam := _beam_of(cell)))
    found = [beam for beam, _ in beams]
    ends = list(zip(*(beam for beam, _ in beams), strict=True))
    spans = [range(min(end), min(max(end) + 1, min(end) + len(beams))) for end in ends]
    if len(spans[0]) * len(spans[1]) != len(found) or found != list(product(*spans)):
        names = [header[at] for _, at in beams]
        raise bad_value(file, "the list of beam columns", names, "name each beam once, with no gap")
    names = [column_name(cell) for cell in header]
    if "episode" not in names:
        remedy = "add one that changes where the recording breaks, or holds 0 throughout"
        raise bad_value(file, "the episode column", None, remedy)
    episode_at = names.index("episode")
    episodes = []
    powers = []
    for line, row in rows:
        if not row[episode_at]:
            raise bad_value(file, f"episode on line {line}", None, "fill it in on every row")
        episodes.append(row[episode_at].lower())
        powers.append(np.array([number_in(row[at]) for _, at in beams], np.float32))
        if not (sound := np.abs(powers[-1]) <= _LIMIT_DB).all():
            at = beams[sound.argmin()][1]
            remedy = f"write dB within {_LIMIT_DB} of 0, not linear power"
            raise bad_value(file, f"{header[at].strip()} on line {line}", row[at] or None, remedy)
    return np.array(powers).reshape(len(powers), *map(len, spans)), np.array(episodes)

"""The activity series that the paper trains on: Telecom Italia's Milan files, or a stand-in."""

import math
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from testbed.core.csv_text import column_name, number_in
from testbed.core.errors import InputError, bad_value, reading
from testbed.core.interfaces import Real

MAX_BYTES = 2**30
_SLOTS_A_DAY = 144
_SLOTS, _FEWEST_SLOTS = 4 * _SLOTS_A_DAY, 80
_ORIGINAL = ("square", "time", "country", "sms_in", "sms_out", "call_in", "call_out", "internet")
_HEADER_WITHIN = 100  # lines
_REMEDY = "give a Milan file, whose rows are square, Unix ms, country, then five kinds of activity"


def synthetic_activity(seed: int) -> tuple[str, Real]:
    rng, day = np.random.default_rng(seed), 2 * np.pi * np.arange(_SLOTS) / _SLOTS_A_DAY
    daily = 1.2 - np.cos(day) - 0.3 * np.cos(2 * day)
    return "Synthetic daily cycle, not Milan data", daily + 0.1 * rng.standard_normal(_SLOTS)


def read_activity(files: Sequence[Path], square: int | None) -> tuple[str, Real]:
    """One square's first four days, summed over countries. The default is the first square."""
    slots = Counter[float]()
    for file in files:
        own = Counter[float]()
        for found, time_ms, activity in _rows(file):
            square = found if square is None else square
            if found == square:
                own[time_ms] += activity  # type: ignore[assignment]
        slots = own | slots  # a slot that two files hold counts once
    if len(slots) < _FEWEST_SLOTS:
        source, remedy = ", ".join(map(str, files)), f"give files that hold {_FEWEST_SLOTS} or more"
        raise bad_value(source, f"the number of slots of square {square}", len(slots), remedy)
    series = np.array([slots[time_ms] for time_ms in sorted(slots)[:_SLOTS]], float)
    return f"Milan square {square} (Telecom Italia)", series


def _rows(file: Path) -> Iterator[tuple[int, float, float]]:
    with reading(file, _REMEDY), file.open(encoding="utf-8-sig", errors="replace") as lines:
        if (size := file.stat().st_size) > MAX_BYTES:
            raise InputError(f"{file}: has {size} bytes; give at most {MAX_BYTES}")
        names, columns = list[str](_ORIGINAL), list[int]()
        for number, line in enumerate(lines, 1):
            cells = line.split(next((mark for mark in "\t;" if mark in line), ","))
            cells = [cell.strip().strip('"') for cell in cells]
            if not columns and cells[0].isdecimal() and len(cells) > 2:
                columns = _columns(file, names)
            if columns and any(cells):
                cells += [""] * (len(names) - len(cells))
                values = [
                    number_in(cells[at] or ("0" if at in columns[2:] else "")) for at in columns
                ]
                for at, value in zip(columns, values, strict=True):
                    if not 0 <= value < math.inf:
                        field = f"{names[at]} on line {number}"
                        raise bad_value(file, field, cells[at] or None, "write a number from 0 up")
                yield int(values[0]), values[1], sum(values[2:])
            elif "time" in line.lower() and len(cells) > 2:
                names = [column_name(cell) for cell in cells]
            elif not columns and number > _HEADER_WITHIN:
                break
        if not columns:
            raise bad_value(file, "a row that starts with a square's number", None, _REMEDY)


def _columns(file: Path, names: list[str]) -> list[int]:
    """The square, the time, and calls and SMS as in the paper, or failing those, internet."""

    def starting(*words: str) -> list[int]:
        return [at for at, name in enumerate(names) if name.startswith(words)]

    time, activity = starting("time")[:1], starting("sms", "call") or starting("internet")
    if not time or not activity:
        raise bad_value(file, "the header", names, "name a time column, and sms, call or internet")
    return [0, *time, *activity]

"""The activity series that the paper trains on: Telecom Italia's Milan files, or a stand-in."""

import csv
import math
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import chain, islice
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
_ROUNDED = re.compile(r"\d[.,]\d{0,6}E\+\d+")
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
        for found, time_ms, activity in _rows(file, square):
            square = found
            own[time_ms] += activity  # type: ignore[assignment]
        slots = own | slots  # a slot that two files hold counts once
    if len(slots) < _FEWEST_SLOTS:
        source, remedy = ", ".join(map(str, files)), f"give files that hold {_FEWEST_SLOTS} or more"
        raise bad_value(source, f"the number of slots of square {square}", len(slots), remedy)
    series = np.array([slots[time_ms] for time_ms in sorted(slots)[:_SLOTS]], float)
    return f"Milan square {square} (Telecom Italia)", series


def _rows(file: Path, square: int | None) -> Iterator[tuple[int, float, float]]:
    """Those of one square: the file's first, if it is None."""
    with (
        reading(file, _REMEDY, csv.Error),
        file.open(encoding="utf-8-sig", errors="replace") as text,
    ):
        if (size := file.stat().st_size) > MAX_BYTES:
            raise InputError(f"{file}: has {size} bytes; give at most {MAX_BYTES}")
        opening = list(islice(text, _HEADER_WITHIN))
        first, delimiter, names = _layout(file, opening)
        columns, width = _columns(file, names), 0
        for number, line in enumerate(chain(opening[first:], text), first + 1):
            cells = _cells(line, delimiter)
            if not line.strip(f" \n{delimiter}") or line.startswith("#"):
                continue
            if len(cells) < width and not line.endswith("\n"):
                raise bad_value(file, f"line {number}", line, "it is cut short, so copy it anew")
            width = len(cells)
            cells += [""] * (len(names) - width)
            found = int(_number(file, number, names[columns[0]], cells[columns[0]]))
            if found == (square := found if square is None else square):
                time, *activities = (cells[at].strip() for at in columns[1:])
                if _ROUNDED.fullmatch(time):
                    remedy = "a spreadsheet has rounded it, so save the column as whole numbers"
                    raise bad_value(file, f"the time on line {number}", time, remedy)
                named = zip(columns[2:], activities, strict=True)
                total = sum(_number(file, number, names[at], cell or "0") for at, cell in named)
                yield found, _number(file, number, names[columns[1]], time), total


def _layout(file: Path, opening: list[str]) -> tuple[int, str, list[str]]:
    """Where the data start, their separator, and the names of their columns."""
    names = list[str](_ORIGINAL)
    for number, line in enumerate(opening):
        delimiter = next((mark for mark in "\t;|" if mark in line), ",")
        cells = _cells(line, delimiter)
        if sum(not math.isnan(number_in(cell)) for cell in cells) >= 2 and len(cells) > 2:
            return number, delimiter, names
        if "time" in line.lower() and sum(map(bool, cells)) > 2:
            names = [column_name(cell) for cell in cells]
    raise bad_value(file, "a row that starts with a square's number", None, _REMEDY)


def _cells(line: str, delimiter: str) -> list[str]:
    return next(csv.reader([line], delimiter=delimiter, skipinitialspace=True), [])


def _number(file: Path, line: int, name: str, cell: str) -> float:
    if not 0 <= (value := number_in(cell)) < math.inf:
        remedy = "write a plain number from 0 up"
        raise bad_value(file, f"{name} on line {line}", cell.strip() or None, remedy)
    return value


def _columns(file: Path, names: list[str]) -> list[int]:
    """The square, the time, and calls and SMS as in the paper, or failing those, internet."""

    def starting(*words: str) -> list[int]:
        return [at for at, name in enumerate(names) if name.startswith(words)]

    square = starting("square", "cell", "grid")[:1] or [0]
    time = (starting("time_") or starting("time"))[:1]  # a date may stand beside the milliseconds
    activity = starting("sms", "call") or starting("internet")
    if not time or not activity:
        raise bad_value(file, "the header", names, "name a time column, and sms, call or internet")
    return [*square, *time, *activity]

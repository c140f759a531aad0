"""The activity series that the paper trains on: Telecom Italia's Milan files, or a stand-in."""

import math
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import chain
from pathlib import Path

import numpy as np

from testbed.core.csv_text import column_name, find_row, number_in, open_lines, split_cells
from testbed.core.errors import bad_value
from testbed.core.interfaces import Real

MAX_BYTES = 2**30
_SLOTS_A_DAY = 144
_SLOTS = 4 * _SLOTS_A_DAY
_FEWEST_SLOTS = 80
_ORIGINAL = ("square", "time", "country", "sms_in", "sms_out", "call_in", "call_out", "internet")
_ROUNDED = re.compile(r"\d[.,]\d{0,6}E\+\d+")
_REMEDY = "give a Milan file, whose rows are square, Unix ms, country, then five kinds of activity"


def synthetic_activity(seed: int) -> tuple[str, Real]:
    """Make four days of a noisy daily cycle, and a label that says it is not real data."""
    rng = np.random.default_rng(seed)
    day = 2 * np.pi * np.arange(_SLOTS) / _SLOTS_A_DAY
    daily = 1.2 - np.cos(day) - 0.3 * np.cos(2 * day)
    return "Synthetic daily cycle, not Milan data", daily + 0.1 * rng.standard_normal(_SLOTS)


def read_activity(files: Sequence[Path], square: int | None) -> tuple[str, Real]:
    """Read a label and one map square's first four days of activity, summed over countries.

    With no `square`, it is the first in the files.
    """
    slots = Counter[float]()
    for file in files:
        own = Counter[float]()
        for found, time_ms, activity in _rows(file, square):
            square = found
            own[time_ms] += activity  # type: ignore[assignment]
        slots = own | slots  # a slot that two files hold counts once
    if len(slots) < _FEWEST_SLOTS:
        source = ", ".join(map(str, files))
        remedy = f"give files that hold {_FEWEST_SLOTS} or more"
        raise bad_value(source, f"the number of slots of square {square}", len(slots), remedy)
    series = np.array([slots[time_ms] for time_ms in sorted(slots)[:_SLOTS]], float)
    return f"Milan square {square} (Telecom Italia)", series


def _rows(file: Path, square: int | None) -> Iterator[tuple[int, float, float]]:
    """Yield the square, time and activity of one square's rows. None means the file's first."""
    with open_lines(file, _REMEDY, MAX_BYTES) as (opening, rest):
        if (data := find_row(opening, _is_data)) is None:
            raise bad_value(file, "a row that starts with a square's number", None, _REMEDY)
        header = find_row(opening[: data.at][::-1], _is_header)  # the published files have none
        names = list(map(column_name, header.cells) if header else _ORIGINAL)
        columns = _columns(file, names)
        delimiter = data.delimiter
        width = 0
        for number, line in enumerate(chain(opening[data.at :], rest), data.at + 1):
            cells = split_cells(line, delimiter)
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


def _is_data(cells: list[str]) -> bool:
    return len(cells) > 2 and sum(not math.isnan(number_in(cell)) for cell in cells) >= 2


def _is_header(cells: list[str]) -> bool:
    names = [name for name in map(column_name, cells) if name]
    return len(names) > 2 and any("time" in name for name in names)


def _number(file: Path, line: int, name: str, cell: str) -> float:
    if not 0 <= (value := number_in(cell)) < math.inf:
        remedy = "write a plain number from 0 up"
        raise bad_value(file, f"{name} on line {line}", cell.strip() or None, remedy)
    return value


def _columns(file: Path, names: list[str]) -> list[int]:
    """Find the columns of the square, the time and the activity: calls and SMS, else internet."""

    def starting(*words: str) -> list[int]:
        return [at for at, name in enumerate(names) if name.startswith(words)]

    square = starting("square", "cell", "grid")[:1] or [0]
    time = (starting("time_") or starting("time"))[:1]  # a date may stand beside the milliseconds
    activity = starting("sms", "call") or starting("internet")
    if not time or not activity:
        raise bad_value(file, "the header", names, "name a time column, and sms, call or internet")
    return [*square, *time, *activity]

"""Reads CSV as editors, instruments and spreadsheets save it, and writes CSV that is safe to open.

Most readers need only `rows_from_header`, `column_name` and `number_in`. A file with no header, or
with rows of several lengths, is read with the parts: `open_lines`, `find_row` and `split_cells`.
"""

import codecs
import csv
import math
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from itertools import chain, islice
from pathlib import Path
from typing import NamedTuple

from testbed.core.errors import InputError, bad_value, reading
from testbed.core.files import replacing
from testbed.core.text import printable

MAX_BYTES = 100_000_000
_DELIMITERS = ",;\t|"
_OPENING_LINES = 100  # a table must start within these, below any titles and notes

Rows = Iterator[tuple[int, list[str]]]


class FoundRow(NamedTuple):
    """A row that `find_row` recognised: its index among the lines, its delimiter and its cells."""

    at: int
    delimiter: str
    cells: list[str]


@contextmanager
def open_lines(
    file: Path, remedy: str, max_bytes: int = MAX_BYTES
) -> Iterator[tuple[list[str], Iterator[str]]]:
    """Open a text table, and give its opening lines as a list and the rest as a stream.

    A file that is missing, too large or malformed raises an InputError.
    """
    with reading(file, remedy, csv.Error):
        if (size := file.stat().st_size) > max_bytes:
            raise InputError(f"{file}: has {size} bytes; give at most {max_bytes}")
        # Numbers and column names are ASCII, so a title in another encoding does no harm.
        with file.open(encoding="utf-8-sig", errors="replace") as text:
            opening = list(islice(text, _OPENING_LINES))
            if opening and "\0" in opening[0]:
                raise InputError(f"{file}: is UTF-16 or not text at all; save it as UTF-8 CSV")
            yield opening, text


def find_row(lines: Sequence[str], matches: Callable[[list[str]], bool]) -> FoundRow | None:
    """Find the first line whose cells satisfy `matches`, trying each usual delimiter on it."""
    for at, line in enumerate(lines):
        for delimiter in _DELIMITERS:
            with suppress(csv.Error):  # the wrong delimiter can make one cell of a very long line
                if matches(cells := split_cells(line, delimiter)):
                    return FoundRow(at, delimiter, cells)
    return None


def split_cells(line: str, delimiter: str) -> list[str]:
    """Split one line into cells. Quotes keep a cell whole."""
    return next(csv.reader([line], delimiter=delimiter, skipinitialspace=True), [])


def rows_from_header(
    file: Path, wanted: str, is_header: Callable[[list[str]], bool], remedy: str
) -> Rows:
    """Yield a table's header and then each row of data, with their line numbers.

    The header is the first row that `is_header` accepts. If there is none, the error says that
    `wanted` is missing. Empty rows and # comments are skipped, and short rows are padded.
    """
    with open_lines(file, remedy) as (opening, rest):
        if (found := find_row(opening, is_header)) is None:
            raise bad_value(file, wanted, None, remedy)
        rows = csv.reader(chain(opening[found.at :], rest), delimiter=found.delimiter)
        header = next(rows)
        yield found.at + 1, header
        for row in rows:
            line = found.at + rows.line_num
            if any(map(str.strip, row[len(header) :])):
                advice = f"the header has {len(header)}, so check for decimal commas"
                raise bad_value(file, f"the number of cells on line {line}", len(row), advice)
            if any(map(str.strip, row)) and not row[0].lstrip().startswith("#"):
                yield line, [cell.strip() for cell in row] + [""] * (len(header) - len(row))


def column_name(cell: str) -> str:
    """Reduce a header's cell to lower-case words and numbers: `Power [dBm]` is `power_dbm`."""
    return "_".join(re.findall(r"[a-z]+|\d+", cell.lower()))


def number_in(text: str) -> float:
    """Read a number that may have a decimal comma or a typeset minus. Give NaN for other text."""
    try:
        return float(text.replace(",", ".").replace("\N{MINUS SIGN}", "-"))
    except ValueError:
        return math.nan


def write_rows(file: Path, rows: Iterable[Mapping[str, object]]) -> bool:
    """Write rows under a header of their keys. With no rows, write nothing and return False."""
    rows = iter(rows)
    if (first := next(rows, None)) is None:
        return False
    with replacing(file) as opened:
        writer = csv.writer(codecs.getwriter("utf-8")(opened))
        writer.writerow(map(_cell, first))
        writer.writerows(map(_cell, row.values()) for row in chain([first], rows))
    return True


def _cell(value: object) -> object:
    if isinstance(value, str):  # a spreadsheet would run text that starts as a formula does
        value = printable(value)
        return f"'{value}" if value.lstrip().startswith(("=", "+", "-", "@")) else value
    return None if value != value else value  # NaN

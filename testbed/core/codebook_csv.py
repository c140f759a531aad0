"""Reads a codebook's weights from CSV, as numpy, pandas, MATLAB or a spreadsheet writes them.

A row is a beam, with either one complex number or a real and an imaginary column for each element.
Under a header of `beam`, `element`, `real` and `imag`, a row is one weight.
"""

import re
from collections.abc import Iterator
from itertools import chain, islice
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from testbed.core.csv_text import column_name, find_row, open_lines, split_cells
from testbed.core.errors import InputError, bad_value

_MAX_BYTES = 20_000_000  # 1024 beams of 256 elements, as numpy.savetxt writes them, take 14 MB
_REMEDY = "give one row for each beam, with a complex number such as 0.5-0.2j for each element"
_COMMENT = re.compile(r"\s*(%|#(?!N/A|[A-Z/0]+[!?]))")  # but not a spreadsheet's #VALUE!
# The words that give a column its role. Any other column holds complex weights.
_ROLES = {
    "real": {"re", "real", "i"},
    "imag": {"im", "imag", "imaginary", "q"},
    "polar": {"phase", "mag", "magnitude", "amp", "amplitude", "abs"},
    "azimuth": {"azimuth", "azimuths", "az"},
    "elevation": {"elevation", "elevations"},
    "label": {"beam", "index", "id", "name", "label", "note", "notes", "comment", "angle"},
}

Matrix = NDArray[Any]
Row = tuple[int, list[str]]  # a line's number, and its cells


def read_csv_weights(
    file: Path, elements: int, max_beams: int
) -> tuple[Matrix, Matrix | None, Matrix | None]:
    """Return the weights, and each beam's azimuth and elevation if the file has those columns."""
    with open_lines(file, _REMEDY, _MAX_BYTES) as (opening, rest):
        first, delimiter = _find_data(file, opening)
        header = _find_header(opening[:first], opening[first], delimiter)
        lines = enumerate(chain(opening[first:], rest), first + 1)
        rows = _rows(lines, delimiter)
        top = list(islice(rows, 2))
        if header is None and len(top) == 2 and _only_counts_columns(top[0][1], top[1][1]):
            header = top.pop(0)[1]
        rows = chain(top, rows)
        names = [column_name(cell) for cell in header or ()]
        is_long = "beam" in names and "element" in names
        limit = max_beams * (elements if is_long else 1)
        body = list(islice(rows, limit + 1))
    if len(body) > limit:
        raise InputError(f"{file}: has over {limit} rows; give at most {max_beams} beams")
    if not body:
        raise bad_value(file, "a row of weights", None, _REMEDY)
    table = _Table(file, names, body)
    if is_long:
        return table.one_weight_a_row(), None, None
    return table.one_beam_a_row(elements), table.angles("azimuth"), table.angles("elevation")


class _Table:
    """The rows of data, with the role that the header gives each column."""

    def __init__(self, file: Path, names: list[str], rows: list[Row]) -> None:
        self._file = file
        self._names = names
        self._rows = rows
        self._roles = [_role(name) for name in names] or ["weight"] * len(rows[0][1])
        if "polar" in self._roles:
            remedy = "give complex weights, or their real and imaginary parts"
            raise bad_value(file, "a column", names[self._roles.index("polar")], remedy)
        for line, cells in rows:
            if len(cells) > len(self._roles):
                remedy = f"the first row has {len(self._roles)}, so make the rows equally long"
                raise bad_value(file, f"the number of cells on line {line}", len(cells), remedy)

    def one_beam_a_row(self, elements: int) -> Matrix:
        if "real" in self._roles or "imag" in self._roles:
            return self._from_parts()
        weights = self._numbers(self._columns("weight"))
        if weights.imag.any():
            return weights
        if weights.shape[1] == 2 * elements:
            return self._from_unnamed_parts(weights.real)
        return weights.real

    def one_weight_a_row(self) -> Matrix:
        keys = [self._names.index("beam"), self._names.index("element")]
        if "real" in self._roles:
            values = self._from_parts()
        else:
            values = self._numbers([at for at in self._columns("weight") if at not in keys])
        beams, elements = self._numbers(keys).real.T
        shape = len(set(beams)), len(set(elements))
        is_whole = len(set(zip(beams, elements, strict=True))) == len(beams) == shape[0] * shape[1]
        if values.shape[1] != 1 or not is_whole:
            remedy = f"give one weight for each of {shape[0]} beams and {shape[1]} elements"
            raise bad_value(self._file, "the number of weights", values.size, remedy)
        return values[np.lexsort((elements, beams))].reshape(shape)

    def angles(self, role: str) -> Matrix | None:
        """A column whose name does not say `deg` might be in radians, so it is not used."""
        columns = [at for at in self._columns(role) if "deg" in self._names[at]]
        return self._numbers(columns[:1]) if columns else None

    def _columns(self, role: str) -> list[int]:
        """The columns with a role, in the order of the numbers in their names if all have one."""
        columns = [at for at, each in enumerate(self._roles) if each == role]
        numbers = {
            at: [int(each) for each in re.findall(r"\d{1,9}", self._names[at])]
            for at in (columns if self._names else ())
        }
        is_numbered = numbers and all(numbers.values())
        return sorted(columns, key=numbers.__getitem__) if is_numbered else columns

    def _from_parts(self) -> Matrix:
        real, imag = (self._numbers(self._columns(role)).real for role in ("real", "imag"))
        if real.shape != imag.shape:
            remedy = f"there are {real.shape[1]} real ones, so give each element both"
            raise bad_value(self._file, "the number of imaginary columns", imag.shape[1], remedy)
        return np.stack([real, imag], axis=-1).view(complex)[..., 0]

    def _from_unnamed_parts(self, parts: Matrix) -> Matrix:
        """Real and imaginary parts may alternate, or come in two blocks.

        Nearly always, only the right order gives a beam whose weights are all equally large.
        """
        orders = (parts[:, ::2], parts[:, 1::2]), np.hsplit(parts, 2)
        fitting = [
            real + 1j * imag
            for real, imag in orders
            if np.isfinite(parts).all() and _is_mostly_level(np.hypot(real, imag))
        ]
        if len(fitting) != 1:
            remedy = (
                f"the array has {parts.shape[1] // 2} elements, so if these are real and imaginary "
                "parts, add a header that says which is which, such as re0,im0,re1,im1"
            )
            raise bad_value(self._file, "the number of columns", parts.shape[1], remedy)
        return fitting[0]

    def _numbers(self, columns: list[int]) -> Matrix:
        numbers = np.empty((len(self._rows), len(columns)), complex)
        for row, (line, cells) in zip(numbers, self._rows, strict=True):
            for place, at in enumerate(columns):
                text = cells[at] if at < len(cells) else ""
                if (number := _complex_in(text)) is None:
                    field = f"line {line}, column {at + 1}"
                    remedy = "give a number, such as 0.5 or 0.5-0.2j"
                    raise bad_value(self._file, field, text or None, remedy)
                row[place] = number
        return numbers


def _is_mostly_level(sizes: Matrix) -> bool:
    return bool(np.mean(np.ptp(sizes, axis=1) < 0.02 * sizes.max(axis=1)) > 0.5)


def _complex_in(text: str) -> complex | None:
    """Read `(1+2j)`, `1 + 2i`, `1+-2j`, `-i` or `0,5+0,2i`. Give None for other text."""
    text = text.replace("\N{MINUS SIGN}", "-").replace(",", ".").strip()
    text = re.sub(r"\s*([+-])\s*", r"\1", text).replace("+-", "-") if len(text) < 200 else ""
    if text.startswith("(") and not text.endswith(("j)", "i)")):
        return None  # a spreadsheet may mean a negative number by it
    try:
        return complex(re.sub(r"[iI](?=\)?$)", "j", text))
    except ValueError:
        return None


def _cells(line: str, delimiter: str) -> list[str]:
    """Split a line, and drop the empty cells with which spreadsheets pad it."""
    if delimiter == " ":
        cells = re.sub(r" ([+-]) ", r"\1", line).split()  # MATLAB displays 1 + 2i
    else:
        cells = [cell.strip() for cell in split_cells(line, delimiter)]
    while cells and not cells[-1]:
        cells.pop()
    return cells


def _is_data(cells: list[str]) -> bool:
    """A row of data starts with a number or is mostly numbers, so a damaged one is no title."""
    filled = [cell.strip() for cell in cells if cell.strip()]
    if len(cells) < 2 or not filled or _COMMENT.match(filled[0]):
        return False
    are_numbers = [
        cell not in ("i", "I") and (_complex_in(cell) is not None or cell.startswith("#"))
        for cell in filled
    ]
    return are_numbers[0] or sum(are_numbers) >= max(2, len(filled) / 2)


def _find_data(file: Path, opening: list[str]) -> tuple[int, str]:
    """Return the index of the first line of numbers, and its delimiter."""
    for at, line in enumerate(opening):
        # Beside any other delimiter, a comma is a decimal comma.
        hidden = line.replace(",", ".")
        if found := find_row([hidden], _is_data) or find_row([line], _is_data):
            return at, found.delimiter
        if _is_data(cells := _cells(line, " ")) and None not in map(_complex_in, cells):
            return at, " "
    raise bad_value(file, "a row of weights", None, _REMEDY)


def _find_header(above: list[str], data: str, delimiter: str) -> list[str] | None:
    """The last line above the data is its header if it has as many cells. A title has fewer."""
    lines = (_cells(line.lstrip("#% "), delimiter) for line in reversed(above))
    header, cells = next(filter(None, lines), []), _cells(data, delimiter)
    if delimiter == " " and not all(re.search(r"\d|^beam$|_deg$", cell) for cell in header):
        return None  # a sentence can have as many words by chance
    return header if len(header) >= len(cells) else None


def _only_counts_columns(cells: list[str], below: list[str]) -> bool:
    """Whether a row is 0, 1, 2 and so on, which is how pandas names columns."""
    numbers = [cell for cell in cells if _complex_in(cell) is not None]
    counts = ([str(start + at) for at in range(len(numbers))] for start in (0, 1))
    return len(numbers) > 1 and numbers in counts and (len(numbers) > 2 or "j" in below[-1])


def _rows(lines: Iterator[tuple[int, str]], delimiter: str) -> Iterator[Row]:
    for number, line in lines:
        if not _COMMENT.match(line) and (cells := _cells(line, delimiter)):
            yield number, cells


def _role(name: str) -> str:
    words = set(name.split("_"))
    if name in ("el", "el_deg"):  # `el0` is an element
        return "elevation"
    if name in ("", "unnamed_0"):  # pandas's index
        return "label"
    return next((role for role, known in _ROLES.items() if words & known), "weight")

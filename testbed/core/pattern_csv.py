"""Reads measured beam patterns from CSV, in wide or long form."""

import math
import re
from array import array
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from testbed.core.csv_text import Rows, column_name, number_in, rows_from_header
from testbed.core.errors import InputError, bad_value

MAX_GAINS = 5_000_000
_REMEDY = (
    "give a header such as azimuth_deg,beam0,beam1 or beam,azimuth_deg,gain_db, and gains in dB"
)
_WORDS = {
    "azimuth": {"azimuth", "az", "azi", "azim", "pan", "phi"},
    "elevation": {"elevation", "el", "elev", "tilt"},
    "angle": {"angle", "theta", "deg", "degrees", "direction"},
}
_BEAM_COLUMN = re.compile(r"(beam|sector)(_?(id|index|idx|no|number))?")
# In order of preference. The first two are the columns that `testbed export` writes.
_GAIN_WORDS = (
    "after",
    "before",
    "gain",
    "level",
    "power",
    "snr",
    "rssi",
    "rsrp",
    "dbi",
    "dbm",
    "db",
)
_ANGLE_LABEL = re.compile(r"(^|[ _=])-\d|\d ?(deg|\N{DEGREE SIGN})")
_LABELS = ("", "unnamed_0", "index", "note", "notes", "comment")
_GAPS = ("", "-", "na", "n/a", "#n/a", "nan", "null", "none")

Values = NDArray[Any]


class Gains(NamedTuple):
    """Measured gains, as four arrays that broadcast together. A gain of NaN was not measured."""

    beam: Values
    azimuth_deg: Values
    elevation_deg: Values
    gain_db: Values


def read_csv_gains(file: Path) -> Gains:
    """Read a table that has a column for each beam, a row for each beam, or one gain a row."""
    rows = rows_from_header(file, "a header", _is_header, _REMEDY)
    header = next(rows)[1]
    while not header[-1].strip():  # a spreadsheet's padding
        header.pop()
    names = [column_name(cell) for cell in header]
    beam, elevation = _beam_column(names), _angle_column(names, "elevation")
    if (azimuth := _azimuth_column(names)) is None or _lists_angles(header):
        return _one_beam_a_row(file, header, rows, elevation)
    others = [
        at
        for at, name in enumerate(names)
        if at not in (beam, azimuth, elevation) and name not in _LABELS
    ]
    for at in others:
        if "theta" in names[at].split("_"):
            remedy = (
                "give elevation_deg, which is above the horizon: 90 minus an angle from the z axis"
            )
            raise bad_value(file, "a column", header[at], remedy)
    if beam is not None:
        others = [at for word in _GAIN_WORDS for at in others if word in names[at].split("_")][:1]
    elif len(numbered := [at for at in others if re.search(r"\d", names[at])]) > len(others) / 2:
        others = numbered  # the rest are no beams, but such as a frequency or a remark
    if not others:
        raise bad_value(file, "a column of gains", None, _REMEDY)
    labels, table = _read(file, rows, beam, [azimuth, elevation], others)
    azimuths, elevations = (
        _in_degrees(file, "" if at is None else names[at], table[:, [place]])
        for place, at in enumerate((azimuth, elevation))
    )
    gains = table[:, 2:]
    if "db" not in " ".join(names[at] for at in others):
        refuse_ratios(file, gains)
    if beam is None:
        return Gains(_numbered(file, [header[at] for at in others]), azimuths, elevations, gains)
    return Gains(_numbered(file, labels)[:, None], azimuths, elevations, gains)


def refuse_ratios(file: Path, gains: Values) -> None:
    """Refuse gains that all lie between 0 and 1, which in dB would be no beams at all."""
    known = gains[~np.isnan(gains)]
    if known.size and known.min() >= 0 and known.max() <= 1.001:
        remedy = "these look like ratios, so give 10 * log10 of the power"
        raise bad_value(file, "the largest gain", float(known.max()), remedy)


def _one_beam_a_row(file: Path, header: list[str], rows: Rows, elevation: int | None) -> Gains:
    columns = [at for at, cell in enumerate(header) if math.isfinite(_angle_in(cell))]
    beam = _beam_column([column_name(cell) for cell in header]) or 0
    labels, table = _read(file, rows, beam, [elevation], columns)
    azimuths = _in_degrees(file, "azimuth", np.array([_angle_in(header[at]) for at in columns]))
    refuse_ratios(file, table[:, 1:])
    return Gains(_numbered(file, labels)[:, None], azimuths, table[:, :1], table[:, 1:])


def _read(
    file: Path, rows: Rows, beam: int | None, angles: list[int | None], gains: list[int]
) -> tuple[list[str], Values]:
    """Return each row's beam, and its angles and then its gains. An absent angle is 0."""
    labels: list[str] = []
    values = array("f")
    for count, (line, cells) in enumerate(rows, 1):
        if count * len(gains) > MAX_GAINS:
            raise InputError(f"{file}: has over {MAX_GAINS} gains; give fewer angles")
        if beam is not None:
            if not cells[beam]:
                raise bad_value(file, f"the beam on line {line}", None, "give it on every row")
            labels.append(cells[beam])
        for at in angles:
            if not math.isfinite(angle := 0 if at is None else _angle_in(cells[at])):
                field = f"the angle on line {line}"
                raise bad_value(file, field, cells[at or 0] or None, "give a number of degrees")
            values.append(angle)
        for at in gains:
            if math.isnan(gain := number_in(cells[at])) and cells[at].lower() not in _GAPS:
                remedy = "give a number of dB, or leave it empty"
                raise bad_value(file, f"line {line}, column {at + 1}", cells[at], remedy)
            values.append(gain)
    return labels, np.array(values).reshape(-1, len(angles) + len(gains))


def _numbered(file: Path, labels: list[str]) -> Values:
    """Number beams from 0: by the numbers in their labels, or else in the order that they come."""
    distinct = list(dict.fromkeys(labels))
    are_angles = any(_ANGLE_LABEL.search(label) for label in distinct)
    found = [] if are_angles else [re.findall(r"\d{1,9}", label) for label in distinct]
    numbers = list(range(len(distinct)))
    # A label may hold other numbers too, as in "28 GHz beam 3".
    for column in zip(*found, strict=False):
        if len(set(column)) == len(distinct):
            numbers = [int(each) for each in column]
            break
    lowest = min(numbers, default=0)
    if missing := set(range(lowest, lowest + len(numbers))) - set(numbers):
        remedy = "give every beam of the array, numbered in turn from 0 or 1"
        raise bad_value(file, f"beam {min(missing)}", None, remedy)
    index = dict(zip(distinct, numbers, strict=True))
    return np.array([index[label] - lowest for label in labels], int)


def _in_degrees(file: Path, name: str, angles: Values) -> Values:
    if {"rad", "radians"} & set(name.split("_")):
        return np.degrees(angles)
    is_small = angles.size and 0 < np.abs(angles).max() < 6.3 and (angles % 1).any()
    if is_small and "deg" not in name and len(np.unique(angles)) > 4:
        remedy = "it may be in radians, so end the column's name with _deg or _rad"
        raise bad_value(file, f"the largest {name}", float(np.abs(angles).max()), remedy)
    return angles


def _angle_in(cell: str) -> float:
    return number_in(cell.strip().removesuffix("\N{DEGREE SIGN}").removesuffix("deg"))


def _is_header(cells: list[str]) -> bool:
    names = [column_name(cell) for cell in cells if cell.strip()]
    return _lists_angles(cells) or (len(names) > 1 and _azimuth_column(names) is not None)


def _lists_angles(cells: list[str]) -> bool:
    """Whether this is a header such as `beam,-60,-55`, or pandas's, which leaves `beam` out."""
    if len(cells) < 4 or (cells[0].strip() and _beam_column([column_name(cells[0])]) is None):
        return False
    names = [column_name(cell) for cell in cells]
    has_numbers = sum(math.isfinite(_angle_in(cell)) for cell in cells) >= 3
    return has_numbers and _angle_column(names, "azimuth") is None


def _beam_column(names: list[str]) -> int | None:
    return next((at for at, name in enumerate(names) if _BEAM_COLUMN.fullmatch(name)), None)


def _azimuth_column(names: list[str]) -> int | None:
    found = _angle_column(names, "azimuth")
    return _angle_column(names, "angle") if found is None else found


def _angle_column(names: list[str], role: str) -> int | None:
    """A title may have such a word too, so the name may hold only it and a unit."""
    allowed = _WORDS[role] | {"angle", "deg", "degree", "degrees", "rad", "radians", "in"}
    for at, name in enumerate(names):
        if (words := set(name.split("_"))) & _WORDS[role] and words <= allowed:
            return at
    return None

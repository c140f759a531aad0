"""Readings as CSV: ours, another instrument's, or what a spreadsheet made of either."""

import csv
import io
import math
import re
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from testbed.calibration.readings import Readings, batch_of
from testbed.core.errors import InputError, bad_value, choices_remedy, reading
from testbed.core.events import Use
from testbed.core.files import write_atomically

MAX_BYTES = 100_000_000
_USES: tuple[Use, ...] = ("fit", "check", "gain")
_HEADER_WITHIN = 100  # lines
_POWERS = {
    "power": False,
    "power_mw": False,
    "power_db": True,
    "power_dbm": True,
    "power_dbfs": True,
}
_TITLE = "Calibration readings (format 1). Angles are degrees turned counter-clockwise."
_REMEDY = "save a UTF-8 CSV whose header has power_db and phase_0, phase_1 and so on"


def write_csv(file: Path, readings: Readings) -> None:
    text = io.StringIO()
    rows = csv.writer(text)
    rows.writerow([_TITLE])
    for number, batch in enumerate(
        each for batches in readings.batches.values() for each in batches
    ):
        if number == 0:
            names = [
                f"{name}_{at}"
                for name in ("phase", "amplitude")
                for at in range(len(batch.phase_deg[0]))
            ]
            rows.writerow(["use", "angle_deg", "power_db", *names])
        for power_db, phases, amplitudes in zip(
            batch.power_db, batch.phase_deg, batch.amplitude, strict=True
        ):
            rows.writerow([batch.use, batch.angle_deg, power_db, *phases, *amplitudes])
    write_atomically(file, text.getvalue().encode())


def read_csv(file: Path, elements: int) -> Readings:
    groups: dict[tuple[Use, float], list[list[float]]] = {}
    with reading(file, _REMEDY, csv.Error):
        if (size := file.stat().st_size) > MAX_BYTES:
            raise InputError(f"{file}: has {size} bytes; give at most {MAX_BYTES}")
        # Numbers and column names are ASCII, so a title in another encoding does no harm.
        lines = file.read_text("utf-8-sig", errors="replace").split("\n")
        first, delimiter = _find_header(file, lines)
        rows = csv.reader(lines[first:], delimiter=delimiter)
        header = _Header(file, next(rows), elements)
        for row in rows:
            if any(map(str.strip, row)) and not row[0].lstrip().startswith("#"):
                key, values = header.parse(row, first + rows.line_num)
                groups.setdefault(key, []).append(values)
    readings = Readings()
    for (use, angle_deg), table in groups.items():
        power, phase_deg, amplitude = np.split(np.array(table), [1, 1 + elements], axis=1)
        readings.add(
            batch_of(use, angle_deg, amplitude * np.exp(1j * np.radians(phase_deg)), power[:, 0])
        )
    return readings


def _name(cell: str) -> str:
    """`Phase 3 (deg)` is `phase_3`, and `Power [dBm]` is `power_dbm`."""
    words = "_".join(re.findall(r"[a-z]+|\d+", cell.lower()))
    return (
        "angle_deg"
        if words == "angle"
        else re.sub(r"^phase_(?:deg_)?(\d+)(?:_deg)?$", r"phase_\1", words)
    )


def _find_header(file: Path, lines: list[str]) -> tuple[int, str]:
    for number, line in enumerate(lines[:_HEADER_WITHIN]):
        for delimiter in ",;\t|":
            names = set(map(_name, line.split(delimiter)))
            if names & set(_POWERS) and len(names) > 2:
                return number, delimiter
    raise bad_value(file, "a header with a power column", None, _REMEDY)


class _Header:
    def __init__(self, file: Path, cells: list[str], elements: int) -> None:
        self._file, self._names = file, [_name(cell) for cell in cells]
        for name in filter(None, self._names):
            if self._names.count(name) > 1:
                raise bad_value(file, "a column's name", name, "it is there twice, so remove one")
        self._power = next(name for name in self._names if name in _POWERS)
        start = 0 if "phase_0" in self._names else 1
        self._phases, self._amplitudes = (
            [f"{name}_{at}" for at in range(start, start + elements)]
            for name in ("phase", "amplitude")
        )
        found = [name for name in self._names if re.fullmatch(r"phase_\d+", name)]
        if sorted(found) != sorted(self._phases):
            remedy = f"the array has {elements} elements, so give phase_0 to phase_{elements - 1}"
            raise bad_value(file, "the list of phase columns", found, remedy)
        known = [self._power, *self._phases, *self._amplitudes, "use", "angle_deg"]
        for name in self._names:
            if name not in known and name.startswith(("phase", "amp", "gain_", "angle", "power")):
                raise bad_value(
                    file, "a column's name", name, choices_remedy(name, known[:2] + known[-3:])
                )

    def parse(self, row: list[str], line: int) -> tuple[tuple[Use, float], list[float]]:
        if any(map(str.strip, row[len(self._names) :])):
            remedy = f"the header has {len(self._names)}, so check for decimal commas"
            raise bad_value(self._file, f"the number of cells on line {line}", len(row), remedy)
        cells = dict.fromkeys(self._names, "") | dict(
            zip(self._names, map(str.strip, row), strict=False)
        )
        asked = cells.get("use", "").lower() or "fit"
        use = next((each for each in _USES if each == asked), None)
        if use is None:
            raise bad_value(self._file, f"use on line {line}", asked, "write fit, check or gain")
        in_db = _POWERS[self._power]
        (power,) = self._numbers(cells, [self._power], line, *((-300, 300) if in_db else (0, 1e30)))
        (angle_deg,) = self._numbers(cells, ["angle_deg"], line, -720, 720, absent=0)
        phases = self._numbers(cells, self._phases, line, -720, 720)
        amplitudes = self._numbers(cells, self._amplitudes, line, 0, 100, absent=1)
        return (use, angle_deg), [10 ** (power / 10) if in_db else power, *phases, *amplitudes]

    def _numbers(
        self,
        cells: dict[str, str],
        names: list[str],
        line: int,
        low: float,
        high: float,
        absent: float = 0,
    ) -> Iterator[float]:
        for name in names:
            text = cells.get(name, str(absent))
            try:
                number = float(text.replace(",", ".").replace("\N{MINUS SIGN}", "-"))
            except ValueError:
                number = math.nan
            if not low <= number <= high:
                hint = ", or name the column power_db" if name == "power" else ""
                remedy = f"write a plain number from {low:g} to {high:g}{hint}"
                raise bad_value(self._file, f"{name} on line {line}", text or None, remedy)
            yield number

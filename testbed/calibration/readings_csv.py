"""Readings as CSV: ours, another instrument's, or what a spreadsheet made of either."""

import csv
import io
import re
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from testbed.calibration.readings import Readings, batch_of
from testbed.core.csv_text import column_name, number_in, rows_from_header
from testbed.core.errors import bad_value, choices_remedy
from testbed.core.events import Use
from testbed.core.files import write_atomically
from testbed.core.interfaces import Real
from testbed.core.units import TURN_RAD, looks_linear

_USES: tuple[Use, ...] = ("fit", "check", "gain")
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
    """Write calibration readings, one to a row."""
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
    """Read calibration readings of an array with this many elements."""
    groups: dict[tuple[Use, float], list[list[float]]] = {}
    rows = rows_from_header(file, "a header with a power column", _is_header, _REMEDY)
    header = _Header(file, next(rows)[1], elements)
    for line, row in rows:
        key, values = header.parse(row, line)
        groups.setdefault(key, []).append(values)
    header.check_units(np.array([row for table in groups.values() for row in table]))
    readings = Readings()
    for (use, angle_deg), table in groups.items():
        power, phase_deg, amplitude = np.split(np.array(table), [1, 1 + elements], axis=1)
        readings.add(
            batch_of(use, angle_deg, amplitude * np.exp(1j * np.radians(phase_deg)), power[:, 0])
        )
    return readings


def _name(cell: str) -> str:
    """`Phase 3 (deg)` is `phase_3`."""
    words = column_name(cell)
    return (
        "angle_deg"
        if words == "angle"
        else re.sub(r"^phase_(?:deg_)?(\d+)(?:_deg)?$", r"phase_\1", words)
    )


def _is_header(cells: list[str]) -> bool:
    names = set(map(_name, cells))
    return bool(names & set(_POWERS)) and len(names) > 2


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
        cells = dict(zip(self._names, row, strict=False))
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

    def check_units(self, table: Real) -> None:
        """`table` has a row from `parse` for each reading."""
        if not len(table):
            return
        power, phases = table[:, 0], np.abs(table[:, 1 : 1 + len(self._phases)])
        if 0 < phases.max() <= TURN_RAD:
            remedy = "that looks like radians, so give degrees"
            raise bad_value(self._file, "the largest phase", round(float(phases.max()), 3), remedy)
        if _POWERS[self._power] and looks_linear(given := 10 * np.log10(power)):
            span = f"{given.min():.3g} to {given.max():.3g}"
            remedy = "that looks like linear power, so name the column power"
            raise bad_value(self._file, f"the range of {self._power}", span, remedy)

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
            number = number_in(text)
            if not low <= number <= high:
                hint = ", or name the column power_db" if name == "power" else ""
                remedy = f"write a plain number from {low:g} to {high:g}{hint}"
                raise bad_value(self._file, f"{name} on line {line}", text or None, remedy)
            yield number

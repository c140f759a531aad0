"""Checks what a script passes to the live bench, and puts it in the form that the bench uses."""

import math
import operator
import re
from collections.abc import Iterable, Iterator, Mapping
from datetime import date
from numbers import Real
from pathlib import PurePath
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from testbed.core.board_config import NODES, Node
from testbed.core.errors import bad_value
from testbed.core.interfaces import Complex
from testbed.core.readings import Grid, Pair, Reading
from testbed.phy.arrays import peak_norm

MAX_VALUES = 4096  # in one record
_MAX_PROBES = 1_000_000_000
_MAX_TEXT = 10_000
_COLUMN = re.compile(r"[A-Za-z]\w{0,24}", re.ASCII)  # with a suffix, it still suits MATLAB
_OUR_COLUMNS = ("time_s", "record", "backend", "origin")
Value = int | float | str | None


def node_from(call: str, name: object) -> Node:
    """Read a node's name, in any letter case."""
    for node in NODES:
        if isinstance(name, str) and name.strip().lower() == node:
            return node
    raise bad_value(call, "node", name, 'use "bs" or "ms"')


def whole_number(call: str, field: str, value: Any, low: int, high: int) -> int:
    """Read an integer of Python's or numpy's, from `low` to `high`."""
    if isinstance(value, float) and value.is_integer():  # such as 1e4
        value = int(value)
    if isinstance(value, int | np.integer) and not isinstance(value, bool) and low <= value <= high:
        return int(value)
    raise bad_value(call, field, value, f"give a whole number from {low} to {high}")


def probes_from(call: str, field: str, value: object) -> int:
    """Read how many probes a search may take."""
    return whole_number(call, field, value, 1, _MAX_PROBES)


def seconds_from(call: str, value: object, most: float) -> float:
    """Read a length of time, from 0 to `most`."""
    if isinstance(value, Real) and 0 <= float(value) <= most + 1e-6:
        return float(value)
    raise bad_value(call, "seconds", value, f"allowed 0 to {most:g}")


def pairs_from(given: Iterable[Any], beams: Grid) -> list[Pair]:
    """Read a list of (BS beam, MS beam)."""
    remedy = (
        f"give a list of (bs, ms), such as [(0, 1)], with bs from 0 to {beams.bs_beams - 1} and ms "
        f"from 0 to {beams.ms_beams - 1}"
    )
    pairs, each = [], given
    try:
        for each in given:
            pair = Pair(*map(operator.index, each))
            if not (0 <= pair.bs < beams.bs_beams and 0 <= pair.ms < beams.ms_beams):
                raise bad_value("probe", "a pair", each, remedy)
            pairs.append(pair)
    except TypeError:
        raise bad_value("probe", "a pair", each, remedy) from None
    return pairs


def direction_from(field: str, given: Any, usual_elevation_deg: float) -> tuple[float, float]:
    """Read an azimuth, or (azimuth, elevation), in degrees."""
    remedy = "give an azimuth in degrees, or (azimuth, elevation) with elevation from -90 to 90"
    try:
        azimuth, elevation = map(
            float, (given, usual_elevation_deg) if np.ndim(given) == 0 else given
        )
    except (TypeError, ValueError):
        raise bad_value("steer", field, given, remedy) from None
    if not (math.isfinite(azimuth) and abs(elevation) <= 90):
        raise bad_value("steer", field, given, remedy)
    return azimuth, elevation


def weights_from(given: ArrayLike, elements: int) -> Complex:
    """Read one complex weight for each element, and scale the largest to 1."""
    remedy = f"give {elements} finite complex numbers, one for each element, and not all 0"
    try:
        weights = np.asarray(_detached(given), complex)
    except (TypeError, ValueError):
        raise bad_value("set_weights", "weights", given, remedy) from None
    if weights.size != elements:
        raise bad_value("set_weights", "the shape of weights", weights.shape, remedy)
    if not (np.isfinite(weights).all() and weights.any()):
        raise bad_value("set_weights", "weights", weights.tolist(), remedy)
    return peak_norm(weights.ravel())


def values_from(name: object, given: Mapping[str, object]) -> dict[str, Value]:
    """Turn a record's values into columns: an array or a complex number takes several."""
    if not (isinstance(name, str) and 0 < len(name) <= 200 and name.isprintable()):
        raise bad_value("record", "the name", name, 'give up to 200 characters, such as "turned"')
    columns: dict[str, Value] = {}
    for key, value in given.items():
        if key in _OUR_COLUMNS:
            raise bad_value(
                "record", "a value's name", key, "the run adds that column, so rename it"
            )
        if not _COLUMN.fullmatch(key):
            remedy = "use up to 25 ASCII letters, digits and underscores, starting with a letter"
            raise bad_value("record", "a value's name", key, remedy)
        for column, cell in _columns(key, value):
            if column in columns:
                raise bad_value("record", "a column", column, "two values make it, so rename one")
            columns[column] = cell
    if len(columns) > MAX_VALUES:
        raise bad_value("record", "the number of values", len(columns), _too_many())
    return columns


def _columns(key: str, value: Any) -> Iterator[tuple[str, Value]]:
    if isinstance(value, Reading):
        fields = value.pair._asdict() | value._asdict()
        for field in ("bs", "ms", "status", "snr_db", "power_dbfs"):
            yield from _columns(f"{key}_{field}", fields[field])
        return
    if isinstance(value, PurePath | date):
        value = str(value)
    if isinstance(value, str) and len(value) > _MAX_TEXT:
        raise bad_value("record", f"the length of {key}", len(value), f"give at most {_MAX_TEXT}")
    if value is None or isinstance(value, str):
        yield key, value and value.encode(errors="replace").decode()
        return
    if isinstance(value, list):  # readings with no PSS have None for their SNR
        value = [math.nan if each is None else each for each in value]
    remedy = "give a number, text, a reading, None, or a list or array of numbers"
    try:
        numbers = np.asarray(_detached(value))
    except (TypeError, ValueError, RuntimeError):
        raise bad_value("record", key, value, remedy) from None
    if numbers.dtype.kind not in "biufc":
        raise bad_value("record", key, value, remedy)
    if numbers.size > MAX_VALUES:
        raise bad_value("record", f"the size of {key}", numbers.size, _too_many())
    for place, number in np.ndenumerate(numbers):
        column = "_".join([key, *map(str, place)])
        if numbers.dtype.kind == "c":
            yield f"{column}_re", _finite(number.real)
            yield f"{column}_im", _finite(number.imag)
        else:
            yield column, _finite(number) if numbers.dtype.kind == "f" else int(number)


def _detached(value: Any) -> Any:
    """A torch tensor that is being trained refuses to become an array."""
    return value.numpy(force=True) if hasattr(value, "detach") else value


def _finite(number: float) -> float | None:
    return float(number) if math.isfinite(number) else None


def _too_many() -> str:
    return f"a record holds up to {MAX_VALUES} numbers, so save more in a file under live.folder"

"""Reads measured beam patterns from a CSV or .npz file, or from the run of `testbed pattern`.

As with a codebook, the bench keeps the contents, so that a stored run does not need the file.
"""

import base64
import json
from pathlib import Path
from typing import Annotated, Self

import numpy as np
from numpy.typing import NDArray
from pydantic import Field, model_validator

from testbed.core.codebook_file import MAX_BEAMS
from testbed.core.errors import InputError, bad_value, reading
from testbed.core.npz import read_arrays
from testbed.core.pattern_csv import MAX_GAINS, Gains, read_csv_gains
from testbed.core.section import Section

AZIMUTHS = 720  # stored in each row, all the way round
_STEP_DB = 0.25
_UNMEASURED = 255
_MAX_CELLS = 8_400_000
_ELEVATION_STEPS_DEG = 1, 2, 5, 10, 20  # the first with which the table fits is used
_FEWEST_AZIMUTHS = 3
_MEASURE_ALL = "measure them with `testbed pattern --beams all`"


class PatternFile(Section):
    """What a file of measured patterns held when the bench was loaded."""

    file: str
    beams: int = Field(ge=1, le=MAX_BEAMS)
    elevations_deg: tuple[Annotated[float, Field(ge=-90, le=90)], ...] = Field(min_length=1)
    base64: str = Field(repr=False)
    """Beams x elevations x azimuths, a byte each: quarters of a dB below the largest gain."""

    @classmethod
    def of(cls, source: object, gains: Gains) -> Self:
        """Check measurements, and average those that fall in one cell. Errors name `source`."""
        beam, azimuth_deg, elevation_deg, gain_db = _measured(source, gains)
        beams = int(gains.beam.max()) + 1
        for step_deg in _ELEVATION_STEPS_DEG:
            rows, row = np.unique(np.rint(elevation_deg / step_deg), return_inverse=True)
            if (cells := beams * len(rows) * AZIMUTHS) <= _MAX_CELLS:
                break
        column = np.rint(azimuth_deg * AZIMUTHS / 360).astype(int) % AZIMUTHS
        cell = (beam * len(rows) + row) * AZIMUTHS + column
        counts = np.bincount(cell, minlength=cells)
        azimuths = counts.reshape(beams, -1, AZIMUTHS).any(axis=1).sum(axis=1)
        for poor in np.flatnonzero(azimuths < _FEWEST_AZIMUTHS)[:1]:
            field, remedy = (
                f"the number of azimuths of beam {poor}",
                f"give {_FEWEST_AZIMUTHS} or more",
            )
            raise bad_value(source, field, int(azimuths[poor]), remedy)
        sums = np.bincount(cell, 10 ** ((gain_db - gain_db.max()) / 10), cells)
        power = sums[counts > 0] / counts[counts > 0]
        stored = np.full(cells, _UNMEASURED, np.uint8)
        below_db = -10 * np.log10(power / power.max() + 1e-30)
        stored[counts > 0] = np.rint(below_db / _STEP_DB).clip(0, _UNMEASURED - 1)
        return cls(
            file=str(source),
            beams=beams,
            elevations_deg=tuple((step_deg * rows + 0.0).tolist()),
            base64=base64.b64encode(stored.tobytes()).decode(),
        )

    @property
    def gain_db(self) -> NDArray[np.float32]:
        """Beams x elevations x azimuths, with the largest at 0. NaN was not measured."""
        stored = self._stored()
        return np.where(stored == _UNMEASURED, np.nan, np.float32(-_STEP_DB) * stored)

    def _stored(self) -> NDArray[np.uint8]:
        stored = np.frombuffer(base64.b64decode(self.base64), np.uint8)
        return stored.reshape(self.beams, len(self.elevations_deg), AZIMUTHS)

    @model_validator(mode="after")
    def _is_whole(self) -> Self:
        is_rising = (np.diff(self.elevations_deg) > 0).all()
        if not is_rising or self._stored().min(axis=(1, 2)).max() == _UNMEASURED:
            raise ValueError("the stored patterns are damaged")
        return self


def read_patterns(path: Path) -> PatternFile:
    """Read patterns from a run's folder, or in the format that a file's suffix names."""
    with reading(path, "correct its path, whose letter case matters"):
        path.stat()
    if path.is_dir():
        return PatternFile.of(path, _read_run(path))
    if not path.is_file() or path.suffix.lower() not in (".npz", ".csv", ".tsv", ".txt"):
        raise InputError(f"{path}: is of no known format; save it as .csv or .npz")
    return PatternFile.of(
        path, (_read_npz if path.suffix.lower() == ".npz" else read_csv_gains)(path)
    )


def _measured(source: object, gains: Gains) -> Gains:
    """Refuse what cannot be patterns, and list the gains that were measured."""
    if gains.gain_db.size > MAX_GAINS:
        raise InputError(f"{source}: has over {MAX_GAINS} gains; give fewer angles")
    if not np.isfinite(gains.gain_db).any():
        raise bad_value(source, "a gain", None, "give each beam's gains in dB")
    if (beams := int(gains.beam.max()) + 1) > MAX_BEAMS:
        raise bad_value(source, "the number of beams", beams, f"give at most {MAX_BEAMS}")
    for name, angles, limit in (
        ("an azimuth", gains.azimuth_deg, 360),
        ("an elevation", gains.elevation_deg, 90),
    ):
        for wrong in angles[~(np.abs(angles) <= limit + 0.01)][:1].tolist():
            raise bad_value(source, name, wrong, f"allowed {-limit} to {limit}")
    if (largest := float(np.nanmax(gains.gain_db))) > 300:
        raise bad_value(source, "the largest gain", largest, "give the gains in dB")
    columns = np.broadcast_arrays(*gains)
    is_measured = ~np.isnan(columns[-1])
    return Gains(*(each[is_measured] for each in columns))


def _read_npz(file: Path) -> Gains:
    names, most_bytes = ("gain_db", "azimuth_deg"), 32 * MAX_GAINS
    arrays = read_arrays(file, "file of patterns", names, ("elevation_deg",), most_bytes)
    for name, values in arrays.items():
        if values.dtype.kind not in "iuf":
            raise bad_value(file, f"the type of {name}", str(values.dtype), "save real numbers")
    gain_db, azimuths = arrays["gain_db"], arrays["azimuth_deg"].ravel()
    elevations = arrays.get("elevation_deg", np.zeros(1)).ravel()
    if gain_db.ndim == 3 and gain_db.shape[1:] == (len(elevations), len(azimuths)):
        elevations = elevations[:, None]
    elif gain_db.shape[1:] != azimuths.shape or len(elevations) not in (1, len(azimuths)):
        remedy = (
            f"with {len(azimuths)} azimuths and {len(elevations)} elevations, give beams x "
            "azimuths, or beams x elevations x azimuths"
        )
        raise bad_value(file, "the shape of gain_db", gain_db.shape, remedy)
    beams = np.arange(len(gain_db)).reshape(-1, *[1] * (gain_db.ndim - 1))
    return Gains(beams, azimuths.astype(float), elevations.astype(float), gain_db.astype(float))


def _read_run(folder: Path) -> Gains:
    """Take each beam as it is with the calibration table, if the run had one."""
    remedy = "name the folder of a completed run of `testbed pattern`"
    with reading(folder, remedy, ValueError, KeyError, TypeError, AttributeError, RecursionError):
        manifest = json.loads((folder / "manifest.json").read_bytes())
        for field, wanted in (("command", "pattern"), ("status", "completed")):
            if manifest[field] != wanted:
                raise bad_value(folder, f"the run's {field}", manifest[field], remedy)
        result = manifest["result"]
        beams = sorted(result["beams"], key=lambda each: each["beam"])
        if len(beams) != result.get("beam_count"):
            field = "the list of the beams that it measured"
            raise bad_value(folder, field, [each["beam"] for each in beams], _MEASURE_ALL)
        azimuths = np.array(result["azimuth_deg"], float)
        levels = [
            np.add(each.get("after", each["before"])["level_db"], each["reference_db"])
            for each in beams
        ]
        return Gains(
            np.arange(len(beams))[:, None],
            azimuths,
            np.array([result["elevation_deg"]], float),
            np.array(levels, float).reshape(len(beams), len(azimuths)),
        )

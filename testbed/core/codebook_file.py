"""Reads a codebook of beams x elements weights from a .npy, .mat or CSV file.

The bench keeps the contents and not only the file's name. So a run's manifest, and a trial that
is sent to another computer, hold the codebook whatever happens to the file afterwards.
"""

import base64
from pathlib import Path
from tokenize import TokenError
from typing import Annotated, Any, Self

import numpy as np
from numpy.typing import NDArray
from pydantic import Field, model_validator

from testbed.core.codebook_csv import read_csv_weights
from testbed.core.errors import InputError, bad_value, reading
from testbed.core.mat_file import read_matrices
from testbed.core.section import Section

MAX_ELEMENTS = 256
MAX_BEAMS = 1024
_STORED_TYPE = np.dtype("<c8")
_WEIGHT_NAMES = ("weights", "codebook", "w")  # of the variable in a .mat file that has several
_SHAPE = "give one row for each beam and one column for each element"

Matrix = NDArray[Any]


class CodebookFile(Section):
    """What a codebook's file held when the bench was loaded."""

    file: str
    beams: int = Field(ge=1, le=MAX_BEAMS)
    elements: int = Field(ge=1, le=MAX_BEAMS)  # so many only if transposed, which `Array` reports
    base64: str = Field(repr=False)
    """The weights as little-endian complex64, beam by beam, each beam with a peak of 1."""
    directions_deg: tuple[tuple[float, Annotated[float, Field(ge=-90, le=90)]], ...] | None = None
    """Each beam's (azimuth, elevation), if the file gave them."""

    @classmethod
    def of(
        cls,
        source: object,
        weights: Matrix,
        azimuth_deg: Matrix | None = None,
        elevation_deg: Matrix | None = None,
    ) -> Self:
        """Check and store weights. Errors name `source`."""
        weights = _checked_weights(source, np.atleast_2d(weights))
        return cls(
            file=str(source),
            beams=weights.shape[0],
            elements=weights.shape[1],
            base64=base64.b64encode(weights.astype(_STORED_TYPE).tobytes()).decode(),
            directions_deg=_checked_directions(source, len(weights), azimuth_deg, elevation_deg),
        )

    @property
    def weights(self) -> NDArray[np.complex64]:
        """Beams x elements, read-only."""
        values = np.frombuffer(base64.b64decode(self.base64), _STORED_TYPE)
        return values.reshape(self.beams, self.elements)

    @model_validator(mode="after")
    def _is_whole(self) -> Self:
        if not (np.isfinite(self.weights).all() and self.weights.any(axis=1).all()):
            raise ValueError("the stored weights are damaged")
        if self.directions_deg and len(self.directions_deg) != self.beams:
            raise ValueError("the stored directions are damaged")
        return self


def read_codebook(file: Path, elements: int) -> CodebookFile:
    """Read a codebook, in the format that the file's suffix names.

    The array's number of `elements` helps to find the weights among whatever else the file holds.
    """
    suffix = file.suffix.lower()
    if suffix not in (".npy", ".mat", ".csv", ".tsv", ".txt"):
        raise InputError(f"{file}: is of no known format; save it as .npy, .mat or .csv")
    with reading(file, "correct its path, whose letter case matters"):
        file.stat()
    if not file.is_file():
        raise InputError(f"{file}: is not a file; name the codebook itself")
    if suffix == ".npy":
        remedy = "save a matrix of numbers with numpy.save, as pickles are never loaded"
        with reading(file, remedy, ValueError, EOFError, OverflowError, TokenError):
            weights = np.lib.format.open_memmap(file, "r")  # its size is checked before it is read
        return CodebookFile.of(file, weights)
    if suffix == ".mat":
        return _read_mat(file, elements)
    return CodebookFile.of(file, *read_csv_weights(file, elements, MAX_BEAMS))


def _read_mat(file: Path, elements: int) -> CodebookFile:
    matrices = read_matrices(file, MAX_BEAMS * MAX_ELEMENTS)
    angles = [
        matrices.pop(f"{name}_deg", matrices.pop(f"{name}s_deg", None))
        for name in ("azimuth", "elevation")
    ]
    fitting = [name for name, each in matrices.items() if elements in each.shape]
    for names in (
        [name for name in matrices if name == "weights"],
        [name for name in fitting if name.lower() in _WEIGHT_NAMES],
        [name for name in fitting if np.iscomplexobj(matrices[name])],
        fitting,
        list(matrices),
    ):
        if len(names) == 1:
            return CodebookFile.of(file, matrices[names[0]], *angles)
        if names:
            raise bad_value(file, "the list of matrices", names, "name the codebook `weights`")
    remedy = f"save one of at most {MAX_BEAMS} beams, outside any struct or cell array"
    raise bad_value(file, "a matrix of weights", None, remedy)


def _checked_weights(source: object, weights: Matrix) -> Matrix:
    """Refuse what cannot be a codebook, and scale each beam to a peak of 1."""
    if weights.dtype.kind not in "biufc":
        raise bad_value(source, "the type", str(weights.dtype), "save complex numbers")
    if weights.ndim != 2 or not weights.size:
        raise bad_value(source, "the shape", weights.shape, _SHAPE)
    if max(weights.shape) > MAX_BEAMS or min(weights.shape) > MAX_ELEMENTS:
        remedy = f"give at most {MAX_BEAMS} beams of {MAX_ELEMENTS} elements"
        raise bad_value(source, "the shape", weights.shape, remedy)
    is_real = weights.dtype.kind != "c"
    weights = np.array(weights, complex)
    sizes = np.abs(weights)
    for beam, element in np.argwhere(~np.isfinite(sizes))[:1]:
        field = f"the weight of beam {beam}, element {element}"
        raise bad_value(source, field, complex(weights[beam, element]), "give a finite number")
    peaks = sizes.max(axis=1, keepdims=True)
    if is_real and peaks.max() > 1.001:
        remedy = (
            "real numbers so large look like phases, so give exp(1j * radians); "
            "if they are real weights, scale them to at most 1"
        )
        raise bad_value(source, "the largest weight", float(peaks.max()), remedy)
    for beam in np.flatnonzero(peaks < 1e-300)[:1]:
        raise bad_value(source, f"every weight of beam {beam}", 0, "give it some, or remove it")
    return weights / peaks


def _checked_directions(
    source: object, beams: int, azimuth_deg: Matrix | None, elevation_deg: Matrix | None
) -> tuple[tuple[float, float], ...] | None:
    """Pair up the angles. Each is given for every beam, or once for them all."""
    if azimuth_deg is None:
        return None
    azimuths = np.ravel(azimuth_deg)
    elevations = np.zeros(1) if elevation_deg is None else np.ravel(elevation_deg)
    for name, angles, limit in (("azimuth_deg", azimuths, 360), ("elevation_deg", elevations, 90)):
        for wrong in angles[~(np.abs(angles) <= limit) | (angles.imag != 0)][:1].tolist():
            raise bad_value(source, name, wrong, f"allowed {-limit} to {limit}")
    if not len(azimuths) == len(elevations) == beams:
        if len(azimuths) * len(elevations) != beams or min(len(azimuths), len(elevations)) > 1:
            remedy = f"give azimuth_deg and elevation_deg for each of the {beams} beams"
            raise bad_value(
                source, "the number of angles", (azimuths.size, elevations.size), remedy
            )
        azimuths, elevations = np.broadcast_arrays(azimuths, elevations)
    return tuple(zip(azimuths.real.tolist(), elevations.real.tolist(), strict=True))

"""Reads the numeric matrices in a .mat file that MATLAB or Octave saved."""

import math
import re
import zlib
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from testbed.core.errors import InputError, reading

MAX_BYTES = 100_000_000
_MAX_VARIABLES = 100
_SAVE_AS_V7 = "save it with save('-v7', 'FILE.mat', 'weights') in MATLAB or Octave"
_NUMERIC = re.compile(r"double|single|logical|u?int\d+")
# Octave's own text format, which its `save` writes unless it is told otherwise.
_OCTAVE_MATRIX = re.compile(
    r"(?:\A|\n\n)(?:# Created by .*\n)?# name: (\w+)\n"
    r"# type: (?:float )?(complex )?(?:matrix\n# rows: (\d+)\n# columns: (\d+)|scalar)\n([^#]*?)"
    r"(?=\n\n#|\Z)"
)


def read_matrices(file: Path, max_values: int) -> dict[str, NDArray[Any]]:
    """Return the file's numeric matrices by name, but for any with over `max_values` numbers."""
    with reading(file, _SAVE_AS_V7), file.open("rb") as opened:
        opening = opened.read(128)
        if (size := file.stat().st_size) > MAX_BYTES:
            raise InputError(f"{file}: has {size} bytes; give at most {MAX_BYTES}")
    if opening.startswith((b"MATLAB 7.3", b"\x89HDF")):
        raise InputError(f"{file}: is in the v7.3 (HDF5) format, which is not read; {_SAVE_AS_V7}")
    if opening.startswith((b"# Created by Octave", b"# name:")):
        with reading(file, _SAVE_AS_V7, ValueError):
            return _read_octave_text(file.read_text("utf-8", errors="replace"), max_values)
    return _read_binary(file, max_values)


def _read_binary(file: Path, max_values: int) -> dict[str, NDArray[Any]]:
    from scipy.io import loadmat, matlab, whosmat  # slow to import

    malformed = matlab.MatReadError, ValueError, TypeError, LookupError, MemoryError, zlib.error
    with reading(file, _SAVE_AS_V7, NotImplementedError, *malformed):
        names = [
            name
            for name, shape, kind in whosmat(file)
            if _NUMERIC.fullmatch(kind) and math.prod(shape) <= max_values and name[:2] != "__"
        ]
        if len(names) > _MAX_VARIABLES:
            raise InputError(f"{file}: has over {_MAX_VARIABLES} matrices; {_SAVE_AS_V7}")
        stored = loadmat(file, variable_names=names)
    return {name: stored[name] for name in names if isinstance(stored[name], np.ndarray)}


def _read_octave_text(text: str, max_values: int) -> dict[str, NDArray[Any]]:
    matrices = {}
    for name, is_complex, rows, columns, body in _OCTAVE_MATRIX.findall(text):
        shape = int(rows or 1), int(columns or 1)
        if math.prod(shape) <= max_values:
            parts = np.array(re.findall(r"[^\s(),]+", body), float)  # complex is (real,imaginary)
            matrices[name] = (parts.view(complex) if is_complex else parts).reshape(shape)
    return matrices

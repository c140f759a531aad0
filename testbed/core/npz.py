"""Reads users' .npz files, within a size limit and without pickles."""

import zipfile
import zlib
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from testbed.core.errors import InputError, bad_value, reading
from testbed.core.files import require_version

MAX_BYTES = 2**30


def read_arrays(
    file: Path,
    kind: str,
    names: Sequence[str],
    optional: Sequence[str] = (),
    max_bytes: int | None = None,
) -> dict[str, NDArray[Any]]:
    """Read the named arrays of a .npz file, and any `optional` ones. Errors call it a `kind`."""
    max_bytes = max_bytes or MAX_BYTES
    remedy = f"give a {kind} saved with numpy.savez"
    with reading(file, remedy, zipfile.BadZipFile, zlib.error, ValueError, EOFError, MemoryError):
        with zipfile.ZipFile(file) as archive:
            size = sum(entry.file_size for entry in archive.infolist())
        if size > max_bytes:
            raise InputError(f"{file}: unpacks to {size} bytes; split it at {max_bytes}")
        with np.load(file, allow_pickle=False) as stored:
            require_version(file, stored.get("format_version", np.array(1)).tolist(), 1)
            for name in names:
                if name not in stored:
                    raise bad_value(file, name, None, f"a {kind} holds {', '.join(names)}")
            return {name: stored[name] for name in (*names, *optional) if name in stored}

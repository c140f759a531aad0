"""Creates files and folders without overwriting a user's work or leaving half a file."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from testbed.core.errors import InputError, bad_value


@contextmanager
def replacing(path: Path) -> Iterator[BinaryIO]:
    """Open a temporary file that replaces `path` only once it is completely written."""
    # Staged beside the target: a rename is atomic only within one file system.
    staged = path.with_name(f".{path.name}.{os.getpid()}.tmp")
    try:
        with staged.open("wb") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        staged.replace(path)
    finally:
        staged.unlink(missing_ok=True)


def write_atomically(path: Path, content: bytes) -> None:
    """Write a file so that a crash leaves either the old content or the new."""
    with replacing(path) as file:
        file.write(content)


def make_folder(folder: Path) -> None:
    """Create a folder and its parents, or raise InputError with the cause."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(
            f"{folder}: cannot be made a folder ({error.strerror}); choose another place"
        ) from error


def prepare_new_folder(folder: Path) -> Path:
    """Create an output folder, and refuse one that already holds anything."""
    make_folder(folder)
    if any(folder.iterdir()):
        raise InputError(f"{folder}: is not empty, and is never overwritten; choose a new folder")
    return folder


def prepare_new_file(path: Path) -> None:
    """Make the folder for `path`, and refuse to replace what a user already has there."""
    if path.exists():
        raise InputError(f"{path}: already exists and is never overwritten; choose another name")
    make_folder(path.parent)


def require_version(source: object, found: object, newest: int) -> None:
    """Refuse a file whose `format_version` is not between 1 and `newest`."""
    versions = range(1, newest + 1)
    if isinstance(found, bool) or found not in (*versions, *map(str, versions)):
        known = "version 1" if newest == 1 else f"versions 1 to {newest}"
        remedy = f"this release reads {known}, so open it with the one that wrote it"
        raise bad_value(source, "format_version", found, remedy)

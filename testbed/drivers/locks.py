"""Keeps two programs on one computer from driving the same board."""

import fcntl
import hashlib
import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from testbed.core.errors import TestbedError


class InUseError(TestbedError):
    pass


@contextmanager
def claim(name: str, key: object) -> Iterator[None]:
    """The system frees the lock when its process ends, even by SIGKILL."""
    digest = hashlib.sha256(str(key).encode()).hexdigest()[:24]
    file = Path(tempfile.gettempdir(), f"testbed-{digest}.lock")
    while (descriptor := _lock(name, file)) is None:
        pass
    try:
        yield
    finally:
        with suppress(OSError):
            file.unlink()
        os.close(descriptor)


def _lock(name: str, file: Path) -> int | None:
    """None if the last holder removed the file meanwhile."""
    # Read-only, so that a colleague's account can lock a file that this one made.
    flags = os.O_RDONLY | os.O_NOFOLLOW
    try:
        descriptor = os.open(file, flags)
    except FileNotFoundError:
        descriptor = os.open(file, flags | os.O_CREAT, 0o644)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        os.close(descriptor)
        raise InUseError(f"{name} is in use by another testbed command; stop that one") from None
    if os.fstat(descriptor).st_nlink:
        return descriptor
    os.close(descriptor)
    return None

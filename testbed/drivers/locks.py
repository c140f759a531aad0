"""Keeps two programs on one computer from driving the same board, and lets `off` stop them."""

import fcntl
import hashlib
import os
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager, suppress
from contextvars import ContextVar
from pathlib import Path

from testbed.core.errors import SwitchedOffError, TestbedError

_CAMPAIGN = "campaign:"


class InUseError(TestbedError):
    """Another testbed command on this computer has locked the board."""


class Claims:
    """Holds a lock file for each name of a board. The system frees them even after SIGKILL."""

    def __init__(self) -> None:
        self._descriptors: dict[str, int] = {}
        self._size = 0  # of the files, which `ask_to_stop` lengthens

    def take(self, name: str, key: str) -> None:
        """Lock `key`, or raise InUseError, which calls the board `name`."""
        if (key := key.lower()) not in self._descriptors:
            while (descriptor := _lock(name, _file(key))) is None:
                pass
            self._descriptors[key] = descriptor
            self._size += os.fstat(descriptor).st_size

    def heed_off(self) -> None:
        """Raise SwitchedOffError once for each request to stop, however long ago it was made."""
        if (campaign := _campaign.get()) and campaign is not self:
            campaign.heed_off()
        size = sum(os.fstat(each).st_size for each in self._descriptors.values())
        if size > self._size:
            self._size = size
            raise SwitchedOffError

    def close(self) -> None:
        """Release all the locks."""
        while self._descriptors:
            key, descriptor = self._descriptors.popitem()
            with suppress(OSError):
                _file(key).unlink()
            os.close(descriptor)


_campaign: ContextVar[Claims | None] = ContextVar("campaign", default=None)


@contextmanager
def claimed_for_campaign(name: str, keys: Iterable[str]) -> Iterator[None]:
    """Hold locks for a whole campaign, so that an `off` between two trials stops the second."""
    with closing(Claims()) as claims:
        for key in keys:
            claims.take(name, _CAMPAIGN + key)
        before = _campaign.set(claims)
        try:
            yield
        finally:
            _campaign.reset(before)


def ask_to_stop(key: str) -> None:
    """Tell any command or campaign that has locked `key` to stop, by lengthening its file."""
    flags = os.O_WRONLY | os.O_APPEND | os.O_NOFOLLOW | os.O_NONBLOCK
    for each in (_CAMPAIGN + key, key):
        with suppress(OSError), os.fdopen(os.open(_file(each), flags), "wb") as file:  # if held
            file.write(b"off\n")


def is_claimed(key: str) -> bool:
    """Tell whether a command has locked `key`."""
    try:
        with _file(key).open("rb") as file:
            fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except OSError as error:
        return isinstance(error, BlockingIOError)
    return False


def _file(key: str) -> Path:
    digest = hashlib.sha256(key.lower().encode()).hexdigest()[:24]
    return Path(tempfile.gettempdir(), f"testbed-{digest}.lock")


def _lock(name: str, file: Path) -> int | None:
    """Lock `file` and return its descriptor, or None if another program just made or removed it."""
    # Read-only, so that a colleague's account can lock a file that this one made.
    flags = os.O_RDONLY | os.O_NOFOLLOW
    try:
        descriptor = os.open(file, flags)
    except FileNotFoundError:
        try:
            descriptor = os.open(file, flags | os.O_CREAT | os.O_EXCL)
        except FileExistsError:
            return None
        os.fchmod(descriptor, 0o666)  # anyone may switch a transmitter off
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        os.close(descriptor)
        remedy = "stop that one, or if it is a bench from `open_bench`, call its `close`"
        raise InUseError(f"{name} is in use by another testbed command; {remedy}") from None
    if os.fstat(descriptor).st_nlink:
        return descriptor
    os.close(descriptor)
    return None

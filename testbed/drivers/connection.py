"""A connection that is dropped on any I/O error, and made afresh when next needed."""

import errno
from collections.abc import Callable
from types import TracebackType
from typing import Generic, TypeVar

from testbed.core.errors import BusyError, DeviceError

T = TypeVar("T")


class Connection(Generic[T]):
    """Connects on demand. Do I/O inside `with connection as handle:`.

    An OSError there becomes a DeviceError, and drops the connection. It cannot be kept after a
    timeout, because the late reply would be taken as the answer to the next request.
    """

    def __init__(
        self, name: str, connect: Callable[[], T], disconnect: Callable[[T], None]
    ) -> None:
        self.name = name
        self._connect = connect
        self._disconnect = disconnect
        self._handle: T | None = None

    @property
    def is_open(self) -> bool:
        """Whether it is connected now."""
        return self._handle is not None

    def __enter__(self) -> T:
        if self._handle is None:
            try:
                self._handle = self._connect()
            except OSError as error:
                if error.errno in (errno.EBUSY, errno.EWOULDBLOCK):
                    raise BusyError(
                        f"{self.name}: another program has it open, and it takes only one; "
                        "close that program"
                    ) from None
                raise DeviceError(
                    f"{self.name}: cannot connect ({error.strerror or error}); check its power, "
                    "cable and address"
                ) from None
        return self._handle

    def __exit__(
        self, kind: object, error: BaseException | None, traceback: TracebackType | None
    ) -> None:
        if isinstance(error, OSError | DeviceError | KeyboardInterrupt):
            self.close()
        if isinstance(error, OSError):
            raise DeviceError(f"{self.name}: {error.strerror or error}") from None

    def close(self) -> None:
        """Disconnect. The next use connects again."""
        handle, self._handle = self._handle, None
        if handle is not None:
            self._disconnect(handle)

    def insist(self, work: Callable[[T], None]) -> None:
        """Do `work`, and if an old connection fails, do it again on a new one.

        This is for silencing a board, which must not fail only because a connection died unnoticed.
        """
        for last_try in (not self.is_open, True):
            try:
                with self as handle:
                    return work(handle)
            except DeviceError:
                if last_try:
                    raise
        return None

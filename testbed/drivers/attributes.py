"""Reads and writes a board's IIO attributes, with errors that name the attribute."""

import errno
from typing import Any

from testbed.core.errors import DeviceError


class RefusedError(DeviceError):
    """The board answered a write, but would not take the value."""


class Attributes:
    """Accesses the attributes of one board, whose name starts each error message.

    In each method, `owner` is a device's or a channel's `attrs`, or a device's `debug_attrs`.
    """

    def __init__(self, board: str) -> None:
        self._board = board

    def text(self, owner: Any, name: str) -> str:
        """Read an attribute as text."""
        attribute = self._find(owner, name)
        try:
            return str(attribute.value).strip()
        except OSError as error:
            message = f"{self._board}: reading {attribute.filename} failed ({error.strerror})"
            raise DeviceError(message) from None

    def number(self, owner: Any, name: str) -> float:
        """Read an attribute as a number, without its unit."""
        return float(self.text(owner, name).split()[0])

    def limits(self, owner: Any, name: str) -> tuple[float, float]:
        """Read the lowest and highest value that the board offers for an attribute."""
        low, _, high = self.text(owner, f"{name}_available").strip("[] ").split()
        return float(low), float(high)

    def write(self, owner: Any, name: str, value: float | str) -> None:
        """Write an attribute, without reading it back."""
        attribute = self._find(owner, name)
        try:
            attribute.value = str(value)
        except OSError as error:
            kind = RefusedError if error.errno == errno.EINVAL else DeviceError
            message = f"writing {value} to {attribute.filename} failed ({error.strerror})"
            raise kind(f"{self._board}: {message}") from None

    def expect(self, owner: Any, name: str, value: float | str, tolerance: float = 0.01) -> Any:
        """Read an attribute and return it, or raise DeviceError if it is not `value`."""
        made, is_right = self._compare(owner, name, value, tolerance)
        if not is_right:
            shown = made if isinstance(made, str) else f"{made:.12g}"
            message = f"{owner[name].filename} was set to {value}, but reads {shown}"
            raise DeviceError(f"{self._board}: {message}")
        return made

    def set(self, owner: Any, name: str, value: float | str, tolerance: float = 0.01) -> Any:
        """Write an attribute and return what it reads back, which must be the same."""
        self.write(owner, name, value)
        return self.expect(owner, name, value, tolerance)

    def restore(self, owner: Any, name: str, value: float | str) -> None:
        """Set an attribute only if it exists and is wrong. Some refuse even their own value."""
        if name in owner and not self._compare(owner, name, value, 0)[1]:
            self.set(owner, name, value)

    def _compare(
        self, owner: Any, name: str, value: float | str, tolerance: float
    ) -> tuple[float | str, bool]:
        if isinstance(value, str):
            return (text := self.text(owner, name)), text == value
        return (number := self.number(owner, name)), abs(number - value) <= tolerance

    def _find(self, owner: Any, name: str) -> Any:
        if name not in owner:
            raise DeviceError(f"{self._board}: it has no attribute {name}; update its firmware")
        return owner[name]

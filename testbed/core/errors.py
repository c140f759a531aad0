"""The errors that users see. The CLI prints them without a traceback."""

import reprlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from difflib import get_close_matches

from testbed.core.text import printable


class TestbedError(Exception):
    """The work failed (exit status 1)."""

    __test__ = False  # pytest collects anything named Test*

    def __str__(self) -> str:
        return printable(super().__str__())  # it may quote a user's file


class InputError(TestbedError):
    """A file or an argument is wrong (exit status 2)."""


class SchemeError(TestbedError):
    """A scheme raised, hung or named a pair that does not exist. The message gives its line."""


class BenchError(TestbedError):
    """Trouble with the bench that may pass. It is logged as a fault, and the work is retried."""


class LinkError(BenchError):
    """The other node did not answer in time, or would not serve."""


class DeviceError(BenchError):
    """A board did not answer, or no longer holds what it was given."""


class BusyError(DeviceError):
    """Another program has a board that takes one client: a radio on USB, or a serial port."""


class SwitchedOffError(TestbedError):
    """`testbed off` was run. The command ends, and its run is aborted."""

    def __init__(self, message: str = "stopped by `testbed off`") -> None:
        super().__init__(message)


class _Brief(reprlib.Repr):
    def repr_int(self, x: int, level: int) -> str:
        """Describe a huge integer in words, because Python refuses to print one."""
        return "a huge number" if abs(x) > 1e300 else super().repr_int(x, level)


def complaint(source: object, field: str, value: object, remedy: str) -> str:
    """Word a problem with a user's input, as "source: field is value; remedy".

    A `value` of None is reported as missing, and a long one is shortened.
    """
    shown = _Brief()
    shown.maxstring = shown.maxother = 200
    return f"{source}: {field} is {'missing' if value is None else shown.repr(value)}; {remedy}"


def bad_value(source: object, field: str, value: object, remedy: str) -> InputError:
    """Make the InputError for a bad value. It names the file, field, value and remedy."""
    return InputError(complaint(source, field, value, remedy))


def choices_remedy(word: object, choices: Iterable[str]) -> str:
    """Word the remedy for an unknown name: the closest match, then every choice."""
    names = list(choices)
    folded = {name.lower(): name for name in names}
    close = get_close_matches(str(word).lower(), folded, n=1)
    guess = f"did you mean {folded[close[0]]}? " if close else ""
    return f"{guess}use one of {', '.join(names)}"


@contextmanager
def reading(source: object, remedy: str, *malformed: type[Exception]) -> Iterator[None]:
    """Turn a failure to open or parse a user's file into an InputError."""
    try:
        yield
    except OSError as error:
        raise InputError(f"{source}: {error.strerror or error}; {remedy}") from error
    except malformed as error:
        cause = str(error).partition("\n")[0][:200]
        raise InputError(f"{source}: cannot be read ({cause}); {remedy}") from error

"""Words a failure of a user's scheme so that it points at the user's own file and line."""

import inspect
import linecache
import traceback
from collections.abc import Collection, Iterator, Sequence

from testbed.core.errors import SchemeError
from testbed.recovery.time_limit import Overdue, Place


def blame(name: str, problem: str, places: Sequence[Place], files: Collection[str]) -> SchemeError:
    """Make the error for scheme `name`, at the last of `places` that lies in its own `files`."""
    own = [place for place in places if place[0] in files]
    if not own:
        return SchemeError(f"the scheme {name} {problem}")
    file, line = own[-1]
    message = f"{file}:{line}: the scheme {name} {problem}"
    linecache.checkcache(file)
    source = linecache.getline(file, line).strip()[:200]
    return SchemeError(f"{message}\n  line {line}: {source}" if source else message)


def describe(error: BaseException, during: str, limit: str) -> tuple[str, list[Place]]:
    """Say what went wrong `during` some call, and list where, outermost first.

    `limit` words the time that the call was allowed.
    """
    if isinstance(error, Overdue):
        return f"hung in {during}: it did not return within {limit}", error.stack
    places = [(at.f_code.co_filename, line) for at, line in traceback.walk_tb(error.__traceback__)]
    if isinstance(error, SystemExit):
        return f"called sys.exit({error.code!r}) in {during}", places
    if isinstance(error, SyntaxError) and error.filename and error.lineno:
        places.append((error.filename, error.lineno))
    text = f": {error}"[:1000] if str(error) else ""
    return f"raised {type(error).__name__} in {during}{text}", places


def definition_of(scheme: type, method: str) -> list[Place]:
    """List the first lines of a scheme's `search` and `method`, for faults with no traceback."""
    functions = (getattr(scheme, name, None) for name in ("search", method))
    codes = (getattr(inspect.unwrap(each), "__code__", None) for each in functions if each)
    return [(code.co_filename, code.co_firstlineno) for code in codes if code]


def paused_at(generator: object) -> Iterator[Place]:
    """List the `yield` at which a generator waits, and those of any that it delegates to."""
    while frame := getattr(generator, "gi_frame", None):
        yield frame.f_code.co_filename, frame.f_lineno
        generator = getattr(generator, "gi_yieldfrom", None)

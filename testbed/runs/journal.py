"""Reads a run's events and records, which may still be being written."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import TypeVar

from pydantic import BaseModel, TypeAdapter, ValidationError

from testbed.core.errors import InputError, bad_value, reading
from testbed.core.events import Event
from testbed.core.files import require_version

MAX_BYTES = 100_000_000  # of a manifest, or of one line of a journal

_EVENT: TypeAdapter[Event] = TypeAdapter(Event)

REMEDY = "give a run folder, such as `testbed sweep` or `run` writes"

M = TypeVar("M", bound=BaseModel)


class Journal:
    """A file of events, which a run may still be writing."""

    def __init__(self, file: Path) -> None:
        self._file, self._lines, self._bytes = file, 0, 0

    def read_on(self) -> Iterator[Event]:
        """Yield the events that have been written since the last call."""
        with reading(self._file, REMEDY), self._file.open("rb") as opened:
            opened.seek(self._bytes)
            while line := opened.readline(MAX_BYTES):
                try:
                    event = _EVENT.validate_json(line) if line.strip() else None
                except ValidationError as error:
                    if not line.endswith(b"\n") and len(line) < MAX_BYTES:
                        return  # it was torn by a kill, or is still being written
                    raise _damaged(f"{self._file} line {self._lines + 1}", error) from None
                self._lines += line.endswith(b"\n")
                self._bytes += len(line)
                if event:
                    yield event


def read_record(file: Path, kind: type[M], remedy: str, newest: int = 1) -> M:
    """Read a JSON file such as a manifest, and refuse a format version above `newest`."""
    with reading(file, remedy, ValueError, RecursionError):
        if (size := file.stat().st_size) > MAX_BYTES:
            raise InputError(f"{file}: has {size} bytes, and the limit is {MAX_BYTES}; {remedy}")
        stored = json.loads(file.read_bytes())
    if not isinstance(stored, dict):
        raise InputError(f"{file}: is not a JSON object; {remedy}")
    require_version(file, stored.get("format_version"), newest)
    try:
        return kind.model_validate(stored)
    except ValidationError as error:
        raise _damaged(file, error) from None


def _damaged(place: object, error: ValidationError) -> InputError:
    problem = error.errors()[0]
    field = ".".join(map(str, problem["loc"])) or "the text"
    value = None if problem["type"] == "missing" else problem["input"]
    return bad_value(place, field, value, f"{problem['msg']}, so restore the file from a copy")

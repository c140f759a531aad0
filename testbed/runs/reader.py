"""Opens a run folder, finished or not."""

import json
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from pydantic import TypeAdapter, ValidationError

from testbed.core.bench_file import validate_bench
from testbed.core.config import Bench
from testbed.core.errors import InputError, bad_value, reading
from testbed.core.events import Event, Probes, Timed
from testbed.core.files import require_version
from testbed.core.readings import Reading
from testbed.runs.manifest import EVENTS, FORMAT_VERSION, MANIFEST, TIMING, Manifest

_EVENT: TypeAdapter[Event] = TypeAdapter(Event)
_REMEDY = "give a folder that `testbed sweep`, `run` or `demo` wrote"


@dataclass(frozen=True)
class Run:
    folder: Path
    manifest: Manifest
    bench: Bench

    def events(self) -> Iterator[Event]:
        return self._read(self.folder / EVENTS)

    def timings(self) -> Iterator[Timed]:
        """One for each recovery, in order."""
        if (file := self.folder / TIMING).exists():
            yield from (event for event in self._read(file) if isinstance(event, Timed))

    def _read(self, file: Path) -> Iterator[Event]:
        with reading(file, _REMEDY), file.open("rb") as lines:
            for number, line in enumerate(lines, start=1):
                try:
                    yield _EVENT.validate_json(line)
                except ValidationError as error:
                    # A last line with no end was torn by a kill, or is still being written.
                    if line.endswith(b"\n") and line.strip():
                        raise _damaged(f"{file} line {number}", error) from None

    def readings(self) -> Iterator[Reading]:
        for event in self.events():
            if isinstance(event, Probes):
                yield from event.readings()


def open_run(folder: str | Path) -> Run:
    file = Path(folder, MANIFEST)
    with reading(file, _REMEDY, ValueError):
        stored = json.loads(file.read_bytes())
    if not isinstance(stored, dict):
        raise InputError(f"{file}: is not a run's manifest; {_REMEDY}")
    require_version(file, stored.get("format_version"), FORMAT_VERSION)
    try:
        manifest = Manifest.model_validate(stored)
    except ValidationError as error:
        raise _damaged(file, error) from None
    return Run(Path(folder), manifest, validate_bench(str(file), manifest.bench))


def _damaged(place: object, error: ValidationError) -> InputError:
    problem = error.errors()[0]
    field = ".".join(map(str, problem["loc"])) or "the text"
    value = None if problem["type"] == "missing" else problem["input"]
    return bad_value(place, field, value, f"{problem['msg']}, so restore the file from a copy")

"""Opens a run folder, finished or not."""

import fcntl
import json
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TypeVar

from pydantic import BaseModel, TypeAdapter, ValidationError

from testbed.core.bench_file import validate_bench
from testbed.core.config import Bench
from testbed.core.devices import Identity
from testbed.core.errors import InputError, bad_value, choices_remedy, reading
from testbed.core.events import Event, Joined, Probes, Timed
from testbed.core.files import require_version
from testbed.core.readings import Reading
from testbed.runs.manifest import EVENTS, FORMAT_VERSION, MANIFEST, TIMING, Manifest
from testbed.runs.rescoring import Rescoring
from testbed.runs.scores import Score
from testbed.runs.tables import TABLES, Row

MAX_BYTES = 100_000_000  # of a manifest, or of one line of a journal
_EVENT: TypeAdapter[Event] = TypeAdapter(Event)
_REMEDY = "give a run folder, such as `testbed sweep` or `run` writes"
M = TypeVar("M", bound=BaseModel)


class Journal:
    """Events that may still be being written. Each `read_on` gives those that are new."""

    def __init__(self, file: Path) -> None:
        self._file, self._lines, self._bytes = file, 0, 0

    def read_on(self) -> Iterator[Event]:
        with reading(self._file, _REMEDY), self._file.open("rb") as opened:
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


@dataclass(frozen=True)
class Run:
    folder: Path
    manifest: Manifest
    bench: Bench

    def events(self) -> Iterator[Event]:
        return Journal(self.folder / EVENTS).read_on()

    def timings(self) -> Iterator[Timed]:
        """One for each recovery, in order."""
        if (file := self.folder / TIMING).exists():
            yield from (event for event in Journal(file).read_on() if isinstance(event, Timed))

    def readings(self) -> Iterator[Reading]:
        for event in self.events():
            if isinstance(event, Probes):
                yield from event.readings()

    def devices(self) -> dict[str, Identity]:
        """What the boards said of themselves, and which calibration tables they were given."""
        return next((event.devices for event in self.events() if isinstance(event, Joined)), {})

    def scores(self) -> dict[str, Score]:
        """Each scheme's. A run that is unfinished, or of version 1, is scored from its events."""
        if self.manifest.format_version > 1 and "schemes" in self.manifest.result:
            return self.manifest.result["schemes"]
        return self._rescore().schemes()

    @cached_property
    def rescored(self) -> Rescoring:
        """From the events that there were when this was first asked for."""
        return self._rescore()

    def _rescore(self) -> Rescoring:
        return Rescoring(self.manifest, self.bench).of(self.events())

    def require_measurements(self, remedy: str) -> None:
        if self.manifest.backend == "replay":
            cause = f"a replay keeps no sweeps, so {remedy}"
            raise bad_value(self.folder, "the command", self.manifest.command, cause)

    def rows(self, table: str = "readings") -> Iterator[Row]:
        """`pandas.DataFrame(run.rows())` is every probe. Each row says where it came from."""
        if table not in TABLES:
            raise bad_value(self.folder, "the table", table, choices_remedy(table, TABLES))
        labels = {"backend": self.manifest.backend, "origin": self.manifest.origin or ""}
        return (row | labels for row in TABLES[table](self))

    def status(self) -> str:
        """The manifest's as it is now, or `killed` if no process is writing a `running` one."""
        with reading(self.folder / EVENTS, _REMEDY), (self.folder / EVENTS).open("rb") as journal:
            is_abandoned = False
            with suppress(OSError):  # it is locked, or its file system has no locks to tell by
                fcntl.flock(journal, fcntl.LOCK_SH | fcntl.LOCK_NB)
                is_abandoned = True
        status = read_record(self.folder / MANIFEST, Manifest, _REMEDY, FORMAT_VERSION).status
        return "killed" if status == "running" and is_abandoned else status


def open_run(folder: str | Path) -> Run:
    manifest = read_record(file := Path(folder, MANIFEST), Manifest, _REMEDY, FORMAT_VERSION)
    return Run(Path(folder), manifest, validate_bench(str(file), manifest.bench))


def read_record(file: Path, kind: type[M], remedy: str, newest: int = 1) -> M:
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

"""Writes a run folder so that a SIGKILL at any moment loses at most the line being written."""

import fcntl
import os
import secrets
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path
from types import TracebackType
from typing import Any, Self

from testbed.core.config import Bench
from testbed.core.errors import InputError, SwitchedOffError, TestbedError
from testbed.core.events import Event, Timed
from testbed.core.files import make_folder, write_atomically
from testbed.runs.manifest import EVENTS, MANIFEST, PREPARATION, TIMING, Manifest, versions

_IF_FULL = ".manifest-if-full.json"


def folder_for(out: str | Path | None, command: str) -> Path:
    """Give the folder that was asked for, or a new name under `runs/`."""
    fresh = f"{datetime.now():%Y%m%d-%H%M%S}-{command}-{secrets.token_hex(2)}"
    return Path("runs", fresh) if out is None else Path(out)


class RunWriter:
    """An event consumer that makes a run folder.

    Leaving its `with` block records `result` and how the run ended.
    """

    def __init__(self, out: str | Path | None, command: str, bench: Bench) -> None:
        self.command = command
        holding = [PREPARATION] if command == "demo" else []
        now = datetime.now(UTC)
        self.folder = folder_for(out, command)
        self.result: dict[str, Any] = {}
        self._manifest = Manifest(
            command=command,
            backend=bench.backend,
            seed=bench.seed,
            started=now.isoformat(timespec="seconds"),
            versions=versions(),
            bench=bench.model_dump(mode="json"),
        )
        make_folder(self.folder)
        try:
            if any(each.name not in holding for each in self.folder.iterdir()):
                raise FileExistsError
            self._events = (self.folder / EVENTS).open("xb")
        except OSError as error:
            cause = error.strerror or "is not empty, and a run is never overwritten"
            raise InputError(
                f"{self.folder}: {cause}; give a new folder for the run (--out)"
            ) from None
        with suppress(OSError):  # the lock only tells a live run from a killed one
            fcntl.flock(self._events, fcntl.LOCK_EX)
        self._save()

    def set_origin(self, origin: str) -> None:
        """Record whether the readings are simulated, emulated or measured."""
        self._manifest.origin = origin
        self._save()

    def labels(self) -> dict[str, Any]:
        """Give the folder, backend and origin, with which every result starts."""
        manifest = self._manifest
        return {"run": str(self.folder), "backend": manifest.backend, "origin": manifest.origin}

    def __call__(self, event: Event) -> None:
        """Append an event to the journal."""
        line = event.__pydantic_serializer__.to_json(event) + b"\n"
        try:
            if isinstance(event, Timed):
                with (self.folder / TIMING).open("ab") as timing:
                    timing.write(line)
            else:
                self._events.write(line)
                self._events.flush()
        except OSError as error:
            raise self._cannot_write(error) from error

    def __enter__(self) -> Self:
        return self

    def __exit__(
        self, kind: object, error: BaseException | None, traceback: TracebackType | None
    ) -> None:
        manifest = self._manifest
        manifest.result = self.result
        if isinstance(error, Exception) and not isinstance(error, SwitchedOffError):
            manifest.status, manifest.error = "failed", f"{type(error).__name__}: {error}"
        else:
            manifest.status = "aborted" if error else "completed"
        try:
            os.fsync(self._events.fileno())
            self._write(MANIFEST, manifest)
        except OSError as failure:
            (self.folder / _IF_FULL).replace(self.folder / MANIFEST)  # renaming needs no space
            raise self._cannot_write(failure) from failure
        finally:
            (self.folder / _IF_FULL).unlink(missing_ok=True)
            with suppress(OSError):  # a line that it could not write has failed the run already
                self._events.close()

    def _save(self) -> None:
        """Also the manifest to end with, should there be no room left to write one then."""
        failure = {"status": "failed", "error": "The disk was full, or refused a write."}
        try:
            self._write(_IF_FULL, self._manifest.model_copy(update=failure))
            self._write(MANIFEST, self._manifest)
        except OSError as error:
            raise self._cannot_write(error) from error

    def _write(self, name: str, manifest: Manifest) -> None:
        write_atomically(self.folder / name, manifest.model_dump_json(indent=1).encode())

    def _cannot_write(self, error: OSError) -> TestbedError:
        remedy = "free some disk space, or give --out a folder on another disk"
        return TestbedError(f"{self.folder}: {error.strerror}; {remedy}")

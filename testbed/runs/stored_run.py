"""What a run's folder holds: its manifest, bench, events and scores."""

import fcntl
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from testbed.core.config import Bench
from testbed.core.devices import Identity
from testbed.core.errors import bad_value, reading
from testbed.core.events import Event, Joined, Probes, Timed
from testbed.core.interfaces import Real
from testbed.core.readings import Reading
from testbed.core.sweeps import whole_sweeps
from testbed.runs.journal import REMEDY, Journal, read_record
from testbed.runs.manifest import EVENTS, FORMAT_VERSION, MANIFEST, TIMING, Manifest
from testbed.runs.rescoring import Rescoring
from testbed.runs.scores import Score


@dataclass(frozen=True)
class StoredRun:
    """A run on disk, finished or not. Each method reads what is there when it is called."""

    folder: Path
    manifest: Manifest
    bench: Bench

    def events(self) -> Iterator[Event]:
        """Yield every event, in order."""
        return Journal(self.folder / EVENTS).read_on()

    def timings(self) -> Iterator[Timed]:
        """Yield where each recovery's wall time went, in order."""
        if (file := self.folder / TIMING).exists():
            yield from (event for event in Journal(file).read_on() if isinstance(event, Timed))

    def readings(self) -> Iterator[Reading]:
        """Yield every probe's reading, in order."""
        for event in self.events():
            if isinstance(event, Probes):
                yield from event.readings()

    def sweeps(self) -> Iterator[tuple[int, float, Real]]:
        """Yield each whole sweep's episode, time and SNRs in dB, as BS beams x MS beams."""
        return whole_sweeps(self.events(), self.bench.grid, to_the_end=self.manifest.is_script)

    def devices(self) -> dict[str, Identity]:
        """Give what the boards said of themselves, and which calibration tables they were given."""
        return next((event.devices for event in self.events() if isinstance(event, Joined)), {})

    def scores(self) -> dict[str, Score]:
        """Give each scheme's scores. An unfinished or version 1 run is scored from its events."""
        if self.manifest.format_version > 1 and "schemes" in self.manifest.result:
            return self.manifest.result["schemes"]
        return self._rescore().schemes()

    @cached_property
    def rescored(self) -> Rescoring:
        """Scores and differences, from the events that there were when this was first used."""
        return self._rescore()

    def _rescore(self) -> Rescoring:
        return Rescoring(self.manifest, self.bench).of(self.events())

    def require_measurements(self, remedy: str) -> None:
        """Refuse a replay, whose readings were not measured."""
        if self.manifest.is_replay:
            cause = f"a replay keeps no sweeps, so {remedy}"
            raise bad_value(self.folder, "the command", self.manifest.command, cause)

    def status(self) -> str:
        """Give how the run stands now: running, completed, aborted, failed or killed."""
        with reading(self.folder / EVENTS, REMEDY), (self.folder / EVENTS).open("rb") as journal:
            is_abandoned = False
            with suppress(OSError):  # it is locked, or its file system has no locks to tell by
                fcntl.flock(journal, fcntl.LOCK_SH | fcntl.LOCK_NB)
                is_abandoned = True
        status = read_record(self.folder / MANIFEST, Manifest, REMEDY, FORMAT_VERSION).status
        return "killed" if status == "running" and is_abandoned else status

"""Keeps the captures around each trigger as a SigMF recording."""

from collections import deque
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from testbed.core.devices import RadioSettings
from testbed.core.events import EpisodeStarted, Established, Event, Paused, PhaseStarted, Resolved
from testbed.core.interfaces import Complex
from testbed.core.readings import Purpose, Reading
from testbed.runs.iq_writer import write_iq


class _Capture(NamedTuple):
    purpose: Purpose
    reading: Reading
    samples: Complex
    gain_db: float


class TriggerIq:
    """An event consumer that writes one recording for each trigger, after its search has ended.

    The MS hands it every capture through `keep`. A recording holds up to `keep_iq` captures
    from before the trigger, and as many from its search.
    """

    def __init__(self, keep_iq: int, radio: RadioSettings, folder: Path, origin: str) -> None:
        self._keep_iq = keep_iq
        self._radio = radio
        self._folder = folder
        self._origin = origin
        self._before = deque[_Capture](maxlen=keep_iq)
        self._after: list[_Capture] = []
        self._count = 0
        self._phase = ""

    def keep(
        self, purpose: Purpose, readings: Sequence[Reading], captures: Complex, gain_db: float
    ) -> None:
        """Remember captures that may lie just before or just after a trigger."""
        if purpose == "monitor" and not self._after:
            self._before.append(_Capture(purpose, readings[0], captures[0], gain_db))
        elif purpose in ("search", "sweep") and self._before:
            room = self._keep_iq - len(self._after)
            for reading, samples in zip(readings[:room], captures, strict=False):
                self._after.append(_Capture(purpose, reading, samples, gain_db))

    def __call__(self, event: Event) -> None:
        """Write a recording when a search ends, and drop captures that are no longer needed."""
        if isinstance(event, PhaseStarted):
            self._phase = f"Mode {'I' * event.mode}, {event.scheme}"
        if isinstance(event, Resolved):
            self._count += 1
            self._write([*self._before, *self._after], event.outcome)
        if isinstance(event, Paused):  # those probes were behind a link that was up
            self._after = []
        if isinstance(event, Established | EpisodeStarted):
            self._before.clear()
            self._after = []

    def _write(self, captures: list[_Capture], outcome: str) -> None:
        notes = [
            {
                "core:label": each.purpose,
                "testbed:bs": each.reading.pair.bs,
                "testbed:ms": each.reading.pair.ms,
                "testbed:time_s": each.reading.time_s,
                "testbed:snr_db": each.reading.snr_db,
                "testbed:power_dbfs": each.reading.power_dbfs,
                "testbed:gain_db": each.gain_db,
            }
            for each in captures
        ]
        name = f"trigger-{self._count:06d}"
        description = f"{self._origin}: {self._phase}, {outcome}"
        samples = [each.samples for each in captures]
        write_iq(self._folder, name, description, self._radio, samples, notes)

"""Shows progress on stderr: bars on a terminal, and an occasional line in a log."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Self

from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeElapsedColumn

from testbed.core import events
from testbed.core.events import Event, Fault, PhaseStarted, Probes, Resolved, TrainingStep
from testbed.core.text import printable

_BAR_EVERY_S, _LINE_EVERY_S = 0.2, 4.0
_QUIET_S = 0.5  # a job this short leaves no line in a log


class Display:
    """An event consumer that shows progress. `sweep_probes` is the size of a plain sweep job."""

    def __init__(self, sweep_probes: int = 0) -> None:
        self._console = Console(stderr=True, markup=False, highlight=False, soft_wrap=True)
        self._bars = Progress(
            TextColumn("{task.description:<22}"),
            BarColumn(24),
            TaskProgressColumn(),
            TimeElapsedColumn(),
            TextColumn("{task.fields[note]}"),
            console=self._console,
            auto_refresh=False,
            redirect_stdout=False,
            disable=not self._console.is_terminal,
        )
        self._sweep_probes = sweep_probes
        self._title = self._note = ""
        self._phase: PhaseStarted | None = None
        self._probes = self._triggers = self._search_probes = 0
        self._due_s, self._shown = 0.0, False

    def __enter__(self) -> Self:
        if self._console.is_terminal:
            self._bars.start()
        return self

    def __exit__(self, kind: object, *_: object) -> None:
        if kind is None:
            self._finish()
        if self._console.is_terminal:
            self._bars.stop()

    def __call__(self, event: Event) -> None:
        """Update the display from one event."""
        match event:
            case Probes() if self._phase:
                phase = self._phase
                share = (event.time_s[-1] - phase.time_s) / (phase.end_s - phase.time_s)
                self.advance(f"Mode {'I' * phase.mode}: {phase.scheme}", share)
            case Probes() if self._sweep_probes:
                self._probes += len(event.ms)
                self.advance("Sweeping", self._probes / self._sweep_probes)
            case PhaseStarted():
                self._phase, self._triggers, self._search_probes = event, 0, 0
            case Resolved():
                self._triggers += 1
                self._search_probes += event.probes
                mean = self._search_probes / self._triggers
                self._note = f"{self._triggers} triggers, {mean:.1f} probes each"
            case TrainingStep():
                self.advance("Training", event.step / event.steps)
                self._note = f"loss {event.loss:.3g}"
            case events.Progress():
                self.advance(event.title, event.share)
            case events.Learning(change="relearning"):
                self._console.print(f"The LSTM fits badly at {event.time_s:.0f} s: relearning.")
            case events.Learning(change="trusted"):
                self._console.print(f"The LSTM fits again at {event.time_s:.0f} s.")
            case Fault():
                self._console.print(printable(f"Fault: {event.message}."))

    @contextmanager
    def paused(self) -> Iterator[None]:
        """Take the bars off the terminal while the user is asked something."""
        if self._console.is_terminal:
            self._bars.stop()
        yield
        self.__enter__()

    def advance(self, title: str, share: float) -> None:
        """Show that the job called `title` has got this `share` of the way, from 0 to 1."""
        if title != self._title:
            self._finish()
            self._title, self._note = title, ""
            self._due_s = time.monotonic() + _QUIET_S
            self._shown = self._console.is_terminal
            self._task = self._bars.add_task(title, total=1, note="")
        if time.monotonic() >= self._due_s:
            self._draw(min(share, 0.99))

    def _finish(self) -> None:
        if self._shown or self._note:
            self._draw(1)

    def _draw(self, share: float) -> None:
        self._shown = True
        if self._console.is_terminal:
            self._bars.update(self._task, completed=share, note=self._note, refresh=True)
        else:
            self._console.print(f"{self._title}: {share:.0%} {self._note}".rstrip())
        self._due_s = time.monotonic() + (
            _BAR_EVERY_S if self._console.is_terminal else _LINE_EVERY_S
        )

"""What a link carried over time, and when it carried nothing, worked out from a run's events."""

from array import array
from collections.abc import Sequence

import numpy as np

from testbed.core.events import (
    Combined,
    EpisodeEnded,
    EpisodeStarted,
    Established,
    Event,
    Fault,
    Lost,
    Paused,
    Probes,
    Resolved,
    Skipped,
    Triggered,
)
from testbed.core.experiment_config import TriggerConfig
from testbed.core.interfaces import Real
from testbed.phy.budget import spectral_efficiency


class Service:
    """An event consumer for one scheme.

    Its episodes are laid end to end, without their opening sweeps, on an axis of scored time. A
    reading of the serving pair holds from half a step before it until half a step before the next,
    so a trigger finds the link already down for half a step.
    """

    def __init__(self, trigger: TriggerConfig, monitor_s: float) -> None:
        self.episode_starts_s: list[float] = []
        self.outages_s = array("d")
        # Running totals at the end of each span of constant rate.
        self._scored_s, self._down_s, self._bits = (array("d", [0]) for _ in range(3))
        self._trigger, self._step_s = trigger, monitor_s
        self._is_open = False
        self._start(0)

    @property
    def scored_s(self) -> float:
        return self._scored_s[-1]

    def totals_at(self, scored_s: Sequence[float] | Real) -> tuple[Real, Real]:
        """The seconds without data, and the bit/Hz carried, up to each of these times."""
        down_s, bits = (
            np.interp(scored_s, self._scored_s, of) for of in (self._down_s, self._bits)
        )
        return down_s, bits

    def __call__(self, event: Event) -> None:
        if isinstance(event, EpisodeStarted):
            self.end_episode()
            self._start(event.time_s)
            self._is_open = True
            self.episode_starts_s.append(self.scored_s)
        elif self._is_open:
            self._follow(event)

    def end_episode(self) -> None:
        """For one whose end is not in the journal: it lasted as far as it is known to have."""
        if self._is_open and not self._is_opening:
            self._close_span(max(self._latest_s, self._read_s + self._step_s / 2))
        self._is_open = False

    def _start(self, time_s: float) -> None:
        self._span_start_s = self._latest_s = self._read_s = time_s
        self._se = self._paused_s = 0.0
        self._is_opening, self._is_up, self._is_in_outage = True, False, False
        self._has_faulted = self._is_read = False

    def _follow(self, event: Event) -> None:
        match event:
            case Probes(purpose="sweep") if self._is_opening:
                self._span_start_s = self._latest_s = self._read_s = event.time_s[-1]
            case Probes():
                self._is_opening, self._latest_s = False, event.time_s[-1]
                if event.purpose == "monitor" and not self._is_up:
                    self._close_span(event.time_s[0])  # so that a long outage shows while it lasts
                elif event.purpose == "monitor" and event.status[0] != "damaged":
                    self._read(event.time_s[0], event.snr_db[0])
            case Combined():
                self._se = self._rate(event.snr_db)
            case Paused():
                self._paused_s += event.took_s
            case Triggered() | Lost():
                self._read(event.time_s, None)
                self._is_up = False
            case Resolved():
                self._latest_s = event.time_s
            case Established():
                if self._is_opening:
                    self._span_start_s = event.time_s
                self._close_span(event.time_s)
                self._se, self._is_up, self._is_opening = self._rate(event.snr_db), True, False
                self._read_s, self._has_faulted = event.time_s - self._step_s / 2, False
                self._is_read = False
            case Skipped():
                self._is_opening = False
                self._go_without(event.time_s, event.end_s)
            case Fault():
                self._has_faulted = True
            case EpisodeEnded():
                self._close_span(event.time_s)
                self._is_open = False

    def _read(self, time_s: float, snr_db: float | None) -> None:
        """A retake, or a trigger, replaces the reading that it follows."""
        start_s = time_s - self._step_s / 2
        if not self._is_read or start_s > self._read_s:
            if self._has_faulted and time_s - self._read_s > 2 * self._step_s:
                self._go_without(self._read_s + self._step_s / 2, start_s)  # the bench was away
            self._close_span(start_s)
        self._se, self._read_s = self._rate(snr_db), time_s
        self._is_read, self._has_faulted = True, False

    def _go_without(self, start_s: float, end_s: float) -> None:
        self._close_span(start_s)
        se, self._se = self._se, 0
        self._close_span(end_s)
        self._se, self._latest_s = se, end_s

    def _close_span(self, end_s: float) -> None:
        if (length_s := end_s - self._span_start_s) <= 0:
            return
        paused_s = min(self._paused_s, length_s)
        up_s = length_s - paused_s if self._se else 0
        self._scored_s.append(self._scored_s[-1] + length_s)
        self._down_s.append(self._down_s[-1] + length_s - up_s)
        self._bits.append(self._bits[-1] + self._se * up_s)
        self._span_start_s, self._paused_s = end_s, self._paused_s - paused_s
        if not self._se:
            if not self._is_in_outage:
                self.outages_s.append(0)
            self.outages_s[-1] += length_s
        self._is_in_outage = not self._se

    def _rate(self, snr_db: float | None) -> float:
        """Eq. 9, and nothing below its threshold."""
        trigger = self._trigger
        se = 0 if snr_db is None else spectral_efficiency(snr_db, trigger.omega_db, trigger.se_max)
        return se if se >= trigger.threshold_se - 1e-9 else 0

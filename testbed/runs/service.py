"""Works out from a run's events how much data the link carried, and when it carried none."""

from array import array
from collections.abc import Callable, Sequence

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
    """An event consumer that follows one scheme's data rate and outages over time.

    Episodes are laid end to end, without the probes that open them, on an axis of scored time. A
    reading of the serving pair holds from half a monitoring step before it until half a step
    before the next. So a trigger finds the link already down for half a step.
    """

    def __init__(self, trigger: TriggerConfig, monitor_s: float) -> None:
        self.episode_starts_s: list[float] = []
        self.episode_ends_s: list[float] = []  # on the run's clock, as far as each is scored
        self.outages_s = array("d")
        self.moves_at_s = array("d")  # the scored times at which the pair changed with no trigger
        # Running totals at the end of each span of constant rate.
        self._scored_s, self._down_s, self._bits = (array("d", [0]) for _ in range(3))
        # The spans with the link down: their places in those totals, and their times in the scene.
        self._outage_spans = array("q")
        self._outage_times_s = array("d"), array("d")
        self._trigger = trigger
        self._step_s = monitor_s
        self._is_open = False
        self._start(0)

    @property
    def scored_s(self) -> float:
        """The time that has been scored so far."""
        return self._scored_s[-1]

    def totals_at(self, scored_s: Sequence[float] | Real) -> tuple[Real, Real]:
        """Return the seconds without data, and the bit/Hz carried, up to each of these times."""
        down_s, bits = (
            np.interp(scored_s, self._scored_s, of) for of in (self._down_s, self._bits)
        )
        return down_s, bits

    def pathless_at(self, scored_s: Real, pathless_s: Callable[[float, float], float]) -> Real:
        """Return the seconds of outage with no usable pair, up to each of these times."""
        spans_s = np.zeros(len(self._scored_s))
        spans_s[self._outage_spans] = list(map(pathless_s, *self._outage_times_s))
        return np.interp(scored_s, self._scored_s, spans_s.cumsum())

    def __call__(self, event: Event) -> None:
        """Apply the next event. Those outside an episode are ignored."""
        if isinstance(event, EpisodeStarted):
            self.end_episode()
            self._start(event.time_s)
            self._is_open = True
            self.episode_starts_s.append(self.scored_s)
            self.episode_ends_s.append(event.time_s)
        elif self._is_open:
            self._follow(event)

    def end_episode(self) -> None:
        """Close an episode whose end was not recorded, at the last time it is known to reach."""
        if self._is_open and not self._is_opening:
            self._close_span(max(self._latest_s, self._read_s + self._step_s / 2))
        self._is_open = False

    def _start(self, time_s: float) -> None:
        self._span_start_s = self._latest_s = self._read_s = time_s
        self._se = self._paused_s = 0.0
        self._is_opening = True
        self._is_up = False
        self._is_in_outage = False
        self._has_faulted = self._is_read = False

    def _follow(self, event: Event) -> None:
        match event:
            case Probes(purpose="sweep" | "access") if self._is_opening:
                self._span_start_s = self._latest_s = self._read_s = event.time_s[-1]
            case Probes():
                self._is_opening = False
                self._latest_s = event.time_s[-1]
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
                if self._is_up:
                    self.moves_at_s.append(self.scored_s)
                self._se = self._rate(event.snr_db)
                self._is_up = True
                self._is_opening = False
                self._read_s = event.time_s - self._step_s / 2
                self._has_faulted = False
                self._is_read = False
            case Skipped():
                self._is_opening = False
                self._add_outage(event.time_s, event.end_s)
            case Fault():
                self._has_faulted = True
            case EpisodeEnded():
                self._close_span(event.time_s)
                self._is_open = False

    def _read(self, time_s: float, snr_db: float | None) -> None:
        """Apply a reading of the serving pair. A retake or a trigger replaces the one before."""
        start_s = time_s - self._step_s / 2
        if not self._is_read or start_s > self._read_s:
            if self._has_faulted and time_s - self._read_s > 2 * self._step_s:
                self._add_outage(self._read_s + self._step_s / 2, start_s)  # the bench was away
            self._close_span(start_s)
        self._se = self._rate(snr_db)
        self._read_s = time_s
        self._is_read = True
        self._has_faulted = False

    def _add_outage(self, start_s: float, end_s: float) -> None:
        self._close_span(start_s)
        se = self._se
        self._se = 0
        self._close_span(end_s)
        self._se = se
        self._latest_s = end_s

    def _close_span(self, end_s: float) -> None:
        if (length_s := end_s - self._span_start_s) <= 0:
            return
        paused_s = min(self._paused_s, length_s)
        up_s = length_s - paused_s if self._se else 0
        self._scored_s.append(self._scored_s[-1] + length_s)
        self._down_s.append(self._down_s[-1] + length_s - up_s)
        self._bits.append(self._bits[-1] + self._se * up_s)
        self._paused_s = self._paused_s - paused_s
        if not self._se:
            self._outage_spans.append(len(self._scored_s) - 1)
            self._outage_times_s[0].append(self._span_start_s)
            self._outage_times_s[1].append(end_s)
            if not self._is_in_outage:
                self.outages_s.append(0)
            self.outages_s[-1] += length_s
        self._is_in_outage = not self._se
        self._span_start_s = self.episode_ends_s[-1] = end_s

    def _rate(self, snr_db: float | None) -> float:
        """Return the spectral efficiency of Eq. 9, or 0 if that is below the threshold."""
        trigger = self._trigger
        se = 0 if snr_db is None else spectral_efficiency(snr_db, trigger.omega_db, trigger.se_max)
        return se if se >= trigger.threshold_se - 1e-9 else 0

"""Tracks the trigger's threshold through a run's events."""

from testbed.core.events import Established, Event, Probes, Threshold
from testbed.core.readings import Reading
from testbed.recovery.trigger import Trigger
from testbed.runs.reader import Run


class ThresholdInForce:
    """An event consumer whose `snr_db` is the trigger's present threshold.

    Runs of format 1 did not record the threshold, so for them the trigger is played again.
    """

    def __init__(self, run: Run) -> None:
        self._trigger = Trigger(run.bench.trigger)
        self._is_journalled = run.manifest.format_version > 1
        self.snr_db = self._trigger.threshold_db

    def __call__(self, event: Event) -> None:
        """Update the threshold from the next event."""
        if isinstance(event, Threshold):
            self.snr_db = event.snr_db
        elif not self._is_journalled:
            if isinstance(event, Established):
                self._trigger.establish(Reading(event.pair, event.time_s, "detected", event.snr_db))
            elif isinstance(event, Probes) and event.purpose == "monitor":
                self._trigger.fails(event.readings()[0])
            self.snr_db = self._trigger.threshold_db

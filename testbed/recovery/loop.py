"""The closed loop: monitor the serving pair, and let a scheme replace it when it fails."""

import math
from typing import Literal

from testbed.core.config import Bench
from testbed.core.events import (
    Combined,
    EpisodeEnded,
    EpisodeStarted,
    Established,
    Lost,
    Outcome,
    Resolved,
    Threshold,
    Triggered,
)
from testbed.core.interfaces import Clock, Prober
from testbed.core.outbox import Outbox
from testbed.core.readings import SPOILT, Pair, Reading, strongest
from testbed.core.stopwatch import Stopwatch
from testbed.phy.layout import Layout
from testbed.recovery.access_probes import NewAccess, find_bs
from testbed.recovery.background import Background
from testbed.recovery.candidates import Candidates
from testbed.recovery.improvement import Improvement
from testbed.recovery.meter import Meter
from testbed.recovery.rescue import Rescue
from testbed.recovery.scheme import Scheme
from testbed.recovery.trigger import Trigger

_DEAF_STATUSES = ("dead_feed", "interference")
_JOURNALLED_CHANGE_DB = 0.05  # of the threshold


class LinkHolder:
    """Holds a link with one scheme. It alone measures, and chooses the pair that serves.

    In Mode II, `access` makes the first access that ends an outage. It also opens the episodes of
    a scheme that needs no sweep, unless the opening sweep is free, as it is in a replay.
    """

    def __init__(
        self,
        bench: Bench,
        layout: Layout,
        prober: Prober,
        scheme: Scheme,
        clock: Clock,
        outbox: Outbox,
        watch: Stopwatch | None = None,
        mode: Literal[1, 2] = 2,
        *,
        access: NewAccess | None = None,
        is_sweep_free: bool = False,
    ) -> None:
        self._timing = bench.experiment
        self._trigger = Trigger(bench.trigger)
        # Mode I stays on a pair until it fails, so that it records the failures of weaker ones too.
        budget = self._timing.background_probes_per_s if mode == 2 else 0
        improves_itself = scheme.improves_itself and budget != 0
        self._improves = mode == 2 and bench.trigger.drop_db is not None and not improves_itself
        self._access = access if mode == 2 else None
        self._opening_access = None if scheme.needs_sweep or is_sweep_free else self._access
        self._layout = layout
        self._prober = prober
        self._scheme = scheme
        self._clock = clock
        self._emit = outbox
        self._watch = watch or Stopwatch()
        self._meter = Meter(
            prober, clock, outbox, self._watch, self._timing.monitor_s, bench.sim.probe_s
        )
        self._background = Background(self._meter, self._trigger, scheme, budget)
        self._improvement: Improvement | None = None
        self._journalled_db = math.inf

    def hold(self, end_s: float, *, add_sweep_time: bool = False) -> None:
        """Run one episode: find the BS, and keep a link until `end_s`."""
        meter, started_s = self._meter, self._clock.now_s()
        self._emit(EpisodeStarted(time_s=started_s))
        self._background.start()
        self._scheme.reset()
        self._improvement = Improvement(meter, self._timing) if self._improves else None
        self._journalled_db = math.inf
        meter.partner = None
        opening = self._open()
        meter.end_s = end_s + add_sweep_time * (self._clock.now_s() - started_s)
        serving = self._start_from(opening)
        self._background.start()
        while serving and self._next_tick(serving):
            serving = self._step(serving)
        self._watch.stop()
        self._emit(EpisodeEnded(time_s=meter.end_s))

    def stop(self) -> None:
        """End the episode that is under way, before the next reading of the serving pair."""
        self._meter.end_s = min(self._meter.end_s, self._clock.now_s())

    def _open(self) -> list[Reading]:
        """Take the readings from which the first pair is chosen, and show them to the scheme."""
        if access := self._opening_access:
            readings = find_bs(access(), self._meter, self._layout, self._trigger.workable_db)
            self._background.update()
            self._scheme.observe(readings.copy(), "access")
            return readings
        self._meter.announce_sweep(len(self._layout.pairs))
        readings = self._meter.probe(self._layout.pairs, "sweep")
        self._scheme.observe(readings.copy(), "sweep")
        return readings

    def _start_from(self, opening: list[Reading]) -> Pair | None:
        """Serve on the best pair, however weak. From here on the scheme pays for a better one.

        An opening that heard nothing, or was partly deaf, is made again once some pair works.
        """
        best = strongest(opening)
        if not best.is_heard or any(each.status in _DEAF_STATUSES for each in opening):
            rescue = self._waiting(None)
            rescue.candidates.note(opening)
            if (found := rescue.wait(self._timing)) is None:
                return None
            best = strongest([found, *self._open()])
        return self._establish(best)

    def _step(self, serving: Pair) -> Pair | None:
        self._background.update()
        self._watch.start()
        reading = self._meter.probe([serving], "monitor")[0]
        if reading.status in SPOILT and not reading.is_heard:
            self._emit(Lost(time_s=reading.time_s, status=reading.status))
            return self._wait_for_link(reading)
        self._scheme.observe([reading], "monitor")
        reading = self._with_partner(reading)
        if self._trigger.fails(reading):
            return self._recover(reading)
        self._journal_threshold()
        self._emit.flush()  # before the scheme's upkeep, which may train
        self._background.update()
        if pairs := self._scheme.upkeep():
            with self._meter.pausing(serving, "upkeep"):
                self._scheme.observe(self._meter.probe(pairs, "upkeep"), "upkeep")
        return self._improve(self._look_around(reading))

    def _look_around(self, serving: Reading) -> Reading:
        """Let the scheme spend its budget. Return the reading of the pair that serves then."""
        due_s = min(self._tick_s(), self._meter.end_s)
        chosen = self._background.look_around(serving, due_s)
        if chosen.pair != serving.pair:
            self._establish(chosen)
        return chosen

    def _with_partner(self, reading: Reading) -> Reading:
        meter = self._meter
        meter.partner = None
        if (partner := self._scheme.partner()) is None or partner == reading.pair:
            return reading
        with meter.pausing(reading.pair, "upkeep"):
            (meter.partner,) = meter.probe([partner], "upkeep")
        self._scheme.observe([meter.partner], "upkeep")
        if (combined := meter.combined(reading)) != reading:
            self._emit(Combined(time_s=reading.time_s, snr_db=combined.level_db))
        return combined

    def _recover(self, failing: Reading) -> Pair | None:
        prober, meter, watch, trigger = self._prober, self._meter, self._watch, self._trigger
        watch.trigger()
        failed, before, interruptions = failing.pair, meter.spent(), prober.interruptions
        threshold_db, usable_db = trigger.threshold_db, trigger.usable_db
        self._scheme.context.link.threshold_db = threshold_db  # the rest is as before the reading
        self._emit.later(
            lambda: Triggered(
                time_s=failing.time_s,
                pair=failed,
                threshold_db=threshold_db,
                usable_db=usable_db,
                workable_db=trigger.workable_db,
            )
        )
        candidates = Candidates(self._layout, self._access)
        rescue = Rescue(meter, candidates, failing, usable_db, trigger.workable_db)
        candidates.ask(self._scheme, failed, usable_db)
        outcome: Outcome = "recovered"
        if (found := rescue.search()) is None:
            found = rescue.wait(self._timing)
            outcome = "reconnected" if found else "unresolved"
        time_s, spent = self._clock.now_s(), meter.spent(since=before)
        if found:
            watch.lap("decision")
            prober.serve(found.pair)
            timed = watch.timed(time_s, spent.probes)
            outcome, found = _judge(outcome, found, meter.read(failed, "check"), usable_db)
        if prober.interruptions > interruptions or failing.status in SPOILT:
            outcome = "fault"
        self._emit(Resolved(time_s=time_s, outcome=outcome, **spent._asdict()))
        if found is None:
            return None
        if self._improvement:
            self._improvement.follow(rescue, failed, trigger.reference_db)
        self._establish(found)
        if outcome == "recovered":
            self._emit(timed)
            self._scheme.observe([found], "search")
        return found.pair if outcome == "fault" else self._look_around(found).pair

    def _improve(self, reading: Reading) -> Pair:
        improvement, serving = self._improvement, reading.pair
        if improvement is None:
            return serving
        with self._meter.pausing(serving, "search"):
            better = improvement.step(reading)
        if better is None:
            return serving
        if serving == improvement.failed and reading.status not in SPOILT:
            self._scheme.observe([better], "search")
        return self._establish(better)

    def _wait_for_link(self, last: Reading) -> Pair | None:
        """Wait out a fault of the bench. The beams have not failed, so no scheme is asked."""
        rescue = self._waiting(last)
        if (found := rescue.wait(self._timing)) is None:
            return None
        if found.pair != last.pair:  # the trouble may have ended for every pair just now
            found = strongest([found, self._meter.read(last.pair, "look_back")])
        if self._improvement:
            self._improvement.follow(rescue, last.pair, self._trigger.reference_db)
        return self._establish(found)

    def _waiting(self, last: Reading | None) -> Rescue:
        workable_db = self._trigger.workable_db
        candidates = Candidates(self._layout, self._access)
        return Rescue(self._meter, candidates, last, workable_db, workable_db)

    def _establish(self, found: Reading) -> Pair:
        self._prober.serve(found.pair)
        self._trigger.establish(found)
        self._emit(Established(time_s=self._clock.now_s(), pair=found.pair, snr_db=found.level_db))
        self._journal_threshold()
        self._background.update()
        return found.pair

    def _journal_threshold(self) -> None:
        if abs(self._trigger.threshold_db - self._journalled_db) >= _JOURNALLED_CHANGE_DB:
            self._journalled_db = round(self._trigger.threshold_db, 2)
            self._emit(Threshold(time_s=self._clock.now_s(), snr_db=self._journalled_db))

    def _next_tick(self, serving: Pair) -> bool:
        """Wait for the next reading, on a grid that all schemes share. False at the end."""
        self._emit.flush()
        self._background.update()
        tick_s = self._tick_s()
        last_s = self._meter.end_s - self._timing.monitor_s / 2
        self._scheme.anticipate(serving, self._trigger.usable_db, tick_s)
        if tick_s <= last_s:
            self._clock.wait_until(tick_s)
        # A replay's clock passes over the steps in which no pair is usable.
        return max(tick_s, self._clock.now_s()) <= last_s

    def _tick_s(self) -> float:
        """When the next reading of the serving pair is due."""
        period_s = self._timing.monitor_s
        return (math.floor(self._clock.now_s() / period_s + 1e-6) + 1) * period_s


def _judge(
    outcome: Outcome, found: Reading, old: Reading, usable_db: float
) -> tuple[Outcome, Reading]:
    """The outcome and the pair to serve on, now that the `old` pair has been read once more."""
    if old.status in SPOILT:
        return "fault", found
    best = strongest([found, old])
    # If the old pair works again the blocker has left, and the scheme earned nothing.
    if old.level_db >= usable_db:
        return "cleared", best
    if best.pair == old.pair:
        return ("cleared" if best.level_db >= usable_db else "degraded"), best
    return outcome, best

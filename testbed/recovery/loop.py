"""The closed loop: monitor the serving pair, and let a scheme replace it when it fails."""

import math
from collections.abc import Iterator, Sequence

from testbed.core.config import Bench
from testbed.core.events import (
    Combined,
    EpisodeStarted,
    Established,
    Outcome,
    Resolved,
    Triggered,
)
from testbed.core.interfaces import Clock, Prober, Scheme
from testbed.core.outbox import Outbox
from testbed.core.readings import Pair, Purpose, Reading, strongest
from testbed.core.stopwatch import Stopwatch
from testbed.recovery.trigger import Trigger


class LinkHolder:
    def __init__(
        self,
        bench: Bench,
        prober: Prober,
        scheme: Scheme,
        clock: Clock,
        outbox: Outbox,
        watch: Stopwatch | None = None,
    ) -> None:
        self._prober, self._scheme, self._clock, self._emit = prober, scheme, clock, outbox
        self._watch = watch or Stopwatch()
        self._timing, self._trigger = bench.experiment, Trigger(bench.trigger)
        self._pairs = prober.grid.pairs()
        self._end_s = 0.0

    def hold(self, end_s: float) -> None:
        """One episode: find the BS, and keep a link until `end_s`."""
        self._end_s = end_s
        self._emit(EpisodeStarted(time_s=self._clock.now_s()))
        self._scheme.reset()
        first = self._sweep()
        # However weak it is: from here on the scheme pays for finding a better one.
        found = first if first.snr_db is not None else self._wait_for_link(None)
        serving = self._establish(found) if found else None
        while serving and self._next_tick(serving):
            self._watch.start()
            if self._trigger.fails(self._monitor(serving)):
                serving = self._recover(serving)
                continue
            self._emit.flush()  # before upkeep, which may train
            if pairs := self._scheme.upkeep():
                self._scheme.observe(self._prober.probe(pairs, "upkeep"), "upkeep")
        self._watch.stop()

    def _recover(self, failed: Pair) -> Pair | None:
        prober, watch, usable_db = self._prober, self._watch, self._trigger.usable_db
        watch.trigger()
        probes, air_s, faults = prober.probes, prober.air_s, prober.faults
        at_s, threshold_db = self._clock.now_s(), self._trigger.threshold_db
        self._emit.later(
            lambda: Triggered(
                time_s=at_s, pair=failed, threshold_db=threshold_db, usable_db=usable_db
            )
        )
        outcome, found = self._replace(failed, usable_db)
        time_s, probes, air_s = self._clock.now_s(), prober.probes - probes, prober.air_s - air_s
        if found:
            watch.lap("decision")
            prober.serve(found.pair)
            timed = watch.timed(time_s)
            # If the old pair works again the blocker has left, and the scheme earned nothing.
            (old,) = prober.probe([failed], "check")
            if outcome == "recovered" and old.level_db >= usable_db:
                outcome, found = "cleared", strongest([found, old])
        if prober.faults > faults:
            outcome = "fault"
        self._emit(Resolved(time_s=time_s, outcome=outcome, probes=probes, air_s=round(air_s, 9)))
        serving = self._establish(found) if found else None
        if found and outcome == "recovered":
            self._emit(timed)
            self._scheme.observe([found], "search")
        return serving

    def _replace(self, failed: Pair, usable_db: float) -> tuple[Outcome, Reading | None]:
        misses: list[Reading] = []
        grid = self._prober.grid
        for batch in self._proposals(failed, usable_db, misses):
            purpose: Purpose = "sweep" if len(batch) == len(self._pairs) else "search"
            self._watch.lap("decision")
            readings = self._prober.probe(batch, purpose)
            self._watch.lap("capture")
            if self._clock.now_s() >= self._end_s:
                return "unresolved", None
            servable = [self._scheme.combine(each) for each in readings if grid.holds(each.pair)]
            if servable and (best := strongest(servable)).level_db >= usable_db:
                return ("cleared" if best.pair == failed else "recovered"), best
            misses += readings
        # Under a relative threshold the best pair may still carry a weaker link.
        best = strongest(miss for miss in misses if grid.holds(miss.pair))
        if best.level_db >= self._trigger.workable_db:
            (again,) = self._prober.probe([best.pair], "search")
            if again.level_db >= self._trigger.workable_db:
                return "degraded", again
        found = self._wait_for_link(failed)
        if found is None:
            return "unresolved", None
        return ("cleared" if found.pair == failed else "reconnected"), found

    def _proposals(
        self, failed: Pair, usable_db: float, misses: list[Reading]
    ) -> Iterator[Sequence[Pair]]:
        """The scheme's batches, and then whatever it left untried."""
        yield from self._scheme.search(failed, usable_db, misses)
        tried = {miss.pair for miss in misses}
        if untried := [pair for pair in self._pairs if pair not in tried]:
            yield untried

    def _wait_for_link(self, last: Pair | None) -> Reading | None:
        """Nothing works: watch the last pair, and sweep again after ever longer pauses."""
        self._watch.stop()
        pause_s = min(self._timing.backoff_s, self._timing.max_backoff_s)
        retry_s = self._clock.now_s() + pause_s
        while self._next_tick(None):
            reading = self._monitor(last or self._pairs[0])  # also keeps the BS from muting
            if last and reading.level_db >= self._trigger.workable_db:
                return reading
            if self._clock.now_s() >= retry_s:
                if (found := self._sweep()).level_db >= self._trigger.workable_db:
                    return found
                pause_s = min(2 * pause_s, self._timing.max_backoff_s)
                retry_s = self._clock.now_s() + pause_s
        return None

    def _sweep(self) -> Reading:
        readings = self._prober.probe(self._pairs, "sweep")
        self._scheme.observe(readings, "sweep")
        return strongest(readings)

    def _monitor(self, pair: Pair) -> Reading:
        (reading,) = self._prober.probe([pair], "monitor")
        self._scheme.observe([reading], "monitor")
        if (combined := self._scheme.combine(reading)) != reading:
            self._emit(Combined(time_s=reading.time_s, snr_db=combined.level_db))
        return combined

    def _establish(self, found: Reading) -> Pair:
        self._prober.serve(found.pair)
        self._trigger.establish(found.level_db)
        self._emit(Established(time_s=self._clock.now_s(), pair=found.pair, snr_db=found.level_db))
        return found.pair

    def _next_tick(self, serving: Pair | None) -> bool:
        """Wait for the next reading, on a grid that all schemes share. False at the end."""
        self._emit.flush()
        period_s = self._timing.monitor_s
        tick_s = (math.floor(self._clock.now_s() / period_s + 1e-6) + 1) * period_s
        last_s = self._end_s - period_s / 2
        if serving:
            self._scheme.anticipate(serving, self._trigger.usable_db, tick_s)
        if tick_s <= last_s:
            self._clock.wait_until(tick_s)
        # A replay's clock passes over the steps in which no pair is usable.
        return max(tick_s, self._clock.now_s()) <= last_s

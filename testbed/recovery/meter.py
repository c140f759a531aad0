"""Takes and times every probe of the loop. Schemes only name pairs."""

import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Literal, NamedTuple

from testbed.core.events import Paused, SweepStarted
from testbed.core.interfaces import Clock, Prober
from testbed.core.outbox import Outbox
from testbed.core.readings import SOUND, Pair, Purpose, Reading
from testbed.core.stopwatch import Stopwatch
from testbed.recovery.probe_time import ProbeTime


class Spent(NamedTuple):
    """The cost of some probes: their number, their captures' length, and their whole time."""

    probes: int = 0
    air_s: float = 0
    probing_s: float = 0


_NOTHING = Spent()


class Meter:
    """Probes pairs for the loop, and counts what that costs.

    `probing_s` is the time that probes have taken so far, `end_s` is when the episode ends, and
    `partner` is this step's reading of a second pair that serves too. `probe_s` is how long a
    probe is assumed to take, until `probe_time` has measured some.
    """

    def __init__(
        self,
        prober: Prober,
        clock: Clock,
        outbox: Outbox,
        watch: Stopwatch,
        monitor_s: float,
        probe_s: float,
    ) -> None:
        self.prober = prober
        self.clock = clock
        self.watch = watch
        self.probing_s = self.end_s = 0.0
        self.partner: Reading | None = None
        self.probe_time = ProbeTime(probe_s)
        self._emit = outbox
        self._monitor_s = monitor_s

    @property
    def is_over(self) -> bool:
        """Whether the episode's time is up."""
        return self.clock.now_s() >= self.end_s

    def spent(self, since: Spent = _NOTHING) -> Spent:
        """Return the cost of all probes so far, or of those `since` an earlier total."""
        return Spent(
            self.prober.probes - since.probes,
            round(self.prober.air_s - since.air_s, 9),
            round(self.probing_s - since.probing_s, 7),
        )

    def probe(self, pairs: Sequence[Pair], purpose: Purpose) -> list[Reading]:
        """Take one reading of each pair, and charge for the time."""
        started_s = self.clock.now_s()
        self.watch.lap("decision")
        readings = self.prober.probe(pairs, purpose)
        self.watch.lap("capture")
        took_s = self.clock.now_s() - started_s
        self.probing_s += took_s
        if took_s and self._is_typical(len(pairs), purpose):  # some are free in a replay
            self.probe_time.note(took_s / len(pairs))
        return readings

    def read(self, pair: Pair, purpose: Purpose) -> Reading:
        """Probe one pair, and return what the link would get on it, with any partner added."""
        return self.combined(self.probe([pair], purpose)[0])

    def announce_sweep(self, pairs: int) -> None:
        """Record that the next probes are a sweep of this many pairs."""
        self._emit(SweepStarted(time_s=self.clock.now_s(), pairs=pairs))

    def combined(self, reading: Reading) -> Reading:
        """Add the partner to a reading at equal gain, if it was read in this step and helps.

        The sum is modelled from the two pairs' own readings.
        """
        partner = self.partner
        if (
            partner is None
            or partner.pair == reading.pair
            or partner.status not in SOUND
            or reading.snr_db is None
            or reading.time_s - partner.time_s > self._monitor_s
        ):
            return reading
        ratio = 10 ** ((partner.level_db - reading.snr_db) / 20)
        return reading.raised(max(10 * math.log10((1 + ratio) ** 2 / 2), 0))

    @contextmanager
    def pausing(self, serving: Pair, purpose: Literal["upkeep", "search"]) -> Iterator[None]:
        """Charge the probes made inside as a pause in data, until both ends are on `serving`."""
        started_s, before = self.clock.now_s(), self.prober.probes
        yield
        if probes := self.prober.probes - before:
            self.end_pause(serving, purpose, started_s, probes)

    def end_pause(
        self, serving: Pair, purpose: Literal["upkeep", "search"], started_s: float, probes: int
    ) -> None:
        """Put both ends on `serving`, and charge the time since `started_s` as a pause in data."""
        self.prober.serve(serving)
        took_s = round(self.clock.now_s() - started_s, 7)
        self._emit(Paused(time_s=started_s, took_s=took_s, purpose=purpose, probes=probes))

    def _is_typical(self, count: int, purpose: Purpose) -> bool:
        """Whether these probes cost what a background probe does. Those of a sweep cost less."""
        if purpose == "monitor":  # it switches no beam, but is better than an assumption
            return not self.probe_time.is_measured
        return count == 1 or purpose == "upkeep"

"""The `replay` backend: a clock and a prober that play SNR maps to the loop that runs live."""

from collections.abc import Sequence
from itertools import groupby

from testbed.core.config import Bench
from testbed.core.events import Emit, Probes, Skipped
from testbed.core.readings import Pair, Purpose, Reading
from testbed.phy import ssb
from testbed.phy.budget import required_snr_db, spectral_efficiency
from testbed.phy.burst_meter import CAPTURE
from testbed.phy.layout import Layout
from testbed.recovery.schemes.base import Proposals, Search
from testbed.sim.estimates import Estimator
from testbed.sim.snr_maps import SnrMaps


class Replay:
    """The channel holds still within a step, and a step with no usable pair is passed over.

    Every probe takes `sim.probe_s`, except the monitor's and those of an episode's opening sweep.
    """

    longest_list = 1

    def __init__(self, bench: Bench, maps: SnrMaps, emit: Emit) -> None:
        self.grid, self.probes, self.interruptions = bench.grid, 0, 0
        self._bench, self._maps, self._emit = bench, maps, emit
        self._step_s, self._probe_s = bench.experiment.monitor_s, bench.sim.probe_s
        self._usable_db = required_snr_db(bench.trigger.threshold_se, bench.trigger.omega_db)
        self._capture_s = CAPTURE / ssb.sample_rate_hz(bench.signal.scs_hz)
        self._step = self._end = 0
        self._best_db: dict[int, float] = {}
        # By step: how far the serving pair is below the best. Only the scores may see this.
        self.shortfall_db: dict[int, float] = {}

    @property
    def air_s(self) -> float:
        return self.probes * self._capture_s

    def start(self, episode: range) -> float:
        """Gives the time at which the episode ends. Each scheme gets the same noise in it."""
        self._estimator = Estimator(self._bench, episode.start, not self._maps.is_measured)
        self._end, self._time_s, self._is_opening = episode.stop, episode.start * self._step_s, True
        self.shortfall_db = {}
        self._load(episode.start)
        return episode.stop * self._step_s

    def now_s(self) -> float:
        return self._time_s

    def wait_until(self, time_s: float) -> None:
        self._time_s = max(self._time_s, time_s)
        step = first = min(int(self._time_s / self._step_s + 1e-6), self._end)
        if step == self._step:
            return
        while step < self._end and self._load(step) < self._usable_db:
            step += 1
        self._step = step
        if step > first:
            self._time_s = step * self._step_s
            self._emit(Skipped(time_s=first * self._step_s, end_s=self._time_s))

    def probe(self, pairs: Sequence[Pair], purpose: Purpose) -> list[Reading]:
        took_s = 0 if self._is_opening or purpose == "monitor" else self._probe_s
        readings = []
        for pair in pairs:
            readings.append(self._estimator.read(pair, self._time_s, self._levels_db.item(pair)))
            if purpose == "monitor":
                self.serve(pair)
            self.wait_until(self._time_s + took_s)
        self.probes, self._is_opening = self.probes + len(pairs), False
        for _, row in groupby(readings, key=lambda reading: reading.pair.bs):
            self._emit(Probes.of(purpose, list(row)))
        return readings

    def serve(self, pair: Pair) -> None:
        if self._step < self._end:
            shortfall_db = self._best_db[self._step] - self._levels_db.item(pair)
            self.shortfall_db[self._step] = min(shortfall_db, 99)

    def best_pair(self) -> Pair:
        return Pair(*divmod(int(self._narrow_db.argmax()), self.grid.ms_beams))

    def ceiling_se(self, steps: range) -> float:
        """What the best pair at every step would carry, for free."""
        trigger, total = self._bench.trigger, 0.0
        for step in steps:
            best_db = self._best_db[step] if step in self._best_db else self._load(step)
            if best_db >= self._usable_db:
                total += spectral_efficiency(best_db, trigger.omega_db, trigger.se_max)
        return total / len(steps)

    def _load(self, step: int) -> float:
        self._step, self._levels_db = step, self._maps.at(step)
        self._narrow_db = self._levels_db[: self.grid.bs_beams, : self.grid.ms_beams]
        self._best_db[step] = float(self._narrow_db.max())
        return self._best_db[step]


class Oracle(Search):
    """The bound: it is told the best pair. It is the one scheme that sees what it did not probe."""

    def __init__(self, layout: Layout, replay: Replay) -> None:
        super().__init__(layout)
        self._replay = replay

    def search(self, failed: Pair, usable_db: float, misses: Sequence[Reading]) -> Proposals:
        while True:  # a reading of the best pair can still fall short, by its noise
            yield [self._replay.best_pair()]

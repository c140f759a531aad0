"""The `replay` backend: a clock and a prober that play SNR maps to the loop that runs live."""

import math
from collections.abc import Sequence
from itertools import groupby

from testbed.core.config import Bench
from testbed.core.events import Emit, Probes, SweepStarted
from testbed.core.readings import Pair, Purpose, Reading
from testbed.phy import ssb
from testbed.phy.tracking import CAPTURE
from testbed.recovery.schemes import Proposals, Search
from testbed.recovery.trigger import Trigger
from testbed.sim.snr_maps import SnrMaps


class Replay:
    """The channel holds still within a step, and a step with no usable pair is passed over."""

    def __init__(self, bench: Bench, maps: SnrMaps, emit: Emit) -> None:
        self.grid, self.probes, self.faults = bench.grid, 0, 0
        self._maps, self._emit, self._step_s = maps, emit, bench.experiment.monitor_s
        self._usable_db = Trigger(bench.trigger).workable_db
        self._probe_s = CAPTURE / ssb.sample_rate_hz(bench.signal.scs_hz)
        self._step = self._end = 0
        # By step: how far the serving pair is below the best. Only the scores may see this.
        self.shortfall_db: dict[int, float] = {}

    @property
    def air_s(self) -> float:
        return self.probes * self._probe_s

    def start(self, episode: range) -> float:
        """Gives the time at which the episode ends."""
        self._end, self.shortfall_db = episode.stop, {}
        self._go_to(episode.start)
        return episode.stop * self._step_s

    def now_s(self) -> float:
        return self._step * self._step_s

    def wait_until(self, time_s: float) -> None:
        step = math.ceil(time_s / self._step_s - 1e-6)
        while step < self._end and self._go_to(step) < self._usable_db:
            step += 1
        self._step = step

    def probe(self, pairs: Sequence[Pair], purpose: Purpose) -> list[Reading]:
        now_s, levels_db = self.now_s(), self._levels_db
        readings = [
            Reading(pair, now_s, "detected", level_db)
            if (level_db := levels_db.item(pair)) > -math.inf
            else Reading(pair, now_s, "not_detected", None)
            for pair in pairs
        ]
        self.probes += len(pairs)
        if purpose == "sweep":
            self._emit(SweepStarted(time_s=now_s, pairs=len(pairs)))
        elif purpose == "monitor":
            self.serve(pairs[0])
        for _, row in groupby(readings, key=lambda reading: reading.pair.bs):
            self._emit(Probes.of(purpose, list(row)))
        return readings

    def serve(self, pair: Pair) -> None:
        self.shortfall_db[self._step] = min(self._best_db - self._levels_db.item(pair), 99)

    def best_pair(self) -> Pair:
        return Pair(*divmod(int(self._narrow_db.argmax()), self.grid.ms_beams))

    def _go_to(self, step: int) -> float:
        self._step, self._levels_db = step, self._maps.at(step)
        self._narrow_db = self._levels_db[: self.grid.bs_beams, : self.grid.ms_beams]
        self._best_db = float(self._narrow_db.max())
        return self._best_db


class Oracle(Search):
    """The bound: it is told the best pair. It is the one scheme that sees what it did not probe."""

    def __init__(self, replay: Replay) -> None:
        super().__init__(replay.grid)
        self._replay = replay

    def search(self, failed: Pair, usable_db: float, misses: Sequence[Reading]) -> Proposals:
        yield [self._replay.best_pair()]

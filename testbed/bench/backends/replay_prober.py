"""A replay's clock and prober, and the one scheme that is told its truth."""

from collections.abc import Sequence
from itertools import groupby
from operator import attrgetter

from testbed.bench.backends.truth import MOST_GAP_DB, Truth
from testbed.core.config import Bench
from testbed.core.devices import Identity
from testbed.core.errors import TestbedError
from testbed.core.events import Emit, Probes, Skipped, ignore
from testbed.core.interfaces import Real
from testbed.core.readings import Pair, Purpose, Reading
from testbed.phy import ssb
from testbed.phy.budget import required_snr_db
from testbed.phy.burst_meter import CAPTURE
from testbed.sim.estimates import Estimator
from testbed.sim.snr_maps import SnrMaps


class Replay:
    """Reads SNR maps as the MS would read the air. The channel holds still within a step.

    While a link is held, a step with no usable pair is passed over. Every probe takes
    `sim.probe_s`, except those of the serving pair and of an episode's opening sweep.
    """

    longest_list = 1
    interruptions = faults = 0
    watch = None

    def __init__(self, bench: Bench, maps: SnrMaps, devices: dict[str, Identity]) -> None:
        self.grid = bench.grid
        self.devices = devices
        self.probes = 0
        self.emit: Emit = ignore
        # By step: how far the serving pair is below the best. Only the scores may see this.
        self.shortfall_db: dict[int, float] = {}
        self._bench = bench
        self._maps = maps
        self._step_s = bench.experiment.monitor_s
        self._probe_s = bench.sim.probe_s
        self._usable_db = required_snr_db(bench.trigger.threshold_se, bench.trigger.omega_db)
        self._capture_s = CAPTURE / ssb.sample_rate_hz(bench.signal.scs_hz)
        self.truth = Truth(bench, maps)
        self._time_s = 0.0
        self.play_on(0)

    @property
    def air_s(self) -> float:
        """The length that all captures so far would have had."""
        return self.probes * self._capture_s

    def join(self) -> None:
        """Do nothing: a replay has no BS to start."""

    def leave(self) -> None:
        """Do nothing: a replay has no BS to silence."""

    abandon = leave

    def start(self, episode: range) -> float:
        """Begin an episode, and give the time at which it ends. Each scheme gets the same noise."""
        self._play(episode, is_held=True)
        self._time_s = episode.start * self._step_s
        return episode.stop * self._step_s

    def play_on(self, step: int) -> None:
        """Play every step from this one to the last, for probes outside a held link."""
        self._play(range(step, self._maps.episodes[-1].stop), is_held=False)
        self._time_s = step * self._step_s

    def _play(self, steps: range, is_held: bool) -> None:
        self._estimator = Estimator(
            self._bench.ms.rx_gain_db, self._bench.seed, steps.start, not self._maps.is_measured
        )
        self._step, self._end = steps.start, steps.stop
        self.is_held = self._is_opening = is_held
        self.shortfall_db = {}
        if steps:
            self._load(steps.start)

    def now_s(self) -> float:
        """Give the time in the scene."""
        return self._time_s

    def wait_until(self, time_s: float) -> None:
        """Move on to this time, and while a link is held to the next step with a usable pair."""
        self._time_s = max(self._time_s, time_s)
        step = first = min(int(self._time_s / self._step_s + 1e-6), self._end)
        if step == self._step:
            return
        while step < self._end and self._load(step) < self._usable_db and self.is_held:
            step += 1
        self._step = step
        if step > first:
            self._time_s = step * self._step_s
            self.emit(Skipped(time_s=first * self._step_s, end_s=self._time_s))

    def probe(self, pairs: Sequence[Pair], purpose: Purpose) -> list[Reading]:
        """Read each pair in turn, with the noise of the MS's estimator."""
        if not self.is_held and self._step >= self._end:
            raise TestbedError(
                f"{self._bench.source}: the replay ended at {self._end * self._step_s:g} s; for a "
                "longer one, raise experiment.hold_s or record more"
            )
        took_s = 0 if self._is_opening or purpose == "monitor" else self._probe_s
        read, step_s = self._estimator.read, self._step_s
        readings = []
        for pair in pairs:
            readings.append(read(pair, self._time_s, self._true_db(pair)))
            if purpose == "monitor":
                self.serve(pair)
            self._time_s += took_s
            if self._time_s / step_s >= self._step + 0.999:  # most probes end well within a step
                self.wait_until(self._time_s)
        self.probes, self._is_opening = self.probes + len(pairs), False
        if len(readings) == 1:
            self.emit(Probes.of(purpose, readings))
        else:
            for _, row in groupby(readings, key=attrgetter("pair.bs")):
                self.emit(Probes.of(purpose, list(row)))
        return readings

    def serve(self, pair: Pair) -> None:
        """Note that `pair` carries the link in this step."""
        if self._step < self._end:
            shortfall_db = self._best_db - self._true_db(pair)
            self.shortfall_db[self._step] = min(shortfall_db, MOST_GAP_DB)

    def best_pair(self) -> Pair:
        """Give the pair that is truly the strongest now."""
        return Pair(*divmod(int(self._narrow_db.argmax()), self.grid.ms_beams))

    def _load(self, step: int) -> float:
        self._step = self._loaded = step
        self._narrow_db, self._best_db = self.truth.at(step)
        self._all_db: Real | None = None
        return self._best_db

    def _true_db(self, pair: Pair) -> float:
        try:
            return self._narrow_db.item(pair)
        except IndexError:  # a wide beam, which few schemes use
            if self._all_db is None:
                self._all_db = self._maps.at(self._loaded)
            return self._all_db.item(pair)

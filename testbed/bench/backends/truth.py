"""What SNR maps say of the best pair at each step. It is for the scores, and no scheme sees it."""

import math
from typing import NamedTuple

import numpy as np

from testbed.core.config import Bench
from testbed.core.interfaces import Real
from testbed.phy.budget import required_snr_db, spectral_efficiency
from testbed.sim.snr_maps import SnrMaps

TOP_K = 5
MOST_GAP_DB = 99  # below the best pair; a pair on no path at all is no further
_KEPT_BYTES = 96 * 2**20  # enough for 12,000 steps of 2048 pairs


class Strongest(NamedTuple):
    """The SNRs of a step's best pair, and of the last of its `TOP_K` best."""

    best_db: float
    kth_db: float


class Truth:
    """Looks up the serving pairs' true SNRs. Each step's map holds from `lead` steps before it."""

    def __init__(self, bench: Bench, maps: SnrMaps, lead: float = 0) -> None:
        self._maps = maps
        self._grid = bench.grid
        self._trigger = bench.trigger
        self._step_s = bench.experiment.monitor_s
        self._lead = lead
        self._usable_db = required_snr_db(bench.trigger.threshold_se, bench.trigger.omega_db)
        self._strongest: dict[int, Strongest] = {}
        self._kept: dict[int, tuple[Real, float]] = {}

    def at(self, step: int) -> tuple[Real, float]:
        """Give a step's SNRs in dB, as BS beams x MS beams, and the highest of them."""
        if kept := self._kept.get(step):
            return kept
        levels_db = self._maps.at(step)[: self._grid.bs_beams, : self._grid.ms_beams]
        return levels_db, float(levels_db.max())

    def keep(self, steps: range) -> None:
        """Keep the maps of steps that will be played several times, as far as there is room."""
        for step in steps:
            levels_db, best_db = self.at(step)
            if (len(self._kept) + 1) * levels_db.nbytes > _KEPT_BYTES:
                return
            self._kept[step] = np.ascontiguousarray(levels_db), best_db

    def strongest(self, step: int) -> Strongest:
        """Give the SNRs of a step's strongest pairs."""
        if step not in self._strongest:
            levels_db, best_db = self.at(step)
            kth = max(levels_db.size - TOP_K, 0)
            kth_db = np.partition(levels_db, kth, axis=None).item(kth)
            self._strongest[step] = Strongest(best_db, kth_db)
        return self._strongest[step]

    def is_usable(self, step: int) -> bool:
        """Tell whether any pair is above Eq. 9's threshold in this step."""
        return self.strongest(step).best_db >= self._usable_db

    def pathless_s(self, start_s: float, end_s: float) -> float:
        """Give the time between these two in which no pair is usable."""
        start, end = (each / self._step_s + self._lead for each in (start_s, end_s))
        stop = min(math.ceil(end - 1e-6), self._maps.episodes[-1].stop)
        return self._step_s * sum(
            min(end, step + 1) - max(start, step)
            for step in range(max(math.floor(start + 1e-6), 0), stop)
            if not self.is_usable(step)
        )

    def ceiling_se(self, steps: range) -> float:
        """Give what the best pair at each of these steps would carry, with no probing."""
        omega_db, se_max = self._trigger.omega_db, self._trigger.se_max
        best_db = (self.strongest(step).best_db for step in steps if self.is_usable(step))
        return sum(spectral_efficiency(each, omega_db, se_max) for each in best_db) / len(steps)

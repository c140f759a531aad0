"""The SNR of every pair of beams at every step, which the `replay` backend plays back."""

from bisect import bisect
from collections.abc import Callable, Sequence
from itertools import pairwise
from typing import Protocol

import numpy as np

from testbed.core.array_config import Array
from testbed.core.config import Bench
from testbed.core.interfaces import Real
from testbed.phy.arrays import Geometry
from testbed.phy.beam_gains import WeightGains
from testbed.phy.budget import noise_dbm
from testbed.phy.codebook import Codebook
from testbed.sim.scene import Paths, Scene


class SnrMaps(Protocol):
    """A sequence of SNR maps. `episodes` are the unbroken ranges of steps in it."""

    episodes: list[range]
    has_wide_beams: bool
    is_measured: bool

    def at(self, step: int) -> Real:
        """Return the SNR in dB at one step, as BS beams x MS beams."""


def episodes_from(cuts: Sequence[int], steps: int) -> list[range]:
    """Split a number of steps into ranges, with a new one starting at each of `cuts`."""
    edges = {0, *cuts, steps}
    return [range(start, end) for start, end in pairwise(sorted(edges))]


def _gains_of(array: Array, carrier_hz: float) -> Callable[[Real, Real], Real]:
    """Give the function for the gains of all of an array's beams, with any wide ones."""
    codebook = Codebook.of(array, carrier_hz)
    if array.patterns:
        return codebook.gains
    return WeightGains(Geometry.of(array, carrier_hz), codebook.weights).towards


class SceneMaps:
    """Maps computed from a scene, for ideal arrays or for the `patterns` that they are given.

    The paths add in power, as they do when the bandwidth resolves them.
    """

    has_wide_beams = True
    is_measured = False

    def __init__(self, bench: Bench, scene: Scene, duration_s: float, split_s: float = 0) -> None:
        """An episode starts at `split_s`, as well as at each of the scene's own cuts."""
        self._scene = scene
        self._step_s = bench.experiment.monitor_s
        sim = bench.sim
        cuts = [round(cut_s / self._step_s) for cut_s in (split_s, *scene.cuts_s(0, duration_s))]
        self.episodes = episodes_from(cuts, round(duration_s / self._step_s))
        self._budget_db = sim.full_power_dbm + bench.bs.tx_gain_db
        self._budget_db -= noise_dbm(sim.bandwidth_hz, sim.noise_figure_db)
        carrier_hz = bench.signal.carrier_hz
        self._ends = [_gains_of(each, carrier_hz) for each in (bench.bs.array, bench.ms.array)]
        self._paths: Paths | None = None
        self._angles = b""
        self._gains: list[Real] = []

    def at(self, step: int) -> Real:
        """Compute the SNR in dB at one step, as BS beams x MS beams."""
        time_s, paths = (step + 1e-3) * self._step_s, self._paths
        if paths is None or not paths.edges_s[0] <= time_s < paths.edges_s[-1]:
            paths = self._paths = self._scene.paths(time_s)
        row = min(int(paths.edges_s.searchsorted(time_s, "right")) - 1, len(paths.gain) - 1)
        angles = (paths.aod_az_deg, paths.aod_el_deg), (paths.aoa_az_deg, paths.aoa_el_deg)
        # Beams x paths at each end. While the paths hold their angles, only their strengths change.
        if (now := b"".join(each[row].tobytes() for end in angles for each in end)) != self._angles:
            self._angles = now
            self._gains = [
                gains(azimuth[row], elevation[row])
                for gains, (azimuth, elevation) in zip(self._ends, angles, strict=True)
            ]
        (bs, ms), power = self._gains, (np.abs(paths.gain[row]) ** 2).astype(np.float32)
        return 10 * np.log10((bs * power) @ ms.T + 1e-30) + self._budget_db


class RecordedMaps:
    """Maps from recorded sweeps. Each sweep holds from its first step until the next one's."""

    has_wide_beams = False
    is_measured = True

    def __init__(self, maps: list[Real], edges: list[int], cuts: list[int]) -> None:
        self._maps = maps
        self._edges = edges
        self.episodes = episodes_from(cuts, edges[-1])

    def at(self, step: int) -> Real:
        """Return the sweep that holds at one step."""
        return self._maps[bisect(self._edges, step) - 1]

"""Carries what the BS radiates through a scene to the MS's array."""

import cmath
import math
from collections.abc import Collection
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from scipy import fft

from testbed.core import config
from testbed.core.board_config import NODES, Node
from testbed.core.devices import RadioSettings
from testbed.core.interfaces import Complex, Real
from testbed.phy import ssb
from testbed.phy.arrays import Geometry, phasors
from testbed.phy.budget import noise_dbm
from testbed.phy.codebook import Codebook
from testbed.sim.emission import Emission
from testbed.sim.imperfections import array_errors
from testbed.sim.scene import Paths
from testbed.sim.world import World

# The clocks' drift within a piece is expanded to first order, which is exact to -60 dB at 50 ppm.
_PIECE = 1536
# A long buffer is transformed an excerpt at a time, faded in and out within the margins.
_MARGIN = 256
_FADE = np.sin(np.linspace(0, np.pi / 2, _MARGIN // 4)) ** 2
_EXCERPT = np.concatenate([_FADE, np.ones(_PIECE + 2 * (_MARGIN - len(_FADE))), _FADE[::-1]])


class _Step(NamedTuple):
    """The paths that exist from `start_s` to `end_s`, as the two arrays' elements see them."""

    start_s: float
    end_s: float
    departures: Complex  # paths x BS elements, with each path's gain
    arrivals: Complex  # MS elements x paths
    delay_s: Real


class Air:
    """The simulated channel, sample by sample, with the arrays' errors and the clocks' offsets."""

    def __init__(
        self, bench: config.Bench, world: World, as_patterns: Collection[Node] = ()
    ) -> None:
        """The nodes in `as_patterns` have a `SimPatternArray`."""
        self._sim = bench.sim
        self._world = world
        self._moves = 0
        carrier_hz = bench.signal.carrier_hz
        arrays = {node: bench.station(node).array for node in NODES}
        self._geometries = {node: Geometry.of(arrays[node], carrier_hz) for node in NODES}
        self._codebooks = {node: Codebook.of(arrays[node], carrier_hz) for node in as_patterns}
        self.errors = {node: array_errors(bench, node) for node in NODES}
        self._carrier_hz = bench.signal.carrier_hz
        self._bs_clock = 1 + 1e-6 * bench.sim.bs_clock_ppm
        self._ms_clock = 1 + 1e-6 * bench.sim.ms_clock_ppm
        self._burst = ssb.burst(bench.signal.cell_id)
        self._heard = b""
        self._unpacked = b""
        self._emission: Emission | None = None
        self._paths: Paths | None = None
        self._step: _Step | None = None
        self._spectra: Complex | None = None  # of each path, in this step

    def hear(self, packed: bytes) -> None:
        """Take what the BS now radiates as packed bytes, which are empty when it is silent."""
        self._heard = packed

    def radiate(self, emission: Emission | None) -> None:
        """Set what the BS now radiates, or None when it is silent."""
        before, self._emission = self._emission, emission
        if not (emission and before and emission.differs_only_in_steering(before)):
            self._spectra = None

    def probe_s(self, count: int, rate_hz: float) -> float:
        """Return how long a capture of `count` samples takes, rounded up to whole BS samples.

        Captures that are whole samples apart can share their FFTs.
        """
        duration_s = max(self._sim.probe_s, self._sim.switch_s + count / rate_hz)
        return math.ceil(duration_s * rate_hz * self._bs_clock) / (rate_hz * self._bs_clock)

    def receive(self, radio: RadioSettings, weights: Complex, time_s: float, count: int) -> Complex:
        """Return the noiseless output of the MS's array, on a scale where its noise has power 1."""
        if (packed := self._heard) != self._unpacked:
            self._unpacked = packed
            self.radiate(Emission.unpack(packed, self._burst) if packed else None)
        if self._emission is None:
            return np.zeros(count, np.complex64)
        sent, rate_hz = self._emission.settings, radio.sample_rate_hz * self._ms_clock
        offset_hz = sent.carrier_hz * self._bs_clock - radio.carrier_hz * self._ms_clock
        samples = np.empty(count, np.complex64)
        for first in range(0, count, _PIECE):
            piece, start_s = samples[first : first + _PIECE], time_s + first / rate_hz
            turned = weights * cmath.rect(1, 2 * math.pi * (offset_hz * start_s % 1))
            baseband = self._baseband(self._emission, turned, start_s, rate_hz, len(piece))
            np.multiply(baseband, _carrier(offset_hz / rate_hz)[: len(piece)], out=piece)
        return samples

    def _baseband(
        self, emission: Emission, weights: Complex, time_s: float, rate_hz: float, count: int
    ) -> Complex:
        step = self._step_at(time_s)
        bs_rate_hz = emission.settings.sample_rate_hz * self._bs_clock
        slip = bs_rate_hz / rate_hz - 1
        whole, fraction = divmod(time_s * bs_rate_hz + slip * count / 2, 1)
        feeds = step.departures @ emission.weights
        analog = feeds.shape[1] == 1
        samples = emission.samples
        if samples.shape[1] > len(_EXCERPT):
            samples = _excerpt(samples, int(whole) - _MARGIN)
            whole, self._spectra = _MARGIN, None
        if self._spectra is None:
            lags = (step.delay_s * bs_rate_hz).astype(np.float32)
            turns = phasors(-lags[:, None] * _radians(samples.shape[1]))
            self._spectra = turns * fft.fft(samples if analog else feeds @ samples)
        gains = weights @ step.arrivals * self._amplitude(emission)
        spectrum = (gains * feeds[:, 0] if analog else gains) @ self._spectra
        both = fft.ifft(spectrum * _sampler(len(spectrum), round(fraction, 3)), overwrite_x=True)
        first, period = int(whole) % both.shape[1], both.shape[1]
        laps = [both[:, first:], *[both] * ((first + count - 1) // period)]
        wave, slope = np.concatenate(laps, axis=1)[:, :count]
        return wave + slope * _slipped(slip, count)

    def _amplitude(self, emission: Emission) -> float:
        """Eq. 10 spreads the power over the whole bandwidth, so its SNR is any subcarrier's."""
        sim = self._sim
        power_dbm = sim.full_power_dbm + emission.settings.gain_db
        snr_db = power_dbm - noise_dbm(sim.bandwidth_hz, sim.noise_figure_db)
        return 10 ** (snr_db / 20) * math.sqrt(ssb.LENGTH / ssb.FFT_SIZE) / ssb.SYMBOL_RMS

    def _step_at(self, time_s: float) -> _Step:
        if (moves := self._world.moves()) != self._moves:
            self._moves, self._paths, self._step = moves, None, None
        if self._step and self._step.start_s <= time_s < self._step.end_s:
            return self._step
        paths = self._paths
        if paths is None or not paths.edges_s[0] <= time_s < paths.edges_s[-1]:
            paths = self._paths = self._world.scene.paths(time_s)
        edges_s = paths.edges_s
        row = min(max(int(edges_s.searchsorted(time_s, "right")) - 1, 0), len(edges_s) - 2)
        present = row, np.flatnonzero(paths.gain[row])
        distance = paths.delay_s[present] * self._carrier_hz if paths.is_near else None
        aod_deg = paths.aod_az_deg[present] - self._world.turned_deg("bs", time_s)
        aoa_deg = paths.aoa_az_deg[present] - self._world.turned_deg("ms", time_s)
        departures = self._response("bs", aod_deg, paths.aod_el_deg[present], distance)
        departures *= paths.gain[present][:, None]
        arrivals = self._response("ms", aoa_deg, paths.aoa_el_deg[present], distance)
        start_s, end_s = edges_s[row : row + 2].tolist()
        self._spectra = None
        self._step = _Step(start_s, end_s, departures, arrivals.T, paths.delay_s[present])
        return self._step

    def _response(
        self, node: Node, azimuth_deg: Real, elevation_deg: Real, distance: Real | None
    ) -> Complex:
        """Paths x a node's channels, and then its stored beams if those have patterns."""
        ideal = self._geometries[node].response(azimuth_deg, elevation_deg, distance)
        response = ideal @ self.errors[node]
        if codebook := self._codebooks.get(node):
            return np.hstack([response, np.sqrt(codebook.gains(azimuth_deg, elevation_deg)).T])
        return response


def _excerpt(samples: Complex, first: int) -> Complex:
    places = np.arange(len(_EXCERPT)) + first % samples.shape[1]
    return (samples.take(places, axis=1, mode="wrap") * _EXCERPT).astype(np.complex64)


@lru_cache(maxsize=1001)
def _sampler(period: int, fraction: float) -> Complex:
    """Turns a spectrum into those of its wave and its slope, `fraction` of a sample late."""
    radians = _radians(period)
    both = np.empty((2, period), np.complex64)
    both[0] = phasors(fraction * radians)
    np.multiply(both[0], 1j * radians, out=both[1])
    return both


@lru_cache(maxsize=4)
def _radians(period: int) -> Real:
    return (2 * np.pi * fft.fftfreq(period)).astype(np.float32)


@lru_cache(maxsize=4)
def _carrier(cycles_per_sample: float) -> Complex:
    return phasors(2 * np.pi * (cycles_per_sample * np.arange(_PIECE) % 1))


@lru_cache(maxsize=64)
def _slipped(slip: float, count: int) -> Complex:
    """How far the BS's clock has run ahead at each sample, from the middle of a piece."""
    return ((np.arange(count) - count / 2) * slip).astype(np.complex64)

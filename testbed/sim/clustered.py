"""The paper's clustered Rician channel (Eq. 2 and 5 to 7), with people who cross each cluster."""

import math
from collections.abc import Iterator

import numpy as np

from testbed.core import sim_config
from testbed.core.interfaces import Real
from testbed.phy.budget import LIGHT_M_S, path_loss_db, wavelength_m
from testbed.sim.blockage import screen_amplitude
from testbed.sim.scene import Paths, Stream, generator, second_of_steps

_CLUSTER_GAP_S = 25e-9
_RAY_GAP_S = 2e-9
_DECAY_S = 60e-9
_PERSON = sim_config.Blocker(route_m=((0, 0),))
_RAY_HEIGHT_M = 1.3
_SHADOW_REACH_S = 3.0


class ClusteredScene:
    """A scene of random clusters of rays, which are drawn anew for each episode (a "drop")."""

    duration_s = math.inf

    def __init__(self, model: sim_config.Clustered, carrier_hz: float, seed: int) -> None:
        self._model = model
        self._carrier_hz = carrier_hz
        self._seed = seed

    def cuts_s(self, start_s: float, end_s: float) -> Iterator[float]:
        """Yield the times, strictly between these two, at which a new drop starts."""
        drop_s = self._model.drop_s
        drops = range(math.floor(start_s / drop_s), math.ceil(end_s / drop_s) + 1)
        return (drop * drop_s for drop in drops if start_s < drop * drop_s < end_s)

    def paths(self, time_s: float) -> Paths:
        """Generate the paths for the second that holds `time_s`, as far as its drop lasts."""
        model = self._model
        drop = math.floor(time_s / model.drop_s + 1e-9)
        edges_s = second_of_steps(time_s).clip(drop * model.drop_s, (drop + 1) * model.drop_s)
        times = edges_s[:-1, None]
        rng = generator(self._seed, Stream.DROP, drop)
        line_of_sight = rng.random() < math.exp(-model.rho_per_m * model.distance_m)
        clusters = max(1, int(rng.poisson(model.mean_clusters)))
        # Path 0 is the direct ray, in a cluster of its own.
        cluster = np.concatenate([[0], np.repeat(np.arange(1, clusters + 1), model.rays)])
        ray_delay_s = rng.exponential(_RAY_GAP_S, (clusters, model.rays)).cumsum(axis=1)
        excess_s = rng.exponential(_CLUSTER_GAP_S, (clusters, 1)).cumsum(axis=0) + ray_delay_s
        mean_power = np.exp(-excess_s.ravel() / _DECAY_S)
        direct_share = model.k_factor / (model.k_factor + 1) if line_of_sight else 0
        spread = np.sqrt((1 - direct_share) * mean_power / mean_power.sum() / 2)
        scattered = spread * (rng.normal(size=spread.size) + 1j * rng.normal(size=spread.size))
        gain = np.concatenate([[math.sqrt(direct_share)], scattered])
        exponent = model.los_exponent if line_of_sight else model.nlos_exponent
        loss_db = path_loss_db(model.distance_m, self._carrier_hz, model.reference_m, exponent)

        def angles_deg(cluster_reach_deg: float) -> Real:
            centres = rng.uniform(-cluster_reach_deg, cluster_reach_deg, clusters + 1)[cluster]
            offsets = rng.laplace(0, model.spread_deg / math.sqrt(2), len(cluster)) * (cluster > 0)
            return np.broadcast_to(centres + offsets, (len(times), len(cluster)))

        aod_az, aod_el, aoa_az, aoa_el = (angles_deg(reach) for reach in (180, 5, 180, 5))
        doppler_hz = (
            model.ms_speed_m_s / wavelength_m(self._carrier_hz) * np.cos(np.radians(aoa_az))
        )
        gain = gain * 10 ** (-loss_db / 20) * np.exp(2j * np.pi * doppler_hz * times)
        gain *= self._shadows(drop, clusters + 1, times)[:, cluster]
        delay_s = model.distance_m / LIGHT_M_S + np.concatenate([[0], excess_s.ravel()])
        return Paths(
            edges_s, gain, np.broadcast_to(delay_s, gain.shape), aod_az, aod_el, aoa_az, aoa_el
        )

    def _shadows(self, drop: int, clusters: int, times: Real) -> Real:
        """One person crosses each cluster, 1 to 3 m from the MS, at a random time in each slot."""
        model = self._model
        passed = np.ones((len(times), clusters))
        first = max(0, math.floor((times[0, 0] - _SHADOW_REACH_S) / model.crossing_every_s))
        last = math.floor((times[-1, 0] + _SHADOW_REACH_S) / model.crossing_every_s)
        for slot in range(first, last + 1):
            rng = generator(self._seed, Stream.CROSSING, drop, slot)
            crossing_s = (slot + rng.random(clusters)) * model.crossing_every_s
            near_m = np.minimum(rng.uniform(1, 3, clusters), model.distance_m / 2)
            passed *= screen_amplitude(
                model.distance_m - near_m,
                near_m,
                _PERSON.speed_m_s * (times - crossing_s),
                _RAY_HEIGHT_M,
                _PERSON.width_m,
                _PERSON.height_m,
                wavelength_m(self._carrier_hz),
            )
        return passed

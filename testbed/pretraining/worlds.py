"""Worlds to train in: a site, and walks through it among passing people and vans."""

import cmath
from dataclasses import dataclass
from itertools import permutations
from typing import Self

import numpy as np
from numpy.random import Generator
from scipy.ndimage import gaussian_filter1d

from testbed.core.interfaces import Complex, Real
from testbed.phy.budget import LIGHT_M_S, wavelength_m
from testbed.pretraining.sites import Site, draw_site
from testbed.sim.blockage import shadow
from testbed.sim.scene import Paths
from testbed.sim.surfaces import last_leg, trace

_PATHS = 10  # the strongest, at each step
_COARSE_EVERY = 16  # the places at which a route is tried, to see if it is worth tracing
_TURN_S = 0.2, 0.9  # the range of how long a corner takes


@dataclass
class RandomWorld:
    """A site, and how things move in it. Every walk through it is different."""

    site: Site
    carrier_hz: float
    monitor_s: float
    ms_height_m: float
    speed_m_s: float
    sway_deg: float
    people_per_s: float
    vans_per_s: float
    floor_loss_db: float
    faces_bs: bool
    """Whether the MS keeps its face to the BS, as a flat array must, and not to where it goes."""
    bs_heading_deg: float

    @classmethod
    def draw(cls, rng: Generator, faces_bs: bool = False) -> Self:
        """Draw a world. Its BS looks roughly towards the routes."""
        site = draw_site(rng)
        indoors = site.is_indoors
        middle = np.concatenate(site.routes).mean()
        return cls(
            site,
            carrier_hz=rng.choice(
                [5.8e9, 10e9, 15e9, 28e9, 60e9] if indoors else [15e9, 28e9, 39e9]
            ),
            monitor_s=rng.choice(
                [0.03, 0.05, 0.05, 0.05, 0.1, 0.1] if indoors else [0.05, 0.1, 0.1, 0.1, 0.15]
            ),
            ms_height_m=rng.uniform(0.9, 1.6),
            speed_m_s=rng.uniform(0.2, 1) if indoors else rng.uniform(0.8, 2),
            sway_deg=rng.uniform(0, 14),
            people_per_s=np.exp(rng.uniform(np.log(0.25), np.log(1.5))),
            vans_per_s=0 if indoors else rng.uniform(0, 0.15),
            floor_loss_db=rng.uniform(5, 25),
            faces_bs=faces_bs,
            bs_heading_deg=np.angle(middle - site.bs, deg=True) + rng.normal(0, 12),
        )

    def walks(self, rng: Generator, count: int, steps: int) -> list[Paths]:
        """Return the paths of `count` new walks, at every monitor step."""
        times_s = self.monitor_s * np.arange(steps)
        moves = [self._move(rng, times_s) for _ in range(count)]
        corners, amplitude = self._rays(np.concatenate([place for place, _ in moves]))
        rays = zip(np.split(corners, count), np.split(amplitude, count), strict=True)
        return [
            self._paths(rng, times_s, *move, *ray) for move, ray in zip(moves, rays, strict=True)
        ]

    def _move(self, rng: Generator, times_s: Real) -> tuple[Complex, Real]:
        """The MS's place and heading. It goes to and fro along a route, or stands."""
        site = self.site
        route = site.routes[rng.integers(len(site.routes))]
        if len(route) == 1:
            place = np.full(len(times_s), route[0])
            course = np.full(len(times_s), np.angle(site.bs - route[0]) + 0.3 * route[0].imag)
            sway_deg = self.sway_deg * (self.sway_deg > 10)
        else:
            route = route[:: rng.choice([1, -1])] + complex(*rng.normal(0, 0.15, 2))
            along_m = np.append(0, np.abs(np.diff(route)).cumsum())
            gone_m = self.speed_m_s * rng.uniform(0.85, 1.15) * times_s
            gone_m += rng.uniform(0, max(along_m[-1] - gone_m[-1], 0.2 * along_m[-1]))
            gone_m = along_m[-1] - np.abs(gone_m % (2 * along_m[-1]) - along_m[-1])
            place = np.interp(gone_m, along_m, route)
            course = np.unwrap(np.angle(np.gradient(place)))
            sway_deg = self.sway_deg
        if self.faces_bs:
            course = np.unwrap(np.angle(site.bs - place)) + 0.2 * np.sin(route[0].real)
        course = gaussian_filter1d(course, rng.uniform(*_TURN_S) / self.monitor_s, mode="nearest")
        sway = gaussian_filter1d(
            rng.normal(size=len(times_s)), rng.uniform(0.5, 2.5) / self.monitor_s
        )
        return place, np.degrees(course) + sway_deg * sway / np.sqrt(np.mean(sway**2))

    def _rays(self, ms: Complex) -> tuple[Complex, Real]:
        """The corners and amplitudes of the strongest rays to each place, before any blocker."""
        site = self.site
        surfaces = site.walls + site.panels
        rays = []
        for route in [(), *((each,) for each in surfaces), *permutations(site.walls, 2)]:
            if not trace(route, site.bs, ms[::_COARSE_EVERY])[1].any():
                continue
            corners, amplitude = trace(route, site.bs, ms)
            for wall in (each for each in site.walls if each not in route):
                seen = np.flatnonzero(amplitude)
                amplitude[seen] *= ~wall.bounce(corners[seen, :-1], corners[seen, 1:])[1].any(
                    axis=1
                )
            if amplitude.any() or not route:
                rays.append((corners, amplitude))
        corners, amplitude = (np.stack(part, axis=1) for part in zip(*rays, strict=True))
        strength = np.abs(amplitude) / (np.abs(np.diff(corners)).sum(axis=2) + 1)
        kept = np.arange(len(ms))[:, None], (-strength).argsort(axis=1)[:, :_PATHS]
        return corners[kept], amplitude[kept]

    def _paths(
        self,
        rng: Generator,
        times_s: Real,
        ms: Complex,
        heading_deg: Real,
        corners: Complex,
        amplitude: Real,
    ) -> Paths:
        wavelength = wavelength_m(self.carrier_hz)
        heights_m = self.site.bs_height_m, self.ms_height_m
        for size_m, place in self._blockers(rng, times_s, ms):
            near = np.flatnonzero(np.isfinite(place))
            amplitude[near] *= shadow(place[near], size_m, corners[near], heights_m, wavelength)
        # The strongest rays come a second time, by way of the floor.
        again = min(3, amplitude.shape[1])
        drop_m = np.repeat(
            [heights_m[0] - heights_m[1], sum(heights_m)], [amplitude.shape[1], again]
        )
        floor = -(10 ** (-self.floor_loss_db / 20))
        amplitude = np.hstack([amplitude, floor * amplitude[:, :again]])
        legs = np.diff(np.hstack([corners, corners[:, :again]]))
        ground_m = np.abs(legs).sum(axis=2) + 0.05
        length_m = np.hypot(ground_m, drop_m)
        down_deg = np.degrees(np.arctan2(drop_m, ground_m))
        return Paths(
            np.append(times_s, times_s[-1] + self.monitor_s),
            gain=amplitude
            * wavelength
            / (4 * np.pi * length_m)
            * np.exp(-2j * np.pi * length_m / wavelength),
            delay_s=length_m / LIGHT_M_S,
            aod_az_deg=np.angle(legs[..., 0], deg=True) - self.bs_heading_deg,
            aod_el_deg=-down_deg,
            aoa_az_deg=np.angle(-last_leg(legs), deg=True) - heading_deg[:, None],
            aoa_el_deg=np.where(drop_m == sum(heights_m), -down_deg, down_deg),
        )

    def _blockers(
        self, rng: Generator, times_s: Real, ms: Complex
    ) -> list[tuple[tuple[float, float], Complex]]:
        """Each blocker's width and height, and its place at each step: NaN while it is away."""
        blockers = []
        people, vans = rng.poisson(np.array([self.people_per_s, self.vans_per_s]) * times_s[-1])
        for is_van in [False] * people + [True] * vans:
            step = rng.integers(len(ms))
            to_bs = self.site.bs - ms[step]
            bearing = rng.uniform(0, 2 * np.pi)
            if is_van:
                size_m = rng.uniform(2, 6), rng.uniform(2, 3.5)
                offset, speed_m_s = cmath.rect(rng.uniform(3, 10), bearing), rng.uniform(1, 9)
            else:
                size_m = rng.uniform(0.3, 0.6), rng.uniform(1.6, 1.95)
                offset, speed_m_s = (
                    cmath.rect(rng.uniform(0.4, 3.2), bearing),
                    rng.uniform(0.4, 1.6),
                )
                if self.site.is_indoors and rng.random() < 0.6:  # through the direct path
                    offset = to_bs * rng.uniform(0.1, 0.9)
                elif rng.random() < 0.25:
                    offset = cmath.rect(abs(offset), cmath.phase(to_bs))
            course = cmath.phase(offset) + rng.choice([1, -1]) * rng.normal(np.pi / 2, 0.5)
            since_s = times_s - times_s[step]
            place = ms[step] + offset + cmath.rect(speed_m_s, course) * since_s
            blockers.append((size_m, np.where(np.abs(since_s) < 6, place, np.nan)))
        return blockers

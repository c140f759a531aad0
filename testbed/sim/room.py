"""A room traced by the image method: walls, panels, a moving MS and walking blockers.

Rays bounce once off any surface or twice off walls. Places are complex: x + jy.
"""

import cmath
import math
from collections.abc import Callable, Iterator
from itertools import pairwise, permutations

import numpy as np

from testbed.core import sim_config
from testbed.core.interfaces import Complex, Real
from testbed.phy.budget import LIGHT_M_S, wavelength_m
from testbed.sim.blockage import shadow
from testbed.sim.motion import Axis, Meander, Walk
from testbed.sim.scene import Paths, Stream, generator, second_of_steps
from testbed.sim.surfaces import Surface, last_leg, trace

_NEAREST_M = 0.05  # to a wall or to the other node
_DUMMY_WIDTH_M = 0.4  # of the blocker on the rail


class RoomScene:
    """A scene of the direct path and reflections in a room. `rail` carries one more blocker."""

    duration_s = math.inf

    def __init__(
        self, room: sim_config.Room, carrier_hz: float, seed: int, rail: Axis | None = None
    ) -> None:
        self._room = room
        self._wavelength_m = wavelength_m(carrier_hz)
        self._bs = complex(*room.bs_position_m)
        rng = generator(seed, Stream.MOTION, 0)
        self._ms = Walk(room.ms, rng)
        self._sway = Meander(rng, 1.5, 6)
        self._blockers: list[tuple[sim_config.Blocker, Callable[[Real], Complex]]] = [
            (blocker, Walk(blocker, generator(seed, Stream.MOTION, number)).place)
            for number, blocker in enumerate(room.blockers, start=1)
        ]
        if rail:
            start = complex(*room.rail_from_m)
            millimetre = cmath.rect(1e-3, math.radians(room.rail_heading_deg))
            dummy = sim_config.Blocker(route_m=(room.rail_from_m,), width_m=_DUMMY_WIDTH_M)
            self._blockers.append((dummy, lambda times: start + millimetre * rail.at(times)))
        width, depth = room.size_m
        corners = [0j, width + 0j, complex(width, depth), depth * 1j, 0j]
        walls = [Surface.between(start, end, room.wall_loss_db) for start, end in pairwise(corners)]
        panels = [
            Surface.between(complex(*panel.from_m), complex(*panel.to_m), panel.loss_db)
            for panel in room.reflectors
        ]
        self._routes: list[tuple[Surface, ...]] = [
            (),
            *((surface,) for surface in walls + panels),
            *permutations(walls, 2),
        ]

    def cuts_s(self, start_s: float, end_s: float) -> Iterator[float]:
        """Yield nothing, because a room is one unbroken episode."""
        return iter(())

    def paths(self, time_s: float) -> Paths:
        """Trace the paths for the second that holds `time_s`."""
        room = self._room
        edges_s = second_of_steps(time_s)
        times = edges_s[:-1]
        ms = self._ms_place(times)
        traced = [trace(route, self._bs, ms) for route in self._routes]
        traced = [ray for ray in traced if ray[1].any()]
        corners, amplitude = (np.stack(part, axis=1) for part in zip(*traced, strict=True))
        legs = np.diff(corners)  # steps x paths x 3, where an unused leg has no length
        ground_m = np.maximum(np.abs(legs).sum(axis=2), _NEAREST_M)
        rise_m = room.ms_height_m - room.bs_height_m
        length_m = np.hypot(ground_m, rise_m)
        heights_m = room.bs_height_m, room.ms_height_m
        for blocker, place in self._blockers:
            size_m = blocker.width_m, blocker.height_m
            amplitude *= shadow(place(times), size_m, corners, heights_m, self._wavelength_m)
        free_space = self._wavelength_m / (4 * np.pi * length_m)
        heading_deg = (
            self._ms.course_deg(times)
            + room.ms.heading_deg
            + room.ms.sway_deg * self._sway(times)
            + room.ms.turn_deg_s * times
        )
        elevation_deg = np.degrees(np.arctan2(rise_m, ground_m))
        return Paths(
            edges_s,
            gain=amplitude * free_space * np.exp(-2j * np.pi * length_m / self._wavelength_m),
            delay_s=length_m / LIGHT_M_S,
            aod_az_deg=np.angle(legs[..., 0], deg=True) - room.bs_heading_deg,
            aod_el_deg=elevation_deg,
            aoa_az_deg=np.angle(-last_leg(legs), deg=True) - heading_deg[:, None],
            aoa_el_deg=-elevation_deg,
            is_near=True,
        )

    def _ms_place(self, times: Real) -> Complex:
        place = self._ms.place(times)
        (width, depth) = self._room.size_m
        x = np.clip(place.real, _NEAREST_M, width - _NEAREST_M)
        return x + 1j * np.clip(place.imag, _NEAREST_M, depth - _NEAREST_M)

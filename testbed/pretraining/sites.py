"""Draws rooms, streets and squares: their walls, the BS, and the routes that the MS takes."""

import cmath
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from testbed.core.interfaces import Complex
from testbed.sim.surfaces import Surface


class Site(NamedTuple):
    """A place, seen from above. Walls cast shadows, and panels do not. Places are x + jy."""

    walls: list[Surface]
    panels: list[Surface]
    bs: complex
    bs_height_m: float
    routes: list[Complex]
    is_indoors: bool


def draw_site(rng: Generator) -> Site:
    """Draw a room, a street or a square, with about equal odds."""
    return (_room, _street, _square)[rng.choice(3, p=(0.3, 0.38, 0.32))](rng)


def _room(rng: Generator) -> Site:
    width_m = np.exp(rng.uniform(np.log(5), np.log(25)))
    depth_m = width_m * rng.uniform(0.35, 1)

    def inside() -> complex:
        return complex(width_m * rng.uniform(0.08, 0.92), depth_m * rng.uniform(0.1, 0.9))

    corners = [0j, width_m + 0j, complex(width_m, depth_m), depth_m * 1j, 0j]
    loss_db = rng.uniform(4, 13)
    walls = [Surface.between(*ends, loss_db + rng.normal()) for ends in pairwise(corners)]
    panels = []
    for _ in range(rng.integers(5)):
        start, span = inside(), cmath.rect(rng.uniform(1, 3.5), _mostly_square(rng, 0))
        panels.append(Surface.between(start, start + span, rng.uniform(0, 6)))
    bs = complex(width_m * rng.uniform(0.04, 0.2), depth_m * rng.uniform(0.15, 0.85))
    points = rng.choice([1, 2, 3, 4], p=(0.4, 0.2, 0.2, 0.2))
    routes = [np.array([inside() for _ in range(points)]) for _ in range(rng.integers(1, 3))]
    routes = [0.35 * width_m + 0.62 * route.real + 1j * route.imag for route in routes]
    return Site(walls, panels, bs, rng.uniform(1, 2.8), routes, is_indoors=True)


def _street(rng: Generator) -> Site:
    """Two rows of buildings along x, with side streets between them."""
    half_m = rng.uniform(4, 16)
    loss_db = rng.uniform(1.5, 8)
    walls = []
    for side in (1j, -1j):
        x_m = rng.uniform(-70, -30)
        while x_m < 90:
            length_m, front = rng.uniform(18, 60), side * (half_m + rng.uniform(0, 2))
            back = front + side * rng.uniform(15, 30)
            outline = [x_m + back, x_m + front, x_m + length_m + front, x_m + length_m + back]
            own_db = max(loss_db + rng.normal(0, 2), 0.5)
            walls += [Surface.between(*ends, own_db) for ends in pairwise(outline)]
            x_m += length_m + rng.uniform(2, 18)
    routes = []
    for _ in range(rng.integers(1, 3)):
        start = complex(rng.uniform(-25, 60), half_m * rng.uniform(-0.85, 0.85))
        end = complex(start.real + rng.uniform(25, 45), start.imag)
        if rng.random() < 0.3:  # it goes on to cross the street
            routes.append(np.array([start, end, end.conjugate() + rng.uniform(0, 15)]))
        else:
            routes.append(np.array([start, end]))
    bs = 1j * half_m * rng.uniform(-0.9, 0.9)
    return Site(walls, [], bs, rng.uniform(3, 12), routes, is_indoors=False)


def _square(rng: Generator) -> Site:
    """Fronts of buildings round an open space, and a few that stand in it."""
    radius_m, axis = rng.uniform(25, 70), rng.uniform(0, np.pi)
    walls = []
    for bearing in rng.uniform(0, 2 * np.pi, rng.integers(9, 24)):
        is_inner = rng.random() < 0.12
        centre = cmath.rect(
            radius_m * rng.uniform(*(0.2, 0.7) if is_inner else (0.75, 1.3)), bearing
        )
        facing = bearing + np.pi / 2 + rng.normal(0, 0.35)
        angle = facing if rng.random() < 0.6 else _mostly_square(rng, axis)
        half = cmath.rect(rng.uniform(1, 5) if is_inner else rng.uniform(4, 22), angle)
        walls.append(Surface.between(centre - half, centre + half, rng.uniform(2, 11)))

    def inside(reach: float) -> complex:
        return cmath.rect(radius_m * reach * np.sqrt(rng.random()), rng.uniform(0, 2 * np.pi))

    routes = []
    for _ in range(rng.integers(1, 3)):
        route = [inside(0.7)]
        for _ in range(rng.integers(1, 3)):
            towards = cmath.phase(inside(0.7) - route[-1])
            route.append(route[-1] + cmath.rect(rng.uniform(16, 34), towards))
        routes.append(np.array(route))
    return Site(walls, [], inside(0.75), rng.uniform(3, 14), routes, is_indoors=False)


def _mostly_square(rng: Generator, axis: float) -> float:
    return axis + rng.choice([0, np.pi / 2, rng.uniform(0, np.pi)])

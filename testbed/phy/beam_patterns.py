"""Works out from beams' patterns where they point, which are adjacent, and which few cover all."""

import math

import numpy as np

from testbed.core.interfaces import Complex, Real
from testbed.phy.arrays import Geometry, unit_norm, unit_vectors

# The most that a survey may lose by reading only coarse beams. Every second beam of a ring loses
# 6.5 dB.
COARSE_LOSS_DB = 7.5
_GRID_LOSS = 0.87  # a lobe's top may lie between the grid's directions, which lose this much
_EQUAL_LOBES = 0.99
_MOVES = np.array([(0, 0), (1, 0), (-1, 0), (0, 1), (0, -1)], float)  # in azimuth and elevation
_MOST_MOVES = 60
_FINEST_STEP_DEG = 0.02
_BLOCK = 64  # beams are searched so many at a time, to bound the memory used
_MOST_COARSE_SETS = 16

Neighbours = tuple[tuple[int, ...], ...]


def find_directions(
    geometry: Geometry, weights: Complex, facing_deg: float, elevation_deg: float
) -> tuple[Real, Real]:
    """Return each beam's (azimuth, elevation), and how much of its power is steered there.

    A beam's direction is the one whose steering weights are most like its own. That is the angle
    that it was designed for, although patch elements pull its peak a little towards their face.
    Of equal lobes, such as a flat array's front and back, the one nearest `facing_deg` is taken.
    Beams stay at `elevation_deg` unless their pattern clearly says otherwise.
    """
    weights = unit_norm(weights)
    front = unit_vectors(facing_deg + 0.1, elevation_deg + 0.1)  # askew, so that nothing ties
    azimuths = facing_deg + _all_round(_step_deg(geometry))
    level = np.stack([azimuths, np.full_like(azimuths, elevation_deg)], axis=1)
    directions, match = _search(geometry, weights, level, front, _MOVES[:3])
    unsure = np.flatnonzero(match < 0.9995)
    if len(unsure):
        sphere = sphere_deg(geometry) + np.array([facing_deg, 0])
        tilted, better = _search(geometry, weights[unsure], sphere, front, _MOVES)
        # An array with no height shows elevation only faintly, so rounding must not pass for it.
        has_height = np.ptp(geometry.positions[:, 2]) > 0.05
        margin = 0 if has_height else np.minimum(0.07 * better, (1 - match[unsure]) / 2)
        chosen = better - match[unsure] > np.maximum(margin, 2e-4)
        directions[unsure[chosen]] = tilted[chosen]
        match[unsure[chosen]] = better[chosen]
    return directions, match


def _step_deg(geometry: Geometry) -> float:
    """A fifth of the narrowest beam that the array can form."""
    width = np.linalg.norm(np.ptp(geometry.positions, axis=0)) + 0.5
    return float(np.clip(np.degrees(0.18 / width), 0.05, 4))


def _all_round(step_deg: float) -> Real:
    return np.linspace(-180, 180, 4 * math.ceil(90 / step_deg), endpoint=False)


def sphere_deg(geometry: Geometry) -> Real:
    """Return directions x (azimuth, elevation), all over the sphere."""
    azimuths = _all_round(max(_step_deg(geometry), 1.5))
    return np.stack(np.meshgrid(azimuths, azimuths[np.abs(azimuths) < 90]), axis=-1).reshape(-1, 2)


def _search(
    geometry: Geometry, weights: Complex, grid: Real, front: Real, moves: Real
) -> tuple[Real, Real]:
    """Find each beam's best lobe on a grid of directions, or an equal one nearer the front."""
    response = geometry.response(*grid.T)
    element_gain = np.vecdot(response, response).real
    frontness = unit_vectors(*grid.T) @ front
    best_starts, front_starts = [], []
    for first in range(0, len(weights), _BLOCK):
        gain = np.abs(weights[first : first + _BLOCK] @ response.T) ** 2
        match = gain / element_gain * (gain >= 0.1 * gain.max(axis=1, keepdims=True))
        is_top = match >= _GRID_LOSS * match.max(axis=1, keepdims=True)
        best_starts.append(match.argmax(axis=1))
        front_starts.append(np.where(is_top, frontness, -2).argmax(axis=1))
    (best, best_match), (nearer, nearer_match) = (
        _climb(geometry, weights, grid[np.concatenate(starts)], moves)
        for starts in (best_starts, front_starts)
    )
    is_equal = nearer_match >= _EQUAL_LOBES * best_match
    return np.where(is_equal[:, None], nearer, best), np.where(is_equal, nearer_match, best_match)


def _climb(geometry: Geometry, weights: Complex, starts: Real, moves: Real) -> tuple[Real, Real]:
    """Move each direction to the top of its lobe, halving the step whenever no move helps."""
    here = starts.copy()
    reached = np.zeros(len(here))
    step_deg = np.full(len(here), _step_deg(geometry))
    for _ in range(_MOST_MOVES):
        if not len(beams := np.flatnonzero(step_deg > _FINEST_STEP_DEG)):
            break
        trials = here[beams, None] + moves * step_deg[beams, None, None]
        trials[..., 1] = trials[..., 1].clip(-90, 90)
        # In double precision, because the top of a lobe is very flat.
        ahead = unit_vectors(trials[..., 0], trials[..., 1]) @ geometry.positions.T
        sizes = geometry.element_amplitudes(trials[..., 0], trials[..., 1])
        fields = np.sum(weights[beams, None] * sizes * np.exp(2j * np.pi * ahead), axis=-1)
        match = np.abs(fields) ** 2 / np.sum(sizes**2, axis=-1)
        best = (match - 1e-10 * moves.any(axis=1)).argmax(axis=1)  # a tie must not move it
        here[beams] = trials[np.arange(len(beams)), best]
        reached[beams] = match.max(axis=1)
        step_deg[beams[best == 0]] /= 2
    return here, reached


def adjacent_beams(directions_deg: Real) -> Neighbours:
    """Return each beam's neighbours: those beams with no third one nearer to both of them.

    This is the relative neighbourhood graph. It leaves no beam cut off from the others, and on a
    grid it gives the beams to the left, to the right, above and below.
    """
    pointing = unit_vectors(*directions_deg.T)
    apart = np.arccos((pointing @ pointing.T).clip(-1, 1)).astype(np.float32)
    neighbours = []
    for beam, row in enumerate(apart):
        # The margin keeps two beams adjacent when a third is just as far from one of them.
        is_adjacent = np.maximum(row, apart).min(axis=1) >= row - 1e-4
        is_adjacent[beam] = False
        neighbours.append(tuple(np.flatnonzero(is_adjacent).tolist()))
    return tuple(neighbours)


def coarse_sets(gain: Real) -> list[list[int]]:
    """Return small sets of beams, each of which hears any path that the whole codebook hears.

    `gain` is beams x directions. A set covers every direction within 3 dB of any beam's peak, so it
    takes account of nulls and of second lobes. Each set prefers beams that earlier ones left out.
    """
    peaks = gain.max(axis=1, keepdims=True)
    wanted = np.where(gain >= peaks / 2, peaks, 0).max(axis=0)
    covers = gain[:, wanted > 0] >= wanted[wanted > 0] * 10 ** (-COARSE_LOSS_DB / 10)
    uses = np.zeros(len(gain))
    sets: list[list[int]] = []
    while not uses.all() and len(sets) < _MOST_COARSE_SETS:
        chosen = [int(uses.argmin())] if sets else []
        is_open = ~covers[chosen].any(axis=0)
        gained = covers[:, is_open].sum(axis=1)
        while is_open.any():
            chosen.append(int((gained / (1 + uses)).argmax()))
            gained -= covers[:, is_open & covers[chosen[-1]]].sum(axis=1)
            is_open &= ~covers[chosen[-1]]
        uses[chosen] += 1
        sets.append(sorted(chosen))
    return sets

"""Knife-edge diffraction round an upright screen: TR 38.901 7.6.4.2, model B."""

import numpy as np

from testbed.core.interfaces import Complex, Real


def screen_amplitude(
    before_m: Real,
    after_m: Real,
    aside_m: Real,
    ray_height_m: Real | float,
    width_m: float,
    height_m: float,
    wavelength_m: float,
) -> Real:
    """Return the share of a ray's amplitude that passes a screen standing on the floor.

    The screen is `before_m` along the ray, `after_m` from its end, and centred `aside_m` off it.
    """

    def edge(offset_m: Real | float) -> Real:
        # The detour past an edge, written so that it keeps its precision on long links.
        squared = np.square(offset_m)
        detour = sum(squared / (np.sqrt(leg**2 + squared) + leg) for leg in (before_m, after_m))
        return np.arctan(np.sign(offset_m) * np.pi / 2 * np.sqrt(np.pi * detour / wavelength_m))

    across = edge(aside_m + width_m / 2) - edge(aside_m - width_m / 2)
    upright = edge(height_m - ray_height_m) - edge(-ray_height_m)
    return 1 - across * upright / np.pi**2


def shadow(
    place: Complex,
    size_m: tuple[float, float],
    corners: Complex,
    heights_m: tuple[float, float],
    wavelength_m: float,
) -> Real:
    """Return the share of each ray's amplitude that passes a blocker, as steps x paths.

    The blocker is at `place` at each step, and `size_m` is its width and height. `corners` are
    steps x paths x corners, from the BS to the MS, whose heights are `heights_m`.
    """
    legs = np.diff(corners)
    leg_m = np.abs(legs)
    local = (place[:, None, None] - corners[..., :-1]) * legs.conj() / np.maximum(leg_m, 1e-9)
    beside = (local.real > 0) & (local.real < leg_m)
    # Distances run along the unfolded ray, so that a bounce does not restart the Fresnel zone.
    before_m = (leg_m.cumsum(axis=2) - leg_m + local.real)[beside]
    whole_m = np.broadcast_to(leg_m.sum(axis=2, keepdims=True), legs.shape)[beside]
    height_m = heights_m[0] + (heights_m[1] - heights_m[0]) * before_m / whole_m
    passed = np.ones(legs.shape)
    passed[beside] = screen_amplitude(
        before_m, whole_m - before_m, local.imag[beside], height_m, *size_m, wavelength_m
    )
    return passed.prod(axis=2)

"""Knife-edge diffraction round an upright screen: TR 38.901 7.6.4.2, model B."""

import numpy as np

from testbed.core.interfaces import Real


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

"""Upright surfaces that reflect rays, for the image method. Places are complex: x + jy."""

from typing import NamedTuple, Self

import numpy as np

from testbed.core.interfaces import Complex, Real


class Surface(NamedTuple):
    """A wall or a panel, from `start` to `start + span`. A bounce multiplies by `amplitude`."""

    start: complex
    span: complex
    amplitude: float

    @classmethod
    def between(cls, start: complex, end: complex, loss_db: float) -> Self:
        """Make a surface that loses `loss_db` at each bounce."""
        return cls(start, end - start, -(10 ** (-loss_db / 20)))

    def mirror(self, place: complex) -> complex:
        """Return the image of a place in this surface's plane."""
        return self.start + ((place - self.start) / self.span).conjugate() * self.span

    def bounce(self, image: complex | Complex, onward: Complex) -> tuple[Complex, Real]:
        """Find where each line from `image` to `onward` meets the plane, and if it hits."""
        behind, ahead = (image - self.start) / self.span, (onward - self.start) / self.span
        crosses = behind.imag * ahead.imag < 0
        share = behind.imag / np.where(crosses, behind.imag - ahead.imag, 1)
        along = behind.real + share * (ahead.real - behind.real)
        return self.start + along * self.span, crosses & (along >= 0) & (along <= 1)


def trace(route: tuple[Surface, ...], bs: complex, ms: Complex) -> tuple[Complex, Real]:
    """Return each ray's four corners, BS first, and its amplitude: 0 if it misses a surface.

    A ray bounces off each surface of `route` in turn. With fewer than two, its last corners repeat.
    """
    images = [bs]
    for surface in route:
        images.append(surface.mirror(images[-1]))
    corners = [ms] * (3 - len(route))
    amplitude = np.ones(len(ms))
    for surface, image in zip(route[::-1], images[:0:-1], strict=True):
        point, hit = surface.bounce(image, corners[0])
        corners.insert(0, point)
        amplitude *= hit * surface.amplitude
    return np.stack([np.full(len(ms), bs), *corners], axis=1), amplitude


def last_leg(legs: Complex) -> Complex:
    """Return the leg on which each ray reaches the MS. Unused legs have no length."""
    last = legs[..., 0]
    for later in (legs[..., 1], legs[..., 2]):
        last = np.where(later != 0, later, last)
    return last

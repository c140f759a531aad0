"""What every channel model gives the simulator: the paths between the nodes, step by step."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from enum import IntEnum
from typing import Protocol

import numpy as np

from testbed.core.interfaces import Complex, Real

# How often the generated scenes change. A walker moves about a centimetre in this time.
STEP_S = 0.01


@dataclass(frozen=True)
class Paths:
    """The paths between the nodes over some time steps, as arrays of steps x paths.

    Step i lasts from `edges_s[i]` to `edges_s[i + 1]`. `gain` is the amplitude between isotropic
    antennas. Angles of departure (`aod`) and arrival (`aoa`) are in each array's own frame.
    """

    edges_s: Real
    gain: Complex
    delay_s: Real
    aod_az_deg: Real
    aod_el_deg: Real
    aoa_az_deg: Real
    aoa_el_deg: Real
    # Where a path's length is known to be its source's distance, its wavefront is curved.
    is_near: bool = False


class Scene(Protocol):
    """A channel model. It depends only on its seed and the time, so any stretch can be replayed."""

    duration_s: float

    def paths(self, time_s: float) -> Paths:
        """Return the paths for a run of steps, one of which holds `time_s`."""

    def cuts_s(self, start_s: float, end_s: float) -> Iterator[float]:
        """Yield the times, strictly between these two, at which an unrelated episode starts."""


class Stream(IntEnum):
    """The independent random streams of one seed. Drawing more from one leaves the others alone."""

    MOTION = 0
    DROP = 1
    CROSSING = 2
    ELEMENTS = 3
    NOISE = 4


def generator(seed: int, stream: Stream, *keys: int) -> np.random.Generator:
    """Make the random generator for one stream of a seed. `keys` divide the stream further."""
    bits = np.random.SFC64(np.random.SeedSequence(seed, spawn_key=(stream, *keys)))
    return np.random.Generator(bits)


def second_of_steps(time_s: float) -> Real:
    """Return the edges of the steps in the whole second that holds `time_s`."""
    return math.floor(time_s) + np.linspace(0, 1, round(1 / STEP_S) + 1)

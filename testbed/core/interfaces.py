"""Array types, and what the loop needs of a backend: a clock and a way to probe."""

from collections.abc import Sequence
from typing import Any, Literal, Protocol

import numpy as np
from numpy.typing import NDArray

from testbed.core.readings import Grid, Pair, Purpose, Reading

Complex = NDArray[np.complexfloating[Any, Any]]
Real = NDArray[np.floating[Any]]
Index = NDArray[np.integer[Any]]
# What a calibration table is to restore in weights: a beam's gain, or a pattern's whole shape.
CorrectionAim = Literal["gain", "shape"]


class Clock(Protocol):
    """The time of the scene: simulated, or real."""

    def now_s(self) -> float:
        """Give the time."""

    def wait_until(self, time_s: float) -> None:
        """Return once it is at least this late."""


class Prober(Protocol):
    """All that the loop may do with a bench."""

    grid: Grid
    probes: int
    interruptions: int  # faults that took the bench away, and so void a search

    @property
    def longest_list(self) -> int:
        """How many pairs on one BS beam can share a capture."""

    @property
    def air_s(self) -> float:
        """The length of all captures so far."""

    def probe(self, pairs: Sequence[Pair], purpose: Purpose) -> list[Reading]:
        """Take one reading of each pair, in order."""

    def serve(self, pair: Pair) -> None:
        """Put both ends on `pair`, and leave them there."""

"""The seams between procedures and whatever backend is behind them."""

from collections.abc import Sequence
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from testbed.core.readings import Grid, Pair, Purpose, Reading

Complex = NDArray[np.complexfloating[Any, Any]]
Real = NDArray[np.floating[Any]]
Index = NDArray[np.integer[Any]]


class Clock(Protocol):
    def now_s(self) -> float: ...

    def wait_until(self, time_s: float) -> None: ...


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
        """One reading for each pair, in order."""

    def serve(self, pair: Pair) -> None:
        """Leave both ends on `pair`."""

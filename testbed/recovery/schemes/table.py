"""`table`: the cheap learner that a sceptic would try before a neural network."""

from collections.abc import Sequence

import numpy as np

from testbed.core.readings import Pair, Reading
from testbed.phy.layout import Layout
from testbed.predictor.examples import Example
from testbed.recovery.schemes.base import Proposals, Search

_NEARBY_BEAMS = 2.0


class LookupTable(Search):
    """Ranks pairs by how often they were usable in Mode I when a nearby pair had failed."""

    def __init__(self, layout: Layout, examples: Sequence[Example]) -> None:
        super().__init__(layout)
        self._pairs = layout.pairs
        self._failed = np.array([example.context[-1, :2] for example in examples], int)
        self._usable = np.array(
            [example.levels_db.ravel() >= 0 for example in examples], np.float32
        )

    def search(self, failed: Pair, usable_db: float, misses: Sequence[Reading]) -> Proposals:
        bs, ms = self._layout.bs.apart[failed.bs], self._layout.ms.apart[failed.ms]
        squared = bs[self._failed[:, 0]] ** 2 + ms[self._failed[:, 1]] ** 2
        nearness = np.exp(-squared / (2 * _NEARBY_BEAMS**2)) + 1e-6
        ranking = (-(nearness.astype(np.float32) @ self._usable)).argsort(kind="stable")
        return self.singly(failed, (self._pairs[index] for index in ranking))

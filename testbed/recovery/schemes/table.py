"""`table`: the cheap learner that a sceptic would try before a neural network."""

from collections.abc import Sequence

import numpy as np
from typing_extensions import override

from testbed.core.readings import Pair, Reading
from testbed.predictor.example_set import ExampleSet
from testbed.recovery.context import Model
from testbed.recovery.scheme import Batches, Scheme

_NEARBY_BEAMS = 2.0


class LookupTable(Scheme):
    """Ranks pairs by how often they were usable in Mode I when a nearby pair had failed."""

    defaults = {}
    needs_sweep = False

    @override
    def train(self, examples: ExampleSet) -> Model:
        usable = examples.usable.reshape(len(examples), -1)
        return {"failed": examples.failed, "usable": np.packbits(usable, axis=1)}

    @override
    def load(self, model: Model) -> None:
        self._failed = model["failed"]
        usable = np.unpackbits(model["usable"], axis=1, count=self.context.grid.size)
        self._usable = usable.astype(np.float32)

    @override
    def search(self, failed: Pair, usable_db: float, misses: Sequence[Reading]) -> Batches:
        layout = self.context.layout
        bs, ms = layout.bs.apart[failed.bs], layout.ms.apart[failed.ms]
        squared = bs[self._failed[:, 0]] ** 2 + ms[self._failed[:, 1]] ** 2
        nearness = np.exp(-squared / (2 * _NEARBY_BEAMS**2)) + 1e-6
        ranking = (-(nearness.astype(np.float32) @ self._usable)).argsort(kind="stable")
        return self.singly(failed, (layout.pairs[index] for index in ranking))

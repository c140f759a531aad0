"""Training examples as arrays, for a scheme's `train` method or a torch `DataLoader`."""

from collections.abc import Iterable
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from testbed.core.readings import Grid, Pair
from testbed.predictor.examples import Example
from testbed.predictor.history import CONTEXT, PAPER_STEPS

_ARRAYS = ("history", "failed", "served", "levels_db", "usable", "best")


class ExampleSet:
    """Failures that Mode I recorded: what was known at each, and the sweep that followed it.

    Each array has one row for each failure. `examples[n]` is a dictionary of row n of every
    array, so a torch `DataLoader` takes the set as it is. Levels are in dB above the SNR that a
    replacement had to reach. They stop at -15, which also stands for a pair that was not read.
    """

    def __init__(self, records: Iterable[Example], grid: Grid) -> None:
        self.grid = grid
        # Copied, so that what one scheme does to its examples reaches no other.
        self.records = [
            Example(each.context.copy(), each.levels_db.copy(), each.serving) for each in records
        ]

    def __len__(self) -> int:
        return len(self.records)

    def __getitem__(self, index: int) -> dict[str, NDArray[Any]]:
        return {name: np.array(getattr(self, name)[index]) for name in _ARRAYS}

    @cached_property
    def history(self) -> NDArray[np.float32]:
        """Failures x 5 x 4: rows of BS beam, MS beam, level and age, as `History.context` gives."""
        rows = [each.context for each in self.records]
        return np.array(rows, np.float32).reshape(len(self), CONTEXT, 4)

    @cached_property
    def failed(self) -> NDArray[np.int64]:
        """Failures x 2: the BS beam and the MS beam of the pair that failed."""
        return self.history[:, -1, :2].astype(np.int64)

    @cached_property
    def served(self) -> NDArray[np.int64]:
        """Failures x 60 x 2: the serving pair at the last 60 readings, oldest first.

        Early in an episode, the first pair is repeated to fill the rows.
        """
        windows = []
        for record, failed in zip(self.records, self.failed.tolist(), strict=True):
            pairs = list(record.serving) or [Pair(*failed)]
            windows.append([pairs[0]] * (PAPER_STEPS - len(pairs)) + pairs)
        return np.array(windows, np.int64).reshape(len(self), PAPER_STEPS, 2)

    @cached_property
    def levels_db(self) -> NDArray[np.float32]:
        """Failures x BS beams x MS beams: each pair's level in the sweep after the failure."""
        maps = [each.levels_db for each in self.records]
        return np.array(maps, np.float32).reshape(len(self), *self.grid)

    @cached_property
    def usable(self) -> NDArray[np.bool_]:
        """Failures x BS beams x MS beams: whether that pair would have restored the link."""
        return self.levels_db >= 0

    @cached_property
    def best(self) -> NDArray[np.int64]:
        """For each failure, the strongest pair after it, as `bs * grid.ms_beams + ms`."""
        return self.levels_db.reshape(len(self), self.grid.size).argmax(axis=1)

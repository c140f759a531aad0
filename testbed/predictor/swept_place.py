"""What Mode I's sweeps add to the shipped model: sightings, and a network of the place's own."""

from collections.abc import Iterable
from itertools import combinations

import numpy as np
import torch

from testbed.core.interfaces import Real
from testbed.core.readings import Pair, Reading
from testbed.predictor.examples import Example
from testbed.predictor.history import FLOOR_DB, History
from testbed.predictor.known_paths import KnownPath, peaks_of
from testbed.predictor.network import Ranker
from testbed.predictor.place import Place

_PATHS_A_SWEEP = 3


def record_sweeps(place: Place, examples: Iterable[Example]) -> None:
    """Record each failed path together with those that the sweep after it found."""
    for example in examples:
        failed = Pair(*example.context[-1, :2].astype(int).tolist())
        was_db = float(example.context[(example.context[:, :2] == failed).all(axis=1), 2].max())
        levels_db = np.where(example.levels_db > FLOOR_DB, example.levels_db, -np.inf)
        found = [(failed, was_db), *peaks_of(levels_db.astype(float), _PATHS_A_SWEEP)]
        paths = [KnownPath(*pair, 0, pair.ms, db, db, 0, 0) for pair, db in found]
        for one, other in combinations(paths, 2):
            place.record(one, other)


def ranking(network: Ranker, history: History, serving: Reading, usable_db: float) -> Real:
    """Return the odds that `network` would give each pair, if the serving pair failed now."""
    failing = serving._replace(status="detected", snr_db=usable_db - 3)
    context = history.after(failing).context(serving.pair, usable_db)
    with torch.inference_mode():
        return network.scores(network.begin(torch.from_numpy(context[None])))[0].softmax(0).numpy()

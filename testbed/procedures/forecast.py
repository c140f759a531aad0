"""The `forecast` procedure: next-beam prediction on a sweep log, beside two plain methods."""

import time
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from testbed.core.errors import bad_value
from testbed.core.events import Emit, ignore
from testbed.core.interfaces import Real
from testbed.predictor.sweep_log import read_sweep_log
from testbed.procedures.train import check_training

HORIZONS = (1, 3, 5)
_STEPS = 1200

# From an episode and a number of steps ahead to a score for each step and pair.
Method = Callable[[Real, int], Real]


def forecast(
    log: str | Path, *, seed: int = 0, steps: int | None = None, on_event: Emit = ignore
) -> dict[str, Any]:
    """Train next-beam prediction on a sweep log, and score it beside two plain methods.

    The first 80% of the episodes are for training, or of the steps if there is one episode.
    """
    started_s = time.perf_counter()
    check_training("forecast", seed, steps)
    episodes = read_sweep_log(Path(log))
    if len(episodes) == 1:
        episodes = np.split(episodes[0], [len(episodes[0]) * 4 // 5])
    training, scored = episodes[: len(episodes) * 4 // 5], episodes[len(episodes) * 4 // 5 :]
    for name, part in (("training", training), ("scored", scored)):
        if (longest := max(map(len, part))) < 2:
            remedy = "record more steps, or give steps that follow one another one episode"
            raise bad_value(log, f"the length of the longest {name} episode", longest, remedy)
    from testbed.predictor.forecaster import fit_forecaster  # torch takes a second to import

    methods: dict[str, Method] = {
        "lstm": fit_forecaster(training, HORIZONS, steps or _STEPS, seed, on_event).scores,
        "markov": partial(_markov, {ahead: _transitions(training, ahead) for ahead in HORIZONS}),
        "repeat-last": lambda episode, _: _flat(episode),
    }
    return {
        "episodes": {"training": len(training), "scored": len(scored)},
        "methods": {
            name: {str(ahead): _score(method, scored, ahead) for ahead in HORIZONS}
            for name, method in methods.items()
        },
        "wall_s": time.perf_counter() - started_s,
    }


def _flat(episode: Real) -> Real:
    return episode.reshape(len(episode), -1)


def _transitions(episodes: Sequence[Real], ahead: int) -> dict[int, Counter[int]]:
    counts = defaultdict[int, Counter[int]](Counter)
    for best in (_flat(episode).argmax(axis=1).tolist() for episode in episodes):
        for now, later in zip(best, best[ahead:], strict=False):
            counts[now][later] += 1
    return counts


def _markov(transitions: dict[int, dict[int, Counter[int]]], episode: Real, ahead: int) -> Real:
    """How often each beam followed the present best. Ties go to the nearest beam."""
    beams = np.indices(episode.shape[1:]).reshape(2, -1)
    scores = np.empty(_flat(episode).shape)
    for row, best in zip(scores, _flat(episode).argmax(axis=1), strict=True):
        row[:] = -np.hypot(*(beams - beams[:, best, None])) / (len(row) + 1)
        for later, count in transitions[ahead][best].items():
            row[later] += count
    return scores


def _score(method: Method, episodes: Sequence[Real], ahead: int) -> dict[str, Any]:
    rows = []
    for episode in (each for each in episodes if len(each) > ahead):
        named = np.argsort(-method(episode[:-ahead], ahead), axis=1, kind="stable")[:, :3]
        truth_db = _flat(episode)[ahead:]
        right = named == truth_db.argmax(axis=1, keepdims=True)
        loss_db = truth_db.max(axis=1) - np.take_along_axis(truth_db, named[:, :1], axis=1)[:, 0]
        rows.append(np.column_stack([right[:, 0], right.any(axis=1), loss_db]))
    means = np.concatenate(rows).mean(axis=0, dtype=float).tolist() if rows else [None] * 3
    return {"n": sum(map(len, rows)), **dict(zip(("top1", "top3", "loss_db"), means, strict=True))}

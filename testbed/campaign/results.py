"""A campaign's folder: which trials it asks for, and what those that are done found."""

import json
import math
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations, groupby
from pathlib import Path
from statistics import fmean
from typing import Any

import numpy as np
from pydantic import BaseModel

from testbed.core.errors import InputError
from testbed.runs.intervals import FEWEST_EVENTS, student_half_width
from testbed.runs.journal import read_record
from testbed.runs.reader import open_run
from testbed.runs.scores import LEADING

RECORD, TRIALS = "campaign.json", "trials"
Row = dict[str, Any]
_SCHEME_SCORES = (
    *LEADING,
    "background_probes_per_s",
    "p95_outage_s",
    "probe_s",
    "events",
    "mean_probes",
    "first_probe_rate",
    "avoidable_outage",
    "search_probes",
    "moves",
    "probing_overhead",
)
_ANY = (-math.inf, math.inf)
_POSSIBLE = dict.fromkeys(
    ("first_probe_rate", "outage", "avoidable_outage", "probing_overhead"), (0.0, 1.0)
)
_POSSIBLE |= {"mean_probes": (1.0, math.inf), "best_snr_db": _ANY}


class Record(BaseModel):
    """What `campaign.json` holds. `trials` gives each trial's point on the grid."""

    format_version: int = 1
    name: str
    command: str
    trials: dict[str, dict[str, Any]]


@dataclass(frozen=True)
class Campaign:
    """A campaign's folder, from which the scores of its finished trials are read."""

    folder: Path
    record: Record

    def rows(self) -> Iterator[Row]:
        """Yield the scores of each finished trial and scheme, but no wall times, which vary."""
        for name, labels, scores in self._scores:
            yield {"trial": name, "seed": int(name.rpartition("-")[2]), **labels, **scores}

    def summary(self) -> list[Row]:
        """Return each point's and scheme's mean scores over seeds, with 95% intervals."""
        rows = (
            (labels, scores, scores.get("triggers", math.inf)) for _, labels, scores in self._scores
        )
        return _over_seeds(rows, lambda score: _POSSIBLE.get(score, (0.0, math.inf)))

    def differences(self) -> list[Row]:
        """Return a `summary` of each scheme minus each one before it, paired seed by seed."""
        rows = []
        for _, of_trial in groupby(self._scores, key=lambda each: each[0]):
            for (_, first, theirs), (_, labels, ours) in combinations(of_trial, 2):
                known = (key for key in LEADING if None not in (ours[key], theirs[key]))
                triggers = min(ours["triggers"], theirs["triggers"])
                differences = {key: ours[key] - theirs[key] for key in known}
                rows.append((labels | {"baseline": first["scheme"]}, differences, triggers))
        return _over_seeds(rows, lambda _: _ANY)

    @cached_property
    def _scores(self) -> list[tuple[str, Row, Row]]:
        return list(self._read_scores())

    def _read_scores(self) -> Iterator[tuple[str, Row, Row]]:
        for name, point in self.record.trials.items():
            if is_done(folder := self.folder / TRIALS / name):
                run = open_run(folder)
                manifest, result = run.manifest, run.manifest.result
                labels = point | {"backend": manifest.backend, "origin": manifest.origin}
                for scheme, score in (run.scores() if "schemes" in result else {}).items():
                    yield (
                        name,
                        labels | {"scheme": scheme},
                        {k: score.get(k) for k in _SCHEME_SCORES},
                    )
                if manifest.command == "sweep":
                    best_db = result["best"] and result["best"]["snr_db"]
                    yield name, labels, {"best_snr_db": best_db, "detected": result["detected"]}
                if manifest.command == "calibrate":
                    keys = "phase_std_deg", "check_loss_db", "readings"
                    yield name, labels, {key: result[key] for key in keys}


def _over_seeds(
    trials: Iterable[tuple[Row, Row, float]], possible: Callable[[str], tuple[float, float]]
) -> list[Row]:
    """Average `trials`, each given as its labels, its scores and the triggers behind them.

    An interval is cut to what its score can be.
    """
    groups: dict[str, tuple[Row, list[float], list[float]]] = {}
    for labels, scores, triggers in trials:
        for score, value in scores.items():
            row = labels | {"score": score}
            _, values, counts = groups.setdefault(json.dumps(row), (row, [], []))
            values += [] if value is None else [value]
            counts.append(triggers)
    for row, values, counts in groups.values():
        mean = fmean(values) if values else None
        row |= {"seeds": len(values), "mean": mean, "low": None, "high": None}
        if mean is not None and len(values) > 1 and _is_enough(values, sum(counts)):
            reach, (least, most) = student_half_width(np.array(values)), possible(row["score"])
            row |= {"low": max(mean - reach, least), "high": min(mean + reach, most)}
    return [row for row, _, _ in groups.values()]


def _is_enough(values: list[float], triggers: float) -> bool:
    """Whether to give an interval. `triggers` is infinite for a score that rests on none."""
    is_constant = math.isclose(min(values), max(values), rel_tol=1e-6)
    return math.isinf(triggers) or (triggers >= FEWEST_EVENTS and not is_constant)


def open_campaign(folder: str | Path) -> Campaign:
    """Open a folder that `testbed campaign` wrote, whether or not it has finished."""
    remedy = "give a folder that `testbed campaign` wrote"
    return Campaign(Path(folder), read_record(Path(folder, RECORD), Record, remedy))


def is_campaign(folder: str | Path) -> bool:
    """Return whether a folder holds a campaign."""
    return Path(folder, RECORD).exists()


def is_done(trial: Path) -> bool:
    """Return whether a trial's folder holds a run that completed."""
    try:
        return open_run(trial).manifest.status == "completed"
    except InputError:
        return False

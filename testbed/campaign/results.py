"""A campaign's folder: which trials it asks for, and what those that are done found."""

import json
import math
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean, stdev
from typing import Any

from pydantic import BaseModel

from testbed.core.errors import InputError
from testbed.runs.reader import open_run, read_record

RECORD, TRIALS = "campaign.json", "trials"
Row = dict[str, Any]
_SCHEME_SCORES = ("mean_probes", "first_probe_rate", "mean_se", "outage", "events")
_POSSIBLE = dict.fromkeys(("first_probe_rate", "outage"), (0.0, 1.0))
_POSSIBLE |= {"mean_probes": (1.0, math.inf), "best_snr_db": (-math.inf, math.inf)}


class Record(BaseModel):
    """`trials` gives each one's point on the grid."""

    format_version: int = 1
    name: str
    command: str
    trials: dict[str, dict[str, Any]]


@dataclass(frozen=True)
class Campaign:
    folder: Path
    record: Record

    def rows(self) -> Iterator[Row]:
        """One for each finished trial and scheme. Wall times are left out: they never repeat."""
        for name, labels, scores in self._scores():
            yield {"trial": name, "seed": int(name.rpartition("-")[2]), **labels, **scores}

    def summary(self) -> list[Row]:
        """For each point, scheme and score: its mean over seeds, with Student's 95% interval."""
        from scipy.special import stdtrit

        groups: dict[str, tuple[Row, list[float]]] = {}
        for _, labels, scores in self._scores():
            for score, value in scores.items():
                row = labels | {"score": score}
                values = groups.setdefault(json.dumps(row), (row, []))[1]
                values += [] if value is None else [value]
        rows = []
        for row, values in groups.values():
            count, mean = len(values), fmean(values) if values else None
            row |= {"seeds": count, "mean": mean, "low": None, "high": None}
            if mean is not None and count > 1:
                reach = float(stdtrit(count - 1, 0.975)) * stdev(values) / math.sqrt(count)
                least, most = _POSSIBLE.get(row["score"], (0.0, math.inf))
                row |= {"low": max(mean - reach, least), "high": min(mean + reach, most)}
            rows.append(row)
        return rows

    def _scores(self) -> Iterator[tuple[str, Row, Row]]:
        for name, point in self.record.trials.items():
            if is_done(folder := self.folder / TRIALS / name):
                manifest = open_run(folder).manifest
                result = manifest.result
                labels = point | {"backend": manifest.backend, "origin": manifest.origin}
                for scheme, score in result.get("schemes", {}).items():
                    yield name, labels | {"scheme": scheme}, {k: score[k] for k in _SCHEME_SCORES}
                if manifest.command == "sweep":
                    best_db = result["best"] and result["best"]["snr_db"]
                    yield name, labels, {"best_snr_db": best_db, "detected": result["detected"]}
                if manifest.command == "calibrate":
                    keys = "phase_std_deg", "check_loss_db", "readings"
                    yield name, labels, {key: result[key] for key in keys}


def open_campaign(folder: str | Path) -> Campaign:
    remedy = "give a folder that `testbed campaign` wrote"
    return Campaign(Path(folder), read_record(Path(folder, RECORD), Record, remedy))


def is_campaign(folder: str | Path) -> bool:
    return Path(folder, RECORD).exists()


def is_done(trial: Path) -> bool:
    try:
        return open_run(trial).manifest.status == "completed"
    except InputError:
        return False

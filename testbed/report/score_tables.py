"""The tables of scores, as text, so that the terminal and the report show the same."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

Score = Mapping[str, Any]


class Column(NamedTuple):
    """How to show a score: its heading, its format, and a factor that converts its unit."""

    title: str
    form: str
    scale: float = 1


class ScoreCell(NamedTuple):
    """A score and its 95% interval, as text."""

    value: str
    interval: str = ""


LEADING = {
    "outage": Column("outage (%)", ".2f", 100),
    "mean_se": Column("net bit/s/Hz", ".2f"),
    "triggers": Column("triggers", ".0f"),
    "probes_per_trigger": Column("probes a trigger", ".1f"),
}
LINK = LEADING | {"background_probes_per_s": Column("background probes/s", ".1f")}
OUTAGES = {
    "outages": Column("outages", ".0f"),
    "median_outage_s": Column("median (ms)", ".0f", 1000),
    "p95_outage_s": Column("95th percentile", ".0f", 1000),
    "longest_outage_s": Column("longest", ".0f", 1000),
}
SUCCESSES = {
    "events": Column("successful recoveries", ".0f"),
    "mean_probes": Column("their mean probes", ".1f"),
}
RECOVERIES = SUCCESSES | {
    "median_probes": Column("median", ".0f"),
    "p95_probes": Column("95th percentile", ".0f"),
    "first_probe_rate": Column("right first time (%)", ".0f", 100),
    "probes_with_upkeep": Column("with upkeep", ".1f"),
    "mean_air_s": Column("air time (ms)", ".2f", 1000),
    "energy_j": Column("energy (mJ)", ".2f", 1000),
}
PROBING = {
    "avoidable_outage": Column("avoidable outage (%)", ".2f", 100),
    "search_probes": Column("search probes", ".0f"),
    "moves": Column("moves with no trigger", ".0f"),
    "probing_overhead": Column("time spent probing (%)", ".2f", 100),
}
MEASURES_3GPP = {
    "top1_accuracy": Column("Top-1 (%)", ".1f", 100),
    "top_k_accuracy": Column("Top-5 (%)", ".1f", 100),
    "within_1db_accuracy": Column("within 1 dB (%)", ".1f", 100),
    "mean_gap_db": Column("mean gap (dB)", ".2f"),
    "p95_gap_db": Column("95th percentile", ".1f"),
    "probes_saved": Column("probes saved (%)", ".2f", 100),
}
REPLAYED = {
    "below_best_db": Column("below the best pair (dB)", ".1f"),
    "mean_wall_s": Column("wall time a recovery (ms)", ".2f", 1000),
}


def cell(
    column: Column, value: float | None, ends: Sequence[float] | None, sign: str = ""
) -> ScoreCell:
    """Format one score and the ends of its interval. With `sign="+"`, both always show a sign."""

    def text(number: float) -> str:
        return format(column.scale * number, f"{sign}z{column.form}")

    return ScoreCell("-" if value is None else text(value), " to ".join(map(text, ends or ())))


def rows(schemes: Mapping[str, Score], columns: Mapping[str, Column]) -> dict[str, list[ScoreCell]]:
    """Format the chosen columns for each scheme."""
    return {
        name: [
            cell(each, score.get(key), score["intervals"].get(key)) for key, each in columns.items()
        ]
        for name, score in schemes.items()
    }


def baseline_of(schemes: Mapping[str, Score]) -> str:
    """Choose the scheme that others are compared with: `lstm` if it ran, or else the first."""
    return "lstm" if "lstm" in schemes else next(iter(schemes), "")


def difference_rows(differences: Sequence[Score], baseline: str) -> dict[str, list[ScoreCell]]:
    """Format the leading scores of each other scheme, minus those of `baseline`."""
    found: dict[str, dict[str, ScoreCell]] = {}
    for row in differences:
        if baseline in (row["scheme"], row["baseline"]):
            name, sign = (
                (row["scheme"], 1) if row["baseline"] == baseline else (row["baseline"], -1)
            )
            ends = sorted(sign * end for end in row["interval"] or ())
            shown = cell(LEADING[row["score"]], sign * row["difference"], ends, "+")
            found.setdefault(f"{name} minus {baseline}", {})[row["score"]] = shown
    return {
        name: [cells.get(key, ScoreCell("-")) for key in LEADING] for name, cells in found.items()
    }


def probe_time(schemes: Mapping[str, Score]) -> str:
    """Describe the time that a probe took, such as `200 us`, or its range across the schemes."""
    times_s = sorted(score["probe_s"] for score in schemes.values() if score["probe_s"] is not None)
    if not times_s:
        return "an unknown time"
    scale, unit = (1e6, "us") if times_s[-1] < 1e-3 else (1e3, "ms")
    ends = dict.fromkeys(f"{scale * each:.3g}" for each in (times_s[0], times_s[-1]))
    return f"{' to '.join(ends)} {unit}"

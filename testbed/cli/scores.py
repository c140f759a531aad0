"""Prints the scores of `run`, `demo` and `compare`."""

from collections import defaultdict
from collections.abc import Mapping
from typing import Any

from testbed.cli.options import table
from testbed.report import score_tables
from testbed.report.score_tables import (
    LEADING,
    LINK,
    MEASURES_3GPP,
    OUTAGES,
    PROBING,
    SUCCESSES,
    Column,
    ScoreCell,
)

_3GPP_HEADING = "3GPP's measures, over every step with a usable pair."
_SOURCES = {
    "own_probes": "own probes, over {held_s:g} s",
    "sweeps": "{sweeps} sweeps",
    "model": "a given model",
}


def scores_text(result: Mapping[str, Any], heading: str) -> str:
    """Give the schemes' scores and their differences as tables of text."""
    if not (schemes := result["schemes"]):
        return ""
    link = _table(score_tables.rows(schemes, LINK), LINK)
    parts = [
        f"{heading}, over all triggers. A probe takes {score_tables.probe_time(schemes)}.\n{link}"
    ]
    baseline = score_tables.baseline_of(schemes)
    if differences := score_tables.difference_rows(result["differences"], baseline):
        parts.append(_table(differences, LEADING, "paired difference"))
    details = OUTAGES | SUCCESSES
    plain = _without_intervals(schemes)
    parts.append(_table(score_tables.rows(plain, PROBING), PROBING))
    parts.append(_table(score_tables.rows(plain, details), details))
    if "ceiling_se" in result:
        parts.append(
            f"{_3GPP_HEADING}\n{_table(score_tables.rows(plain, MEASURES_3GPP), MEASURES_3GPP)}"
        )
    notes = ["Ranges are 95% intervals."] * any(each["intervals"] for each in schemes.values())
    if not all("outage" in each["intervals"] for each in schemes.values()):
        notes.append("A scheme with too few triggers has no intervals; hold the link for longer.")
    if "ceiling_se" in result:
        notes.append(
            f"The best pair at every step would carry {result['ceiling_se']:.2f} bit/s/Hz."
        )
    notes += _learning_notes(result.get("learnt", {}))
    return "\n\n".join([*parts, "\n".join(notes)]) + "\n\n"


def _learning_notes(learnt: Mapping[str, Mapping[str, Any]]) -> list[str]:
    """Say how the schemes learnt the place before they were scored."""
    names = defaultdict[str, list[str]](list)
    for name, how in learnt.items():
        if how["from"] != "nothing":
            names[_SOURCES[how["from"]].format_map(how)].append(name)
    notes = [f"Learnt beforehand from {source}: {', '.join(of)}." for source, of in names.items()]
    return notes or ["Nothing was learnt beforehand."] * bool(learnt)


def _without_intervals(schemes: Mapping[str, Any]) -> dict[str, Any]:
    return {name: score | {"intervals": {}} for name, score in schemes.items()}


def _table(
    rows: dict[str, list[ScoreCell]], columns: dict[str, Column], corner: str = "scheme"
) -> str:
    lines = [[corner, *(column.title for column in columns.values())]]
    for name, cells in rows.items():
        lines.append([name, *(each.value for each in cells)])
        if any(each.interval for each in cells):
            lines.append(["", *(each.interval for each in cells)])
    return table(lines)

"""The figure of a campaign's scores across its grid."""

from itertools import cycle
from typing import Any

from matplotlib.figure import Figure

from testbed.report.figures import SCHEME_COLOURS, stamped_figure

MAX_POINTS = 40


def point_of(row: dict[str, Any], grid: list[str]) -> str:
    """Label a row's grid point with the values of its settings."""
    return ", ".join(str(row[key]) for key in grid) or "the bench"


def scores(summary: list[dict[str, Any]], grid: list[str], origin: str) -> Figure:
    """Plot up to four scores at each grid point, as each scheme's mean and 95% interval."""
    points = list(dict.fromkeys(point_of(row, grid) for row in summary))[:MAX_POINTS]
    names = list(dict.fromkeys(row["score"] for row in summary))[:4]
    schemes = list(dict.fromkeys(row.get("scheme", "") for row in summary))
    figure = stamped_figure(1.4 + len(points) * (0.15 + 0.15 * len(schemes)), origin)
    panels = figure.subplots(1, len(names), sharey=True, squeeze=False)[0]
    for axes, name in zip(panels, names, strict=True):
        for at, (scheme, colour) in enumerate(zip(schemes, cycle(SCHEME_COLOURS))):
            rows = [
                row
                for row in summary
                if (row["score"], row.get("scheme", "")) == (name, scheme)
                and row["seeds"]
                and point_of(row, grid) in points
            ]
            aside = 0.6 * ((at + 0.5) / len(schemes) - 0.5)
            axes.errorbar(
                [row["mean"] for row in rows],
                [points.index(point_of(row, grid)) + aside for row in rows],
                xerr=[
                    [0 if row[end] is None else abs(row[end] - row["mean"]) for row in rows]
                    for end in ("low", "high")
                ],
                fmt="o",
                capsize=3,
                color=colour,
                label=scheme,
            )
        axes.set_xlabel(name)
        axes.grid(axis="x", color="#eeeeee")
    panels[0].set_yticks(range(len(points)), points, parse_math=False)
    panels[0].set_ylim(len(points) - 0.5, -0.5)
    panels[0].set_title(", ".join(grid), loc="left", fontsize=9, parse_math=False)
    if any(schemes):
        figure.legend(*axes.get_legend_handles_labels(), loc="outside right center", frameon=False)
    return figure

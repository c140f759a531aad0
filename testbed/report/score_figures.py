"""The figures that set schemes side by side."""

from collections.abc import Mapping, Sequence
from itertools import cycle
from typing import Any, NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, NullFormatter

from testbed.report.figures import SCHEME_COLOURS, stamped_figure
from testbed.report.score_tables import LEADING, PROBING

_MARKERS = "osD^vP*"
_LINEAR_RANGE = 12  # an axis whose scores differ by more than this factor is logarithmic


class Scored(NamedTuple):
    """One scheme's scores, and the length of each of its outages."""

    score: Mapping[str, Any]
    outages_s: Sequence[float]


def schemes(scored: Mapping[str, Scored], origin: str) -> Figure:
    """Plot each scheme's leading scores as bars, beside the distribution of outage lengths."""
    figure = stamped_figure(max(2.9, 1.1 + 0.27 * len(scored)) + 0.13 * origin.count("\n"), origin)
    *panels, lengths = figure.subplots(1, 4, width_ratios=(1, 1, 1, 1.5))
    colours = dict(zip(scored, cycle(SCHEME_COLOURS)))
    for axes, key in zip(panels, ("outage", "mean_se", "probes_per_trigger"), strict=True):
        _draw_bars(axes, key, [each.score for each in scored.values()], list(colours.values()))
    panels[0].set_yticks(range(len(scored)), list(scored), parse_math=False)
    for name, each in scored.items():
        if len(each.outages_s):
            lengths.ecdf(1000 * np.array(each.outages_s), color=colours[name])
    lengths.set(xlabel="length of an outage (ms)", ylabel="share no longer than it", ylim=(0, 1.03))
    if lengths.lines:
        low, high = lengths.dataLim.intervalx
        lengths.set(xscale="log", xlim=(min(low, 10) / 1.2, 1.2 * max(high, 100)))
        lengths.xaxis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:g}"))
        lengths.xaxis.set_minor_formatter(NullFormatter())
    return figure


def has_overhead(scored: Mapping[str, Scored]) -> bool:
    """Tell whether there are schemes to compare by their probing. Older runs did not score it."""
    return sum(each.score.get("probing_overhead") is not None for each in scored.values()) > 1


def overhead(scored: Mapping[str, Scored], origin: str) -> Figure:
    """Plot each scheme's outage and throughput against the share of time that it spent probing."""
    figure = stamped_figure(max(3.4, 0.6 + 0.22 * len(scored)) + 0.13 * origin.count("\n"), origin)
    cost = PROBING["probing_overhead"]
    for axes, key in zip(figure.subplots(1, 2), ("outage", "mean_se"), strict=True):
        points, marks = [], {}
        for (name, each), colour, marker in zip(
            scored.items(), cycle(SCHEME_COLOURS), cycle(_MARKERS)
        ):
            if each.score.get("probing_overhead") is None or each.score[key] is None:
                continue
            x, across = _with_ends(each.score, "probing_overhead", cost.scale)
            y, up = _with_ends(each.score, key, LEADING[key].scale)
            axes.plot(across, [y, y], [x, x], up, color=colour, linewidth=1)
            (marks[name],) = axes.plot(x, y, marker, color=colour, mec="white", ms=8, zorder=3)
            points.append(x)
        axes.set(xlabel=cost.title, ylabel=LEADING[key].title)
        least = min(filter(None, points), default=0)
        if max(points, default=0) > _LINEAR_RANGE * least:
            # Linear near 0, so that a scheme that never probes has a place too.
            axes.set_xscale("symlog", linthresh=10 ** np.floor(np.log10(least)), linscale=0.5)
            axes.xaxis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:g}"))
        axes.set_xlim(left=0)
        axes.set_ylim(bottom=0 if key == "outage" else None)
        axes.grid(color="#eeeeee")
    legend = figure.legend(
        marks.values(), marks, loc="outside right center", frameon=False, fontsize=9
    )
    for text in legend.get_texts():
        text.set_parse_math(False)
    return figure


def _with_ends(score: Mapping[str, Any], key: str, scale: float) -> tuple[float, list[float]]:
    ends = score["intervals"].get(key, [score[key]] * 2)
    return scale * score[key], [scale * end for end in ends]


def _draw_bars(axes: Axes, key: str, scores: list[Mapping[str, Any]], colours: list[str]) -> None:
    column = LEADING[key]
    widest = 0.0
    for row, (score, colour) in enumerate(zip(scores, colours, strict=True)):
        if score[key] is None:
            continue
        value = column.scale * score[key]
        ends = [column.scale * end for end in score["intervals"].get(key, ())]
        axes.barh(row, value, 0.7, color=colour)
        axes.plot(ends, [row] * len(ends), "|-", color="#222222", linewidth=1)
        label = format(value, column.form)
        right = max([value, *ends])
        axes.annotate(label, (right, row), (4, 0), textcoords="offset points", va="center", size=8)
        widest = max(widest, right)
    margin = max(0.5, 2 - len(scores) / 2)  # so that a lone bar is not a wall
    axes.set(xlabel=column.title, xlim=(0, 1.3 * widest or 1))
    axes.set_ylim(len(scores) - 1 + margin, -margin)
    axes.set_yticks([])

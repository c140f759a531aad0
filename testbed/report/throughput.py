"""The figure of what each scheme's link carried over time."""

from collections.abc import Mapping
from dataclasses import dataclass
from itertools import cycle, pairwise

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import LinearSegmentedColormap, PowerNorm
from matplotlib.figure import Figure
from matplotlib.patches import Patch

from testbed.core.interfaces import Real
from testbed.report.figures import SCHEME_COLOURS, stamped_figure
from testbed.report.score_figures import Scored
from testbed.report.score_tables import LEADING, cell
from testbed.runs.service import Service

_DETAIL_S = 12.0
_POINTS = 150, 480  # across the whole, and across the closer look
_MOST_STRETCHES = 2000
_DOWN = "#c1121f"
_UNSCORED = "#e4e4e4"
_DOWN_SHADES = LinearSegmentedColormap.from_list("down", ["white", _DOWN])


@dataclass(frozen=True)
class Carried:
    """One scheme's link on the run's clock. Scores leave out the time between its episodes."""

    service: Service
    times_s: Real
    """The start and the end of each episode."""
    scored_s: Real
    """The scored time at each of those."""

    @classmethod
    def of(cls, service: Service) -> "Carried":
        """Put what a scheme was scored on back on the run's clock."""
        spans_s = np.array(list(pairwise([*service.episode_starts_s, service.scored_s])))
        is_scored = spans_s[:, 1] > spans_s[:, 0]
        spans_s, ends_s = spans_s[is_scored], np.array(service.episode_ends_s)[is_scored]
        times_s = spans_s + (ends_s - spans_s[:, 1])[:, None]
        return cls(service, np.maximum.accumulate(times_s.ravel()), spans_s.ravel())

    def between(self, edges_s: Real) -> tuple[Real, Real]:
        """Return the outage and the net bit/s/Hz between times. NaN is unscored time."""
        scored_s = np.interp(edges_s, self.times_s, self.scored_s)
        lengths_s = np.diff(scored_s)
        lengths_s[lengths_s < 1e-9] = np.nan
        down_s, bits = map(np.diff, self.service.totals_at(scored_s))
        return down_s / lengths_s, bits / lengths_s


def shared_span_s(carried: Mapping[str, Carried]) -> tuple[float, float] | None:
    """Return the times between which every scheme held the link, or None if there are none."""
    start_s = max(each.times_s[0] for each in carried.values())
    end_s = min(each.times_s[-1] for each in carried.values())
    return (start_s, end_s) if start_s < end_s else None


def typical_stretch_s(carried: Mapping[str, Carried], start_s: float, end_s: float) -> Real:
    """Choose the stretch in which the schemes' scores are all nearest to their means.

    Every scheme counts alike, so the choice favours none.
    """
    length_s = min(_DETAIL_S, end_s - start_s)
    count = min(int(end_s - start_s - length_s) + 1, _MOST_STRETCHES)
    stretches_s = np.linspace(start_s, end_s - length_s, count)[:, None] + [0, length_s]
    misfits = np.zeros(count)
    for each in carried.values():
        means = each.between(np.array([start_s, end_s]))
        for scores, mean in zip(each.between(stretches_s.ravel()), means, strict=True):
            errors = (scores[::2] - mean) ** 2  # the odd ones lie between two stretches
            misfits += errors / (np.nan_to_num(errors).mean() + 1e-12)
    return stretches_s[np.nan_to_num(misfits, nan=np.inf).argmin()]


def throughput(
    carried: Mapping[str, Carried], scored: Mapping[str, Scored], is_same_walk: bool, origin: str
) -> Figure:
    """Draw a row for each scheme. If they met the same walk, add a closer look at some of it."""
    figure = stamped_figure(1.15 + 0.95 * len(carried), origin)
    start_s = min(each.times_s[0] for each in carried.values())
    end_s = max(each.times_s[-1] for each in carried.values())
    spans_s = {"Each in its own turns, so no two met the same blockages": (start_s, end_s)}
    if is_same_walk:
        title = "The same walk for every scheme" if len(carried) > 1 else "The whole of Mode II"
        spans_s = {title: (start_s, end_s)}
        if (shared_s := shared_span_s(carried)) and shared_s[1] - shared_s[0] > 2 * _DETAIL_S:
            spans_s[f"Its most typical {_DETAIL_S:g} s"] = tuple(
                typical_stretch_s(carried, *shared_s)
            )
    rows = figure.subplots(len(carried), len(spans_s), sharex="col", sharey=True, squeeze=False)
    points = _POINTS[-len(spans_s) :]
    edges_s = [
        np.linspace(*span_s, 1 + n) for span_s, n in zip(spans_s.values(), points, strict=True)
    ]
    top = 0.0
    for row, (name, each), colour in zip(rows, carried.items(), cycle(SCHEME_COLOURS)):
        for axes, edges in zip(row, edges_s, strict=True):
            top = max(top, _draw_rate(axes, each, edges, colour))
        for span_s in [*spans_s.values()][1:]:
            row[0].axvspan(*span_s, fill=False, color="black", linewidth=0.8, zorder=3)
        outage, rate = (
            cell(LEADING[key], scored[name].score[key], None).value for key in ("outage", "mean_se")
        )
        label = f"{name}\n{rate} bit/s/Hz\n{outage}% outage"
        row[0].set_ylabel(label, rotation=0, ha="right", va="center", size=9, parse_math=False)
    for first, last, title in zip(rows[0], rows[-1], spans_s, strict=True):
        first.set_title(title, fontsize=10)
        last.set_xlabel("Time (s)")
    rows[0, 0].set_ylim(0, 1.08 * top or 1)
    keys = [Patch(color="#666666", label="net bit/s/Hz"), Patch(color=_DOWN, label="link down")]
    if not is_same_walk:
        keys.append(Patch(color=_UNSCORED, label="not its turn"))
    figure.legend(handles=keys, loc="outside lower right", ncols=3, frameon=False, fontsize=8)
    return figure


def _draw_rate(axes: Axes, carried: Carried, edges_s: Real, colour: str) -> float:
    """Draw the rate over a background that reddens with the outage, and return the highest."""
    span_s = edges_s[0], edges_s[-1]
    outage, rate = carried.between(edges_s)
    axes.imshow(
        outage[None],
        _DOWN_SHADES,
        PowerNorm(0.7, 0, 1),
        aspect="auto",
        interpolation="antialiased",
        extent=(*span_s, 0, 1),
        transform=axes.get_xaxis_transform(),
    )
    axes.stairs(rate, edges_s, fill=True, color=colour, linewidth=0)
    axes.set(xlim=span_s, facecolor=_UNSCORED)
    axes.tick_params(labelsize=8)
    return float(np.nanmax(rate, initial=0))

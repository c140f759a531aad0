"""The report's figures. Each is stamped with where its data came from."""

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from testbed.core.sweeps import Sweep
from testbed.report.digest import SnrHistory

_DETAIL_S = 10.0
_LINE, _TRIGGER, _RECOVERY, _OTHER = "#33566e", "#d55e00", "#009e73", "#999999"
_SWITCH = "#56b4e9"
_COLOUR_BLIND_SAFE = ("#0072b2", "#e69f00", "#777777", "#cc79a7", "#009e73", "#56b4e9", "#d55e00")
SCHEME_COLOURS = (*_COLOUR_BLIND_SAFE, "#8c564b", "#b5b000", "#6a3d9a", "#000000")


def heat_maps(sweeps: dict[str, Sweep], origin: str) -> Figure:
    figure = stamped_figure(4.2, origin)
    maps = {title: sweep.levels_db() for title, sweep in sweeps.items()}
    found = np.concatenate([levels[np.isfinite(levels)] for _, levels in maps.values()])
    low, high = (found.min(), max(found.max(), found.min() + 1)) if found.size else (0, 1)
    colours = colormaps["viridis"].with_extremes(under="#d9d9d9", bad="white")
    panels = figure.subplots(1, len(maps), squeeze=False)[0]
    for axes, (title, (first, levels)) in zip(panels, maps.items(), strict=True):
        left, bottom = first.bs - 0.5, first.ms - 0.5
        extent = (left, left + levels.shape[0], bottom, bottom + levels.shape[1])
        shown = np.maximum(levels, low - 10).T
        image = axes.imshow(
            shown, colours, vmin=low, vmax=high, origin="lower", aspect="auto", extent=extent
        )
        best = ": no PSS"
        if np.isfinite(levels).any():
            bs, ms = np.add(np.unravel_index(np.nanargmax(levels), levels.shape), first)
            axes.plot(bs, ms, "o", color="red", fillstyle="none", markersize=11, clip_on=False)
            best = f"\nbest: BS {bs}, MS {ms}, {np.nanmax(levels):.1f} dB"
        axes.set(xlabel="BS beam", ylabel="MS beam")
        axes.set_title(f"{title}, at {sweeps[title].time_s:.2f} s{best}", fontsize=10)
        for axis in (axes.xaxis, axes.yaxis):
            axis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    figure.colorbar(image, ax=panels, label="SNR (dB); grey is not detected", extend="min")
    return figure


def snr_over_time(timeline: SnrHistory, origin: str) -> Figure:
    figure = stamped_figure(3.0, origin)
    whole, detail = figure.subplots(1, 2, sharey=True)
    _draw_timeline(whole, timeline, marker_size=2.5, line_width=0.3)
    _draw_timeline(detail, timeline, marker_size=6, line_width=1)
    first_s = timeline.triggers[0].time_s - 1 if timeline.triggers else timeline.time_s[0]
    start_s = max(timeline.phase.time_s, min(first_s, timeline.time_s[-1] - _DETAIL_S))
    end_s = min(start_s + _DETAIL_S, timeline.time_s[-1] + 0.05)
    detail.set_xlim(start_s, end_s)
    whole.axvspan(start_s, end_s, color="#f0e442", alpha=0.35, linewidth=0, zorder=0)
    whole.set_ylabel("SNR of the serving pair (dB)")
    whole.set_title("Whole phase", fontsize=10)
    detail.set_title("The shaded part", fontsize=10)
    figure.legend(
        *detail.get_legend_handles_labels(), loc="outside right center", frameon=False, fontsize=8
    )
    return figure


def _draw_timeline(axes: Axes, timeline: SnrHistory, marker_size: float, line_width: float) -> None:
    time_s, snr_db = np.array(timeline.time_s), np.array(timeline.snr_db)
    lost = np.isnan(snr_db)
    snr_db[lost] = min(np.nanmin(snr_db, initial=0), -8) - 2
    turns_s, turns_db, threshold_db = (
        np.insert(each, timeline.turns[1:], np.nan)  # no line across another scheme's turn
        for each in (time_s, snr_db, np.array(timeline.threshold_db))
    )
    axes.plot(turns_s, turns_db, color=_LINE, linewidth=line_width, label="SNR")
    label, width = "threshold in force", 0.8 * line_width**0.5
    axes.step(turns_s, threshold_db, "k--", where="post", linewidth=width, label=label)
    fired = np.searchsorted(time_s, [trigger.time_s for trigger in timeline.triggers], "right") - 1
    returns = (
        ([link.time_s for link in links], [link.snr_db for link in links])
        for links in (timeline.recoveries, timeline.other_returns, timeline.switches)
    )
    for label, (x, y), marker, colour in (
        ("not detected", (time_s[lost], snr_db[lost]), "x", _LINE),
        ("trigger", (time_s[fired], snr_db[fired]), "v", _TRIGGER),
        ("recovery", next(returns), "^", _RECOVERY),
        ("back, but no recovery", next(returns), "o", _OTHER),
        ("better pair, no trigger", next(returns), "s", _SWITCH),
    ):
        if len(x):
            layer = 3 if label == "trigger" else 2
            axes.plot(x, y, marker, color=colour, markersize=marker_size, label=label, zorder=layer)
    axes.set_xlabel("Time (s)")


def stamped_figure(height: float, origin: str) -> Figure:
    figure = Figure((10, height), dpi=110, layout="constrained")
    figure.suptitle(origin, x=0.995, ha="right", fontsize=8, color="#666666", parse_math=False)
    return figure

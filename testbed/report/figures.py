"""The figure of a link's SNR over time, and the blank figure on which all the others start."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from testbed.report.digest import SnrHistory

_DETAIL_S = 10.0
_LINE = "#33566e"
_TRIGGER = "#d55e00"
_RECOVERY = "#009e73"
_OTHER = "#999999"
_MOVE = "#56b4e9"
_COLOUR_BLIND_SAFE = ("#0072b2", "#e69f00", "#777777", "#cc79a7", "#009e73", "#56b4e9", "#d55e00")
SCHEME_COLOURS = (*_COLOUR_BLIND_SAFE, "#8c564b", "#b5b000", "#6a3d9a", "#000000")


def snr_over_time(timeline: SnrHistory, origin: str) -> Figure:
    """Draw the serving pair's SNR through a phase, beside a closer look at its first trigger."""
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
        for links in (timeline.recoveries, timeline.other_returns, timeline.moves)
    )
    for label, (x, y), marker, colour in (
        ("not detected", (time_s[lost], snr_db[lost]), "x", _LINE),
        ("trigger", (time_s[fired], snr_db[fired]), "v", _TRIGGER),
        ("recovery", next(returns), "^", _RECOVERY),
        ("back, but no recovery", next(returns), "o", _OTHER),
        ("move with no trigger", next(returns), "s", _MOVE),
    ):
        if len(x):
            layer = 3 if label == "trigger" else 2
            size = marker_size * (0.6 if colour == _MOVE else 1)  # there may be several a second
            axes.plot(x, y, marker, color=colour, markersize=size, label=label, zorder=layer)
    axes.set_xlabel("Time (s)")


def stamped_figure(height: float, origin: str) -> Figure:
    """Return an empty figure, `height` inches tall, that says where its data came from."""
    figure = Figure((10, height), dpi=110, layout="constrained")
    figure.suptitle(origin, x=0.995, ha="right", fontsize=8, color="#666666", parse_math=False)
    return figure

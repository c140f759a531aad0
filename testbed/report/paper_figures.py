"""The paper's Figures 6 to 9, from the result of a `paper` run."""

from itertools import cycle
from typing import Any

from matplotlib.figure import Figure

from testbed.report.figures import SCHEME_COLOURS, stamped_figure


def prediction(result: dict[str, Any]) -> Figure:
    """Plot Figures 6 and 7: the predicted against the true beam index, and the training loss."""
    figure = stamped_figure(3.2, f"{result['series']}; no radio backend")
    indices, losses = figure.subplots(1, 2, width_ratios=(2, 1))
    indices.plot(result["true"], drawstyle="steps-mid", color="#999999", lw=3, label="true")
    indices.plot(result["predicted"], drawstyle="steps-mid", color="#0072b2", label="predicted")
    indices.set(xlabel="Ten-minute slot, held out", ylabel="Beam index", title="Figure 6")
    indices.legend(frameon=False)
    losses.semilogy(range(1, len(result["loss"]) + 1), result["loss"], color="#0072b2")
    losses.set(xlabel="Epoch", ylabel="Training MSE, scaled", title="Figure 7")
    return figure


def recovery(by_beams: dict[str, Any], claims: dict[str, Any], origin: str) -> Figure:
    """Plot Figures 8 and 9: each scheme's time and energy a trigger, by the number of beams."""
    figure = stamped_figure(4.6, origin)
    beams = [int(count) for count in by_beams]
    panels = (
        ("time_s", "Probing time a trigger (ms)", "Figure 8"),
        ("energy_j", "Modelled energy a trigger, with upkeep (mJ)", "Figure 9"),
    )
    for axes, (key, label, title) in zip(figure.subplots(1, 2), panels, strict=True):
        for name, colour in zip(by_beams[str(beams[0])], cycle(SCHEME_COLOURS)):
            values = [1000 * (each[name][key] or float("nan")) for each in by_beams.values()]
            style = ":" if name == "oracle" else "o-"  # it must not hide a scheme that equals it
            axes.loglog(beams, values, style, color=colour, label=name, markersize=4)
            if name in claims:
                axes.plot(1.2 * beams[-1], 1000 * claims[name][key], "*", color=colour, ms=11)
        axes.plot([], [], "*", color="black", ms=11, fillstyle="none", label="the paper's claim")
        axes.set(xlabel="Beams at each end", ylabel=label, title=title)
        axes.set_xticks(beams, list(by_beams))
        axes.set_xticks([], minor=True)
    figure.legend(*axes.get_legend_handles_labels(), loc="outside right center", frameon=False)
    return figure

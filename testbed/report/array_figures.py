"""Figures of a calibration table and of beam patterns."""

from typing import Any

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from testbed.calibration.table import CalibrationTable
from testbed.report.figures import stamped_figure

_DEPTH_DB = -30
_MOST_BEAMS = 16
_STYLES: dict[str, dict[str, Any]] = {
    "predicted": {"color": "black", "linestyle": "--", "linewidth": 0.9, "zorder": 3},
    "before": {"color": "#d55e00", "linewidth": 1.2},
    "after": {"color": "#0072b2", "linewidth": 1.8},
}
_LABELS = {"predicted": "predicted", "before": "without calibration", "after": "with calibration"}


def polar_patterns(result: dict[str, Any], origin: str) -> Figure:
    """Draw up to 16 beams of a `pattern` run: as predicted, and without and with calibration."""
    beams = result["beams"][:: -(-len(result["beams"]) // _MOST_BEAMS)]
    azimuth = np.radians(result["azimuth_deg"])
    columns = min(len(beams), 4)
    rows = -(-len(beams) // columns)
    figure = stamped_figure(0.6 + (2.7 if columns > 2 else 4.2) * rows, origin)
    order = np.append(azimuth.argsort(), azimuth.argmin())
    for place, beam in enumerate(beams, start=1):
        axes = figure.add_subplot(rows, columns, place, projection="polar")
        for name in (each for each in _STYLES if each in beam):
            level_db = np.maximum(beam[name]["level_db"], _DEPTH_DB)
            axes.plot(azimuth[order], level_db[order], label=_LABELS[name], **_STYLES[name])
        axes.set(ylim=(_DEPTH_DB, 3), yticks=[-20, -10, 0])
        title = f"Beam {beam['beam']}, aimed at {beam['aim_deg']:g}°"
        if aim_deg := beam.get("aim_elevation_deg"):  # older runs do not have it
            title += f"\nand {aim_deg:g}° of elevation"
        axes.set_title(title, fontsize=10)
        axes.tick_params(labelsize=7, pad=0)
    figure.legend(
        *axes.get_legend_handles_labels(), loc="outside lower center", ncols=3, frameon=False
    )
    return figure


def channel_errors(table: CalibrationTable, origin: str) -> Figure:
    """Draw each channel's phase and gain error with its 95% interval, and any gain curve."""
    figure = stamped_figure(3.0, origin)
    phases, gains, *curves = figure.subplots(1, 3 if table.gain_curve else 2)
    numbers = [number for number, each in enumerate(table.channels) if each.state == "ok"]
    for axes, field, label in (
        (phases, "phase{}_deg", "Phase error (°)"),
        (gains, "gain{}_db", "Gain error (dB)"),
    ):
        values, stds = (
            np.array(
                [getattr(table.channels[number], field.format(part)) or 0 for number in numbers]
            )
            for part in ("", "_std")
        )
        axes.errorbar(
            numbers, values, 1.96 * stds, fmt="o", markersize=3, capsize=2, color="#0072b2"
        )
        axes.set(xlabel="Channel", ylabel=label, xlim=(-0.7, len(table.channels) - 0.3))
        axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    for axes in curves:
        asked_db = [0, *(point.asked_db for point in table.gain_curve)]
        axes.plot(
            asked_db,
            [0, *(p.made_db - p.asked_db for p in table.gain_curve)],
            "o-",
            label="gain error (dB)",
        )
        axes.plot(
            asked_db, [0, *(p.phase_deg for p in table.gain_curve)], "s-", label="phase shift (°)"
        )
        axes.set_xlabel("Gain asked for (dB)")
        axes.legend(frameon=False, fontsize=8)
    return figure

"""Figures of what a script measured and recorded."""

import math
from array import array
from collections import defaultdict

import numpy as np
from matplotlib.figure import Figure

from testbed.core.config import Bench
from testbed.core.events import Captured, Event, Probes, Recorded
from testbed.core.readings import SPOILT
from testbed.report.figures import SCHEME_COLOURS, stamped_figure
from testbed.runs.script_tables import Pointing, number

# What a script's readings may be drawn against, in order of preference.
_AXES = {
    "turntable_deg": "Turntable (degrees)",
    "rail": "Position on the rail",
    "ms_deg": "MS azimuth (degrees)",
    "bs_deg": "BS azimuth (degrees)",
    "ms_elevation_deg": "MS elevation (degrees)",
    "bs_elevation_deg": "BS elevation (degrees)",
}
_MOST_CURVES = 8
_MOST_PANELS = 4


class ScriptDigest:
    """An event consumer, which keeps a script's readings as columns and its records by name."""

    def __init__(self, bench: Bench) -> None:
        self.readings = defaultdict[str, "array[float]"](lambda: array("d"))
        self.records = defaultdict[str, list[Recorded]](list)
        self.captures = 0
        self._pointing = Pointing(bench)

    def __call__(self, event: Event) -> None:
        """Keep what the report shows of this event."""
        self._pointing(event)
        self.captures += isinstance(event, Captured)
        if isinstance(event, Recorded):
            self.records[event.name].append(event)
        elif isinstance(event, Probes) and event.purpose == "script":
            for each in event.readings():
                if each.status not in (*SPOILT, "clipped"):  # those were retaken, or say nothing
                    row = {"time_s": each.time_s, "snr_db": number(each.snr_db)}
                    for key, value in (row | self._pointing.columns(each.pair)).items():
                        self.readings[key].append(value)


def measurements(digest: ScriptDigest, origin: str) -> Figure:
    """Draw SNR against the setting that the script varied most, or against time if none."""
    columns = {key: np.array(values) for key, values in digest.readings.items()}
    counts = {key: len(np.unique(columns[key][np.isfinite(columns[key])])) for key in _AXES}
    varied = sorted((key for key in _AXES if counts[key] > 1), key=lambda key: -counts[key])
    across, *others = varied or ["time_s"]
    if np.isnan(columns[across]).any():  # some readings, such as those on weights, have no angle
        across, others = "time_s", []
    x, snr_db = columns[across], columns["snr_db"]
    settings = np.column_stack([np.zeros(len(x)), *(np.nan_to_num(columns[key]) for key in others)])
    curves, curve_of = np.unique(settings, axis=0, return_inverse=True)
    figure = stamped_figure(3.4, origin)
    axes = figure.subplots()
    if len(curves) > _MOST_CURVES:
        axes.plot(x, snr_db, ".", color=SCHEME_COLOURS[0], markersize=3)
    for at, (_, *values) in enumerate(curves if len(curves) <= _MOST_CURVES else ()):
        rows = np.flatnonzero(curve_of == at)
        rows = rows[x[rows].argsort(kind="stable")]
        label = ", ".join(f"{key} {value:g}" for key, value in zip(others, values, strict=True))
        style = ".-" if len(np.unique(x[rows])) == len(rows) else "."
        axes.plot(x[rows], snr_db[rows], style, color=SCHEME_COLOURS[at], label=label or None)
    if (lost := np.isnan(snr_db)).any():
        floor_db = min(np.nanmin(snr_db, initial=0), -8) - 2
        axes.plot(x[lost], np.full(lost.sum(), floor_db), "kx", markersize=4, label="not detected")
    axes.set(xlabel=_AXES.get(across, "Time (s)"), ylabel="SNR (dB)")
    axes.grid(alpha=0.3)
    if axes.get_legend_handles_labels()[0]:
        figure.legend(loc="outside right center", frameon=False, fontsize=8)
    return figure


def numeric_columns(records: list[Recorded]) -> list[str]:
    """Give the columns of these records that hold numbers and no text."""
    cells = [cell for each in records for cell in each.values.items() if cell[1] is not None]
    texts = {key for key, value in cells if isinstance(value, str)}
    return list(dict.fromkeys(key for key, _ in cells if key not in texts))


def recorded(records: list[Recorded], origin: str) -> Figure:
    """Draw a record's numbers against its first, or against time if it has only one."""
    columns = {
        key: np.array([each.values.get(key, math.nan) for each in records], float)
        for key in numeric_columns(records)[: 1 + _MOST_PANELS]
    }
    if len(columns) == 1:
        columns = {"time_s": np.array([each.time_s for each in records]), **columns}
    across, *drawn = columns
    figure = stamped_figure(3.0, origin)
    steps = np.diff(columns[across])
    style = ".-" if (steps > 0).all() or (steps < 0).all() else "."
    for axes, key in zip(figure.subplots(1, len(drawn), squeeze=False)[0], drawn, strict=True):
        axes.plot(columns[across], columns[key], style, color=SCHEME_COLOURS[0])
        axes.set(xlabel=across, ylabel=key)
        axes.grid(alpha=0.3)
    return figure

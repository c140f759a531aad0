"""Figures of what a script measured and recorded."""

import math
import re
from array import array
from collections import defaultdict

import numpy as np
from matplotlib.figure import Figure

from testbed.core.config import Bench
from testbed.core.events import (
    Captured,
    Event,
    PhaseEnded,
    PhaseStarted,
    Probes,
    Recorded,
    SweepStarted,
)
from testbed.core.interfaces import Real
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
        # For each sweep outside a hold: its time, the positioners, and its best SNR.
        self.sweeps: list[dict[str, float]] = []
        self._is_holding = False
        self._pointing = Pointing(bench)

    def __call__(self, event: Event) -> None:
        """Keep what the report shows of this event."""
        self._pointing(event)
        self.captures += isinstance(event, Captured)
        if isinstance(event, Recorded):
            self.records[event.name].append(event)
        elif isinstance(event, PhaseStarted | PhaseEnded):
            self._is_holding = isinstance(event, PhaseStarted)
        elif self._is_holding:
            return
        elif isinstance(event, SweepStarted):
            self.sweeps.append(
                {"time_s": event.time_s, "snr_db": math.nan, **self._pointing.positions}
            )
        elif isinstance(event, Probes) and event.purpose in ("sweep", "access"):
            heard = [each for each in event.snr_db if each is not None]
            self.sweeps[-1]["snr_db"] = np.fmax(
                self.sweeps[-1]["snr_db"], max(heard, default=math.nan)
            )
        elif isinstance(event, Probes):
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
        style = ".-" if 2 * len(np.unique(x[rows])) > len(rows) else "."  # not for repeats
        axes.plot(x[rows], snr_db[rows], style, color=SCHEME_COLOURS[at], label=label or None)
    if (lost := np.isnan(snr_db)).any():
        floor_db = min(np.nanmin(snr_db, initial=0), -8) - 2
        axes.plot(x[lost], np.full(lost.sum(), floor_db), "kx", markersize=4, label="not detected")
    axes.set(xlabel=_AXES.get(across, "Time (s)"), ylabel="SNR (dB)")
    axes.grid(alpha=0.3)
    if axes.get_legend_handles_labels()[0]:
        figure.legend(loc="outside right center", frameon=False, fontsize=8)
    return figure


def best_of_sweeps(digest: ScriptDigest, origin: str) -> Figure:
    """Draw each sweep's best SNR against the positioner that moved, or against time."""
    columns = {key: np.array([each[key] for each in digest.sweeps]) for key in digest.sweeps[0]}
    moved = (key for key in _AXES if key in columns and np.ptp(columns[key]) > 0)
    across = next(moved, "time_s")
    order = columns[across].argsort(kind="stable")
    figure = stamped_figure(3.0, origin)
    axes = figure.subplots()
    axes.plot(columns[across][order], columns["snr_db"][order], ".-", color=SCHEME_COLOURS[0])
    axes.set(xlabel=_AXES.get(across, "Time (s)"), ylabel="SNR of the best pair (dB)")
    axes.grid(alpha=0.3)
    return figure


def plottable(records: list[Recorded]) -> dict[str, Real]:
    """Give the values that have two or more numbers. A list is a matrix, with a row a record."""
    cells = [cell for each in records for cell in each.values.items() if cell[1] is not None]
    texts = {key for key, value in cells if isinstance(value, str)}
    keys = dict.fromkeys(key for key, _ in cells if key not in texts)
    groups = defaultdict[str, list[str]](list)
    for key in keys:
        stem = re.sub(r"_\d+$", "", key)
        groups[stem if f"{stem}_0" in keys and stem not in keys else key].append(key)
    values = {
        name: np.array([[each.values.get(key) for key in group] for each in records], float)
        for name, group in groups.items()
    }
    return {name: each for name, each in values.items() if np.isfinite(each).sum() > 1}


def recorded(records: list[Recorded], origin: str) -> Figure:
    """Draw a record's numbers against the first that moves in even steps, or else against time.

    A list is drawn against its index, with a curve for each record.
    """
    values = plottable(records)
    stepped = (name for name, each in values.items() if len(values) > 1 and _is_stepped(each))
    across = next(stepped, "time_s")
    x = values.pop(across, np.array([[each.time_s] for each in records]))[:, 0]
    figure = stamped_figure(3.0, origin)
    panels = figure.subplots(1, min(len(values), _MOST_PANELS), squeeze=False)[0]
    for axes, (name, rows) in zip(panels, values.items(), strict=False):
        if rows.shape[1] > 1:
            axes.plot(rows[:_MOST_CURVES].T, ".-")
        else:
            style = ".-" if abs(np.sign(np.diff(x)).sum()) == len(x) - 1 else "."
            axes.plot(x, rows, style, color=SCHEME_COLOURS[0])
        axes.set(xlabel="index" if rows.shape[1] > 1 else across, ylabel=name)
        axes.grid(alpha=0.3)
    return figure


def _is_stepped(rows: Real) -> bool:
    """Whether this looks like a setting that a loop went through, and not like a measurement."""
    if rows.shape[1] > 1 or np.isnan(rows).any():
        return False
    steps = np.diff(np.unique(rows))
    return bool(
        len(steps)
        and np.allclose(steps / steps.min(), np.round(steps / steps.min()), 0, 1e-3)
        and steps.max() < 10 * steps.min()
    )

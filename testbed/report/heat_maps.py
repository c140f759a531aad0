"""Heat maps of sweeps: the SNR of every pair of beams, with both axes in degrees."""

from itertools import accumulate, pairwise

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from testbed.core.interfaces import Index, Real
from testbed.core.sweeps import Sweep
from testbed.phy.codebook import Codebook, Codebooks
from testbed.report.figures import stamped_figure
from testbed.report.first_access import AccessMap

# Elevations that were worked out from patterns scatter by about this much within one row of beams.
_SAME_ELEVATION_DEG = 3
_MOST_BLOCKS = 9


def heat_maps(sweeps: dict[str, Sweep], codebooks: Codebooks, origin: str) -> Figure:
    """Draw one map for each titled sweep."""
    maps = {title: sweep.levels_db() for title, sweep in sweeps.items()}
    found = np.concatenate([levels[np.isfinite(levels)] for _, levels in maps.values()])
    low, high = (found.min(), max(found.max(), found.min() + 1)) if found.size else (0, 1)
    colours = colormaps["viridis"].with_extremes(under="#d9d9d9", bad="white")
    has_rows = any(np.ptp(each.elevation_deg) > _SAME_ELEVATION_DEG for each in codebooks)
    # A map with several elevations needs the page's whole width.
    rows, columns = (len(maps), 1) if has_rows else (1, len(maps))
    figure = stamped_figure(5.6 * rows if has_rows else 4.2, origin)
    panels = figure.subplots(rows, columns, squeeze=False).ravel()
    for axes, (title, (first, levels)) in zip(panels, maps.items(), strict=True):
        bs, ms = (
            _BeamAxis(node, codebook, range(start, start + count))
            for node, codebook, start, count in zip(
                ("BS", "MS"), codebooks, first, levels.shape, strict=True
            )
        )
        in_order = levels[np.ix_(bs.order, ms.order)]
        shown = np.maximum(in_order, low - 10).T
        image = axes.imshow(shown, colours, vmin=low, vmax=high, origin="lower", aspect="auto")
        bs.label(axes, "x", most_ticks=18 // columns)
        ms.label(axes, "y", most_ticks=18 if has_rows else 9)
        best = ": no PSS"
        if np.isfinite(levels).any():
            x, y = map(int, np.unravel_index(np.nanargmax(in_order), in_order.shape))
            axes.plot(x, y, "o", color="red", fillstyle="none", markersize=11, clip_on=False)
            space = " " if columns == 1 else "\n"
            pair = f"{bs.describe(x)}{space}and {ms.describe(y)}"
            best = f"\nbest: {np.nanmax(levels):.1f} dB on {pair}"
        sweep = sweeps[title]
        extent = "" if sweep.is_whole else ", unfinished"
        extent = f", {sweep.coverage}" if isinstance(sweep, AccessMap) else extent
        axes.set_title(f"{title}, at {sweep.time_s:.2f} s{extent}{best}", fontsize=9)
    label = "SNR (dB); grey is not detected"
    if any(isinstance(sweep, AccessMap) for sweep in sweeps.values()):
        label += ",\nand white is not probed"
    figure.colorbar(image, ax=panels, aspect=20 * rows, label=label, extend="min")
    return figure


class _BeamAxis:
    """One node's beams along an axis: a block for each elevation, in order of azimuth within it."""

    def __init__(self, node: str, codebook: Codebook, beams: range) -> None:
        self._node = node
        self._beams = beams
        self._azimuth_deg, self._elevation_deg = codebook.directions_deg[beams].T
        self._blocks = [
            block[self._azimuth_deg[block].argsort(kind="stable")]
            for block in _by_elevation(self._elevation_deg)
        ]
        self.order = np.concatenate(self._blocks)

    def describe(self, cell: int) -> str:
        at = self.order[cell]
        elevation = f", el {_degrees(self._elevation_deg[at])}" if self._elevation_deg.any() else ""
        azimuth = _degrees(self._azimuth_deg[at])
        return f"{self._node} beam {self._beams[at]} (az {azimuth}{elevation})"

    def label(self, axes: Axes, name: str, most_ticks: int) -> None:
        """Put azimuths along one side of the map, and any elevations along the opposite side."""
        axis = axes.xaxis if name == "x" else axes.yaxis
        edges = [0, *accumulate(map(len, self._blocks))]
        ticks = [
            start + cell
            for start, end in pairwise(edges)
            for cell in _ticks(end - start, most_ticks * (end - start) / edges[-1], len(edges) > 2)
        ]
        labels = [_degrees(each) for each in self._azimuth_deg[self.order[ticks]]]
        axis.set_ticks(ticks, labels, fontsize=8)
        if len(self._blocks) == 1:
            elevation = self._elevations(self.order)
            remark = "" if elevation == "0°" else f", at {elevation} of elevation"
            axis.set_label_text(f"{self._node} azimuth (degrees){remark}")
            return
        lowest, highest = map(_degrees, (self._azimuth_deg.min(), self._azimuth_deg.max()))
        axis.set_label_text(f"{self._node} azimuth (degrees), {lowest} to {highest} in each block")
        for edge in edges[1:-1]:
            (axes.axvline if name == "x" else axes.axhline)(edge - 0.5, color="black", linewidth=1)
        opposite = (
            axes.secondary_xaxis("top").xaxis
            if name == "x"
            else axes.secondary_yaxis("right").yaxis
        )
        middles = [(start + end - 1) / 2 for start, end in pairwise(edges)]
        opposite.set_ticks(middles, map(self._elevations, self._blocks), fontsize=8)
        opposite.set_tick_params(length=0)
        opposite.set_label_text(f"{self._node} elevation (degrees)")

    def _elevations(self, block: Index) -> str:
        lowest, highest = self._elevation_deg[block].min(), self._elevation_deg[block].max()
        if highest - lowest < 1:
            return _degrees(round(np.median(self._elevation_deg[block]), 1))
        return f"{lowest:z.0f} to {highest:z.0f}°"


def _by_elevation(elevation_deg: Real) -> list[Index]:
    """Split beams into blocks of like elevation, from the lowest to the highest."""
    order = elevation_deg.argsort(kind="stable")
    gaps = np.diff(elevation_deg[order])
    counts = np.unique(elevation_deg, return_counts=True)[1]
    if counts.min() == counts.max() > 1:  # a grid's rows stay apart, however close and many
        return np.split(order, len(counts))
    cuts = np.flatnonzero(gaps > _SAME_ELEVATION_DEG) + 1
    blocks = np.split(order, cuts)
    if len(blocks) > _MOST_BLOCKS or any(np.ptp(elevation_deg[each]) > 20 for each in blocks):
        return np.array_split(order, min(round(len(order) ** 0.5), 5))  # there are no clear rows
    return list(blocks)


def _ticks(count: int, most: float, has_neighbours: bool) -> range:
    """Choose evenly spaced cells to label. Labels keep clear of a neighbouring block's."""
    least_step = max(int(np.ceil(count / max(most, 1))), 1)
    if count % 2 or has_neighbours:
        middle = count // 2
        margin = least_step // 2 if has_neighbours else 0
        reach = max(count - 1 - middle - margin, 0) // least_step * least_step
        return range(middle - reach, middle + reach + 1, least_step)
    # A step that divides the count gives a ring round numbers, such as 0, 45 and 90.
    steps = (step for step in range(least_step, 2 * least_step) if count % (4 * step) == 0)
    return range(0, count, next(steps, least_step))


def _degrees(angle: float) -> str:
    return f"{round(angle, 1) + 0.0:g}°".replace("-", "\N{MINUS SIGN}")

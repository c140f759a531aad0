"""Draws a followed run in characters. It is legible without colour, and on 80 x 24."""

import math
from itertools import islice
from typing import Any

import numpy as np
from rich.console import Group, RenderableType
from rich.panel import Panel
from rich.table import Table
from rich.text import Text

from testbed.core.readings import NO_BEAM
from testbed.core.sweeps import Sweep
from testbed.core.text import printable
from testbed.report.first_access import AccessMap
from testbed.report.follower import Follower
from testbed.report.score_tables import probe_time

_SHADES, _PLAIN_SHADES = " ·░▒▓█", " .:+*#"
_COLOURS = ("default", "blue", "cyan", "green", "yellow", "bright_yellow")
_AXIS = 7  # columns


def screen(follower: Follower, width: int, height: int, plain: bool) -> RenderableType:
    """Draw the run for a terminal of this size. `plain` keeps to ASCII."""
    state, rows = follower.state(), max((height - 15) // 2, 3)
    heading = f"{follower.run.bench.name}: {state['doing']} at {state['time_s']:.1f} s"
    origin = f"{state['origin'] or 'starting'} ({state['backend']} backend)"
    lines = Table.grid(expand=True, padding=(0, 1))
    lines.add_column(no_wrap=True, overflow="crop", ratio=1)
    lines.add_column(no_wrap=True, justify="right")
    lines.add_row(_text(heading, "bold"), _text(f"{state['status']}, {origin}"))
    parts: list[RenderableType] = [lines]
    if follower.levels:
        snr = "no PSS" if state["snr_db"] is None else f"{state['snr_db']:.1f} dB"
        pair = "BS {bs}, MS {ms}".format(**state["serving"]) if state["serving"] else "nothing"
        if follower.measured:
            bs, ms = ("no stored beam" if each == NO_BEAM else each for each in follower.measured)
            title = f"Measured BS {bs}, MS {ms}: {snr}"
        else:
            title = f"Serving {pair}: {snr}, threshold {state['threshold_db']:.1f} dB"
        parts.append(_panel(title, _chart(list(follower.levels), width - 4, rows, plain)))
    if follower.sweep:
        parts.append(
            _heat_map(follower.sweep, width - 4, rows * (2 - bool(follower.levels)), plain)
        )
    return Group(*parts, *_tally(follower, state))


def _tally(follower: Follower, state: dict[str, Any]) -> list[Text]:
    moves = f"{state['moves']} moves with no trigger, " if state["moves"] else ""
    counts = f"{state['recoveries']} recoveries, {moves}{state['faults']} faults"
    counts += f", {state['probes']} probes"
    counts += "".join(f", {name} at {at:g}" for name, at in follower.positions.items())
    lines = [_text(counts)]
    for record in reversed(follower.records):
        values = " ".join(
            f"{key}={format(value, '.6g' if isinstance(value, float) else '')}"
            for key, value in islice(record.values.items(), 12)
        )
        lines.append(_text(f"{record.time_s:9.2f} s  {record.name}: {values}"))
    if state["outage"] is not None:
        cost = "" if not state["triggers"] else f" of {state['probes_per_trigger']:.1f} probes"
        link = (
            f"outage {state['outage']:.1%}, net {state['mean_se']:.2f} bit/s/Hz, "
            f"{state['triggers']} triggers{cost}, {probe_time({'': state})} a probe"
        )
        lines.insert(0, _text(link, "bold"))
    for each in reversed(follower.recent):
        lines.append(_text(f"{each.time_s:9.2f} s  {each.outcome}, probes: {each.probes}"))
    for fault in reversed(follower.faults):
        lines.append(_text(f"{fault.time_s:9.2f} s  fault: {fault.message}", "red"))
    if error := follower.run.manifest.error:
        lines.append(_text(error, "red"))
    return lines


def _chart(levels: list[tuple[float, float]], width: int, rows: int, plain: bool) -> Text:
    levels = levels[-max(width - _AXIS, 1) :]
    known = [each for pair in levels for each in pair if math.isfinite(each)] or [0.0]
    low, high = min(known) - 1, max(known) + 1
    step_db, chart = (high - low) / rows, Text(no_wrap=True)
    for row in reversed(range(rows)):
        chart.append(f"{low + (row + 0.5) * step_db:{_AXIS - 1}.1f} ", "dim")
        for snr_db, threshold_db in levels:
            if (max(snr_db, low) - low) // step_db == row:
                is_bad = snr_db < threshold_db
                chart.append("x" if is_bad else "*" if plain else "•", "red" if is_bad else "green")
            else:
                chart.append("-" if 0 <= (threshold_db - low) / step_db - row < 1 else " ", "dim")
        chart.append("\n" * bool(row))
    return chart


def _heat_map(sweep: Sweep, width: int, rows: int, plain: bool) -> Panel:
    first, levels = sweep.levels_db()
    levels, title = np.nan_to_num(levels, nan=-np.inf, neginf=-np.inf), "no PSS"
    found = levels[np.isfinite(levels)]
    low, high = (found.min(), found.max()) if found.size else (0, 0)
    if found.size:
        bs, ms = np.add(np.unravel_index(levels.argmax(), levels.shape), first)
        title = f"best BS {bs}, MS {ms}; {low:.0f} to {high:.0f} dB"
    # A cell shows the strongest of the pairs that it covers.
    columns = max(width - _AXIS, 1)
    starts = [
        np.arange(0, size, -(-size // most))
        for size, most in zip(levels.shape, (columns, rows), strict=True)
    ]
    cells = np.maximum.reduceat(np.maximum.reduceat(levels, starts[0]), starts[1], axis=1)
    shades = np.where(cells >= low, 1 + (cells.clip(low) - low) * 4.99 // (high - low or 1), 0)
    picture, each = Text(no_wrap=True), max(columns // len(starts[0]), 1)
    for row in reversed(range(len(starts[1]))):
        picture.append(f"MS {first.ms + starts[1][row]:<{_AXIS - 3}}", "dim")
        for shade in shades[:, row].astype(int).tolist():
            picture.append((_PLAIN_SHADES if plain else _SHADES)[shade] * each, _COLOURS[shade])
        picture.append("\n" * bool(row))
    across = f"BS beams {first.bs} to {first.bs + len(levels) - 1}"
    if isinstance(sweep, AccessMap):
        title = f"First access at {sweep.time_s:.1f} s: {title}"
        return _panel(title, picture, f"{across}; read {sweep.coverage}")
    return _panel(f"Sweep at {sweep.time_s:.1f} s: {title}", picture, across)


def _panel(title: str, inside: Text, below: str = "") -> Panel:
    return Panel(inside, title=Text(title), title_align="left", subtitle=Text(below) or None)


def _text(words: str, style: str = "") -> Text:
    return Text(" ".join(printable(words).splitlines()), style, no_wrap=True, overflow="crop")

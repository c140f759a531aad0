"""The `pattern` procedure, which measures beams' patterns in azimuth."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, Literal

import numpy as np

from testbed.bench.antenna_range import (
    AntennaRange,
    Ask,
    node_named,
    open_range,
    range_of,
    surveyed,
)
from testbed.bench.backends import backend_of
from testbed.bench.calibration_tables import require_serial, table_of
from testbed.calibration.beam_shape import shape_of
from testbed.calibration.correction import corrected, correction_for
from testbed.calibration.readings import batch_of
from testbed.calibration.table import AZIMUTH
from testbed.core.config import Bench
from testbed.core.errors import bad_value
from testbed.core.events import Emit, Progress, ignore
from testbed.core.interfaces import Complex, Real
from testbed.phy.codebook import Codebook

_SAME_ROW_DEG = 3


def pattern(
    bench: Bench,
    node: str,
    *,
    beams: Sequence[int] | Literal["all"] | None = None,
    step_deg: int | None = None,
    out: str | Path | None = None,
    on_event: Emit = ignore,
    ask: Ask | None = None,
) -> dict[str, Any]:
    """Measure beams' patterns by turning a node's array once round.

    Each beam is read without the node's calibration table, and with it if there is one. The
    patterns are cuts at the elevation of the other node, which is the probe. A run of all the
    beams can be named as the array's `patterns`.
    """
    end = node_named(bench, node)
    bench = surveyed(bench, end)
    array = bench.station(end).array
    range_ = range_of(bench, end)
    table = table_of(bench, end)
    codebook = Codebook.of(array, bench.signal.carrier_hz)
    asked = range(array.beam_count) if beams == "all" else beams
    chosen = list(dict.fromkeys(asked or _usual_beams(codebook, range_.elevation_deg)))
    if not all(0 <= beam < array.beam_count for beam in chosen):
        remedy = f"give all, or name beams from 0 to {array.beam_count - 1}"
        raise bad_value(bench.source, "--beams", chosen, remedy)
    if step_deg is None:
        # A ring's power pattern has at most 2 N ripples, which takes 4 N samples.
        step_deg = max(min(5, 360 // (4 * array.elements)), 1)
    if not 1 <= step_deg <= 45:
        raise bad_value(bench.source, "--step-deg", step_deg, "allowed 1 to 45")
    ideal = codebook.weights[chosen]
    versions = {"before": ideal}
    if table:
        versions["after"] = corrected(table, range_.geometry, ideal, correction_for(array))
    turns_deg = np.arange(0, 360, step_deg, dtype=float)
    with open_range(bench, end, "pattern", out, on_event, ask, turns=True) as antenna:
        session = antenna.session
        antenna.turn_to(0)
        antenna.meter.aim(np.random.default_rng(bench.seed))
        if table:
            serial = backend_of(bench).array_serial(end, session.mobile.devices)
            require_serial(bench, end, table, serial)
        measured_db = _measure(antenna, np.concatenate([*versions.values()]), turns_deg)
        turns_deg += (table and table.orientation_deg) or 0
        levels_db = dict(zip(versions, np.split(measured_db, len(versions)), strict=True))
        peaks_db = [*levels_db.values()][-1].max(axis=1, keepdims=True)
        predicted_db = 20 * np.log10(np.abs(ideal @ range_.direct(turns_deg).T) + 1e-9)
        curves = {name: each - peaks_db for name, each in levels_db.items()}
        curves["predicted"] = predicted_db - predicted_db.max(axis=1, keepdims=True)
        azimuth_deg = (range_.azimuth_deg - turns_deg) % 360
        aims_deg = codebook.directions_deg[chosen].tolist()
        session.journal.result = {
            **session.journal.labels(),
            "node": end,
            "table": table and str(bench.station(end).calibration.table),
            "azimuth": AZIMUTH,
            "azimuth_deg": azimuth_deg.round(2).tolist(),
            "elevation_deg": range_.elevation_deg,
            "beam_count": array.beam_count,
            "beams": [
                {"beam": beam, "aim_deg": aim[0], "aim_elevation_deg": aim[1]}
                | {"reference_db": round(float(peaks_db[row, 0] - peaks_db.max()), 2)}
                | {name: _curve(azimuth_deg, each[row], aim[0]) for name, each in curves.items()}
                for row, (beam, aim) in enumerate(zip(chosen, aims_deg, strict=True))
            ],
        }
    return session.journal.result


def _usual_beams(codebook: Codebook, elevation_deg: float) -> list[int]:
    """Four beams, spread out in azimuth, from those whose elevation is nearest the probe's."""
    off_deg = np.abs(codebook.elevation_deg - elevation_deg)
    row = np.flatnonzero(off_deg <= off_deg.min() + _SAME_ROW_DEG)
    row = row[codebook.azimuth_deg[row].argsort(kind="stable")]
    return [int(row[len(row) // 2 * quarter // 2]) for quarter in range(4)]


def _measure(antenna: AntennaRange, weights: Complex, turns_deg: Real) -> Real:
    """Return the level in dB on each row of `weights` at each turn, and turn the array back."""
    levels_db = []
    for turn_deg in turns_deg.tolist():
        antenna.session.emit(Progress(title="Measuring patterns", share=turn_deg / 360))
        antenna.turn_to(turn_deg)
        batch = batch_of("pattern", turn_deg, *antenna.powers(weights))
        antenna.session.emit(batch)
        # Against weights of unit norm, so that a taper is not taken for lost gain.
        levels_db.append(batch.power_db - 10 * np.log10(np.square(batch.amplitude).sum(axis=1)))
    antenna.turn_to(0)
    return np.array(levels_db).T


def _curve(azimuth_deg: Real, level_db: Real, aim_deg: float) -> dict[str, Any]:
    return {
        "peak_db": round(float(level_db.max()), 2),
        **shape_of(azimuth_deg, level_db, aim_deg),
        "level_db": level_db.astype(float).round(2).tolist(),
    }

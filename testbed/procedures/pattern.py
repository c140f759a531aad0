"""The `pattern` procedure."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from testbed.bench.antenna_range import Ask, node_named, open_range, range_of, surveyed
from testbed.bench.backends import backend_of
from testbed.bench.calibration_tables import require_serial, table_of
from testbed.calibration.beam_shape import shape_of
from testbed.calibration.correction import corrected
from testbed.calibration.readings import batch_of
from testbed.calibration.table import AZIMUTH
from testbed.core.config import Bench
from testbed.core.errors import bad_value
from testbed.core.events import Emit, Progress, ignore
from testbed.core.interfaces import Real
from testbed.phy.codebook import Codebook, beam_azimuths_deg

MAX_BEAMS = 16


def pattern(
    bench: Bench,
    node: str,
    *,
    beams: Sequence[int] | None = None,
    step_deg: int | None = None,
    out: str | Path | None = None,
    on_event: Emit = ignore,
    ask: Ask | None = None,
) -> dict[str, Any]:
    """Turn the array once round, reading each beam without its table and with it, if any."""
    end = node_named(bench, node)
    bench = surveyed(bench, end)
    array, range_, table = bench.station(end).array, range_of(bench, end), table_of(bench, end)
    chosen = _beams(bench, array.beam_count, beams)
    # A ring's power pattern has at most 2 N ripples, which takes 4 N samples.
    step_deg = max(min(5, 360 // (4 * array.elements)), 1) if step_deg is None else step_deg
    if not 1 <= step_deg <= 45:
        raise bad_value(bench.source, "--step-deg", step_deg, "allowed 1 to 45")
    ideal = Codebook.of(array, bench.signal.carrier_hz).weights[chosen]
    versions = {"before": ideal} | (
        {"after": corrected(table, range_.geometry, ideal)} if table else {}
    )
    turns_deg, rows = np.arange(0, 360, step_deg, dtype=float), []
    with open_range(bench, end, "pattern", out, on_event, ask, turns=True) as antenna:
        session = antenna.session
        antenna.turn_to(0)
        antenna.meter.aim(np.random.default_rng(bench.seed))
        if table:
            require_serial(
                bench, end, table, backend_of(bench).array_serial(end, session.mobile.devices)
            )
        for turn_deg in turns_deg.tolist():
            session.emit(Progress(title="Measuring patterns", share=turn_deg / 360))
            antenna.turn_to(turn_deg)
            batch = batch_of(
                "pattern", turn_deg, *antenna.powers(np.concatenate([*versions.values()]))
            )
            session.emit(batch)
            # Against weights of unit norm, so that a taper is not taken for lost gain.
            rows.append(batch.power_db - 10 * np.log10(np.square(batch.amplitude).sum(axis=1)))
        antenna.turn_to(0)
        turns_deg += (table and table.orientation_deg) or 0
        levels_db = dict(zip(versions, np.split(np.array(rows).T, len(versions)), strict=True))
        peaks_db = [*levels_db.values()][-1].max(axis=1, keepdims=True)
        predicted_db = 20 * np.log10(np.abs(ideal @ range_.direct(turns_deg).T) + 1e-9)
        curves = {name: each - peaks_db for name, each in levels_db.items()}
        curves["predicted"] = predicted_db - predicted_db.max(axis=1, keepdims=True)
        azimuth_deg, aims_deg = (
            (range_.azimuth_deg - turns_deg) % 360,
            beam_azimuths_deg(array, array.beam_count),
        )
        session.journal.result = {
            **session.journal.labels(),
            "node": end,
            "table": table and str(bench.station(end).calibration.table),
            "azimuth": AZIMUTH,
            "azimuth_deg": azimuth_deg.round(2).tolist(),
            "beams": [
                {"beam": beam, "aim_deg": float(aims_deg[beam])}
                | {
                    name: _curve(azimuth_deg, each[row], aims_deg[beam])
                    for name, each in curves.items()
                }
                for row, beam in enumerate(chosen)
            ],
        }
    return session.journal.result


def _beams(bench: Bench, count: int, asked: Sequence[int] | None) -> list[int]:
    chosen = list(dict.fromkeys(asked or [count // 2 * quarter // 2 for quarter in range(4)]))
    if len(chosen) > MAX_BEAMS or not all(0 <= beam < count for beam in chosen):
        raise bad_value(
            bench.source, "--beams", chosen, f"name up to {MAX_BEAMS}, from 0 to {count - 1}"
        )
    return chosen


def _curve(azimuth_deg: Real, level_db: Real, aim_deg: float) -> dict[str, Any]:
    return {
        "peak_db": round(float(level_db.max()), 2),
        **shape_of(azimuth_deg, level_db, float(aim_deg)),
        "level_db": level_db.astype(float).round(2).tolist(),
    }

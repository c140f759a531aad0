"""The quick check of a calibration table."""

from pathlib import Path
from typing import Any

import numpy as np

from testbed.bench.antenna_range import node_named, open_range, range_of, surveyed
from testbed.bench.backends import backend_of
from testbed.bench.calibration_tables import require_serial, table_of
from testbed.calibration.check import compare
from testbed.calibration.readings import Readings
from testbed.calibration.recipe import Recipe
from testbed.calibration.routine import Routine
from testbed.core.config import Bench
from testbed.core.errors import bad_value
from testbed.core.events import Emit, Progress, ignore


def check_calibration(
    bench: Bench, node: str, *, out: str | Path | None = None, on_event: Emit = ignore
) -> dict[str, Any]:
    """Check, without turning it, that an array still matches its table.

    Only the elements that face the other node are seen.
    """
    end, recipe, readings = node_named(bench, node), Recipe(angles=1, precision_deg=4), Readings()
    if (table := table_of(bench, end)) is None:
        raise bad_value(bench.source, f"{end}.calibration.table", None, "name the table to check")
    bench = surveyed(bench, end)
    range_ = range_of(bench, end)
    with open_range(bench, end, "check", out, on_event, None, turns=False) as antenna:
        session = antenna.session
        session.emit(Progress(title="Checking", share=0))
        antenna.turn_to(0)
        antenna.meter.aim(np.random.default_rng(bench.seed))
        require_serial(
            bench, end, table, backend_of(bench).array_serial(end, session.mobile.devices)
        )
        session.emit(Progress(title="Checking", share=0.5))
        Routine(recipe, len(table.channels), antenna, readings, bench.seed, session.emit).measure(
            "check", 0
        )
        found = compare(table, range_, 0, *readings.at("check", 0))
        session.journal.result = {
            **session.journal.labels(),
            "ok": found["loss_db"] <= recipe.max_loss_db,
            "table": str(bench.station(end).calibration.table),
            "readings": len(readings),
            **found,
        }
    return session.journal.result

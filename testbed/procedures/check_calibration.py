"""The quick check of a calibration table."""

from pathlib import Path
from typing import Any

import numpy as np

from testbed.bench.calibration_tables import require_serial, serial_among, table_of
from testbed.bench.stand import node_named, open_stand, range_of, surveyed
from testbed.bench.timeline import Timeline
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
    """Whether the array, unturned, still matches its table. It sees what faces the probe."""
    end, recipe, readings = node_named(bench, node), Recipe(angles=1, precision_deg=4), Readings()
    if (table := table_of(bench, end)) is None:
        raise bad_value(bench.source, f"{end}.calibration.table", None, "name the table to check")
    timeline = Timeline(bench, still=True)
    bench = surveyed(bench, end, timeline)
    range_ = range_of(bench, end)
    with open_stand(bench, end, timeline, "check", out, on_event, None, turns=False) as stand:
        session = stand.session
        session.emit(Progress(title="Checking", share=0))
        stand.turn_to(0)
        stand.meter.aim(np.random.default_rng(bench.seed))
        require_serial(bench, end, table, serial_among(bench, end, session.mobile.devices))
        session.emit(Progress(title="Checking", share=0.5))
        Routine(recipe, len(table.channels), stand, readings, bench.seed, session.emit).measure(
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

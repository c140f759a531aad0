"""The `calibrate` procedure: measure, resume or fit again."""

import time
from collections.abc import Iterable
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

from testbed.bench.antenna_range import Ask, node_named, open_range, range_of, surveyed
from testbed.bench.backends import backend_of
from testbed.calibration.methods import METHODS
from testbed.calibration.readings import Readings
from testbed.calibration.readings_csv import read_csv, write_csv
from testbed.calibration.recipe import Recipe, load_recipe
from testbed.calibration.routine import Routine, planned_angles
from testbed.calibration.solver import solve
from testbed.calibration.table import (
    AZIMUTH,
    DIRECTIONS,
    FORMAT_VERSION,
    TABLE_FILE,
    CalibrationTable,
    connectors,
    save_table,
)
from testbed.core.board_config import Node
from testbed.core.config import Bench
from testbed.core.devices import Identity
from testbed.core.errors import InputError, TestbedError, bad_value
from testbed.core.events import Aimed, Emit, Event, Joined, Progress, ignore
from testbed.core.files import prepare_new_file
from testbed.core.toml_file import validate
from testbed.phy.codebook import geometry_id
from testbed.runs.reader import open_run
from testbed.runs.writer import RunWriter

READINGS_FILE = "readings.csv"


class _Earlier:
    """What an earlier calibration of this array left, whether or not it finished."""

    def __init__(self, folder: str | Path, bench: Bench, node: Node) -> None:
        self.run = open_run(folder)
        events = list(self.run.events())
        aimed = next((event for event in events if isinstance(event, Aimed)), None)
        if aimed is None or self.run.manifest.command != "calibrate":
            raise InputError(f"{folder}: holds no calibration readings; calibrate from the start")
        theirs = self.run.bench
        for field, found, wanted in (
            ("the node", aimed.node, node),
            ("signal.carrier_hz", theirs.signal.carrier_hz, bench.signal.carrier_hz),
            (
                "array.elements",
                theirs.station(node).array.elements,
                bench.station(node).array.elements,
            ),
            ("the wiring", theirs.station(node).wiring, bench.station(node).wiring),
        ):
            if found != wanted:
                raise bad_value(
                    folder, field, found, f"this calibration is for {wanted}, so give its run"
                )
        self.beam, self.recipe = aimed.beam, validate(Recipe, folder, aimed.recipe)
        self.readings, self.devices = Readings.of(events), _devices(events)
        self.serial = backend_of(theirs).array_serial(node, self.devices)


def calibrate(
    bench: Bench,
    node: str,
    *,
    recipe: str | Path | None = None,
    resume: str | Path | None = None,
    readings: str | Path | None = None,
    table: str | Path | None = None,
    out: str | Path | None = None,
    on_event: Emit = ignore,
    ask: Ask | None = None,
) -> dict[str, Any]:
    """Measure each element's gain and phase, and write a calibration table.

    `resume` continues an interrupted run. `readings` is a run or a CSV file to fit, with no boards.
    `ask` is called with a sentence whenever someone must turn the array by hand.
    """
    started_s, end = time.perf_counter(), node_named(bench, node)
    if resume and (readings or recipe):
        raise bad_value(
            bench.source, "--resume", str(resume), "it takes neither --readings nor --recipe"
        )
    bench = surveyed(bench, end)
    range_of(bench, end)
    source = resume or (readings if readings and Path(readings).is_dir() else None)
    earlier = _Earlier(source, bench, end) if source else None
    chosen = earlier.recipe if earlier and not recipe else load_recipe(recipe or "standard")
    if table:
        prepare_new_file(Path(table))
    if not readings:
        return _measure(bench, end, chosen, earlier, table, out, on_event, ask, started_s)
    given = earlier.readings if earlier else read_csv(Path(readings), len(connectors(bench, end)))
    _require_enough(readings, given, chosen, len(connectors(bench, end)))
    serial = earlier.serial if earlier else backend_of(bench).array_serial(end, {})
    if not serial:
        remedy = "give the serial number of the board that these readings are of"
        raise bad_value(bench.source, f"{end}.board.serial", None, remedy)
    with RunWriter(out, "calibrate", bench) as journal, threadpool_limits(1):
        journal.set_origin((earlier and earlier.run.manifest.origin) or "imported")
        write_csv(journal.folder / READINGS_FILE, given)
        facts = _facts(
            earlier.run.bench if earlier else bench, end, earlier.devices if earlier else {}
        )
        facts |= {"serial": serial} | ({"date": earlier.run.manifest.started} if earlier else {})
        _conclude(bench, end, chosen, given, facts, journal, table, started_s)
    return journal.result


def _measure(
    bench: Bench,
    node: Node,
    recipe: Recipe,
    earlier: _Earlier | None,
    table: str | Path | None,
    out: str | Path | None,
    on_event: Emit,
    ask: Ask | None,
    started_s: float,
) -> dict[str, Any]:
    station, readings = bench.station(node), earlier.readings if earlier else Readings()
    plan = planned_angles(recipe, station.array, range_of(bench, node).azimuth_deg)
    deepest_db = 0 if station.is_digital else station.array.gain_range_db
    levels_db = [level for level in recipe.gain_levels_db if -level <= deepest_db]
    with open_range(bench, node, "calibrate", out, on_event, ask, len(plan) > 1) as antenna:
        session, title = antenna.session, f"Calibrating the {node.upper()}"
        if earlier:
            # Copied first, so that this run too can be resumed with nothing lost.
            session.emit(Aimed(node=node, beam=earlier.beam, recipe=recipe.model_dump()))
            for batch in (each for batches in readings.batches.values() for each in batches):
                session.emit(batch)
            antenna.angle_deg = None if len(plan) > 1 else antenna.angle_deg
        else:
            antenna.turn_to(plan[0][1])
        beam = antenna.meter.aim(
            np.random.default_rng(bench.seed), earlier.beam if earlier else None
        )
        facts = _facts(bench, node, session.mobile.devices)
        if not earlier:
            session.emit(Aimed(node=node, beam=beam, recipe=recipe.model_dump()))
        elif earlier.serial != facts["serial"]:
            remedy = f"this board is {facts['serial']}, so calibrate it from the start"
            raise bad_value(earlier.run.folder, "the board", earlier.serial, remedy)
        routine = Routine(
            recipe, station.array.elements, antenna, readings, bench.seed, session.emit
        )
        routine.run(plan, levels_db, lambda share: session.emit(Progress(title=title, share=share)))
        session.mobile.leave()
        write_csv(session.journal.folder / READINGS_FILE, readings)
        try:
            _conclude(bench, node, recipe, readings, facts, session.journal, table, started_s)
        finally:
            antenna.turn_to(0)
    return session.journal.result


def _conclude(
    bench: Bench,
    node: Node,
    recipe: Recipe,
    readings: Readings,
    facts: dict[str, Any],
    journal: RunWriter,
    file: str | Path | None,
    started_s: float,
) -> None:
    solution = solve(readings, range_of(bench, node), recipe, connectors(bench, node))
    if solution.failures:
        kept = f"No table was written. The readings are in {journal.folder / READINGS_FILE}."
        raise TestbedError("\n".join([*solution.failures, kept]))
    table = CalibrationTable(
        format_version=FORMAT_VERSION,
        carrier_hz=bench.signal.carrier_hz,
        direction=DIRECTIONS[node],
        geometry=geometry_id(bench.station(node).array, bench.signal.carrier_hz),
        wiring=bench.station(node).wiring,
        origin=journal.labels()["origin"],
        method=recipe.method,
        readings=len(readings),
        azimuth=AZIMUTH,
        **facts,
        **solution.fields,
    )
    for each in {journal.folder / TABLE_FILE, Path(file or journal.folder / TABLE_FILE)}:
        save_table(each, table)
    journal.result = {
        **journal.labels(),
        "node": node,
        "table": str(file or journal.folder / TABLE_FILE),
        "readings": len(readings),
        "readings_file": str(journal.folder / READINGS_FILE),
        "phase_std_deg": max(channel.phase_std_deg or 0 for channel in table.channels),
        "check_loss_db": table.check_loss_db,
        "problems": table.problems(),
        "wall_s": time.perf_counter() - started_s,
    }


def _require_enough(source: object, readings: Readings, recipe: Recipe, elements: int) -> None:
    if not readings.angles_deg("fit"):
        raise InputError(f"{source}: has no readings to fit; give rows under its header")
    exact = len(METHODS[recipe.method].patterns(elements, np.random.default_rng(0)))
    for use, angle_deg in readings.batches:
        count = readings.count(use, angle_deg)
        if use in ("fit", "check") and (
            count < 4 * elements if recipe.method == "coded" else count != exact
        ):
            remedy = (
                f"the {recipe.method} method takes {exact}; finish an interrupted run with --resume"
            )
            raise bad_value(
                source, f"the number of readings at {angle_deg:g} degrees", count, remedy
            )


def _devices(events: Iterable[Event]) -> dict[str, Identity]:
    return next((event.devices for event in events if isinstance(event, Joined)), {})


def _facts(bench: Bench, node: Node, devices: dict[str, Identity]) -> dict[str, Any]:
    return {
        "serial": backend_of(bench).array_serial(node, devices),
        "gain_db": bench.bs.tx_gain_db if node == "bs" else bench.ms.rx_gain_db,
        "temperature_c": devices.get(f"{node}_array", {}).get("temperature_c", []),
        "date": datetime.now(UTC).isoformat(timespec="seconds"),
    }

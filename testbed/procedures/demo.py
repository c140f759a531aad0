"""The `demo` procedure: from arrays with no beams to a link that holds in a new place."""

from pathlib import Path
from typing import Any

from testbed.bench.backends import backend_of
from testbed.core.bench_file import change_bench, load_bench
from testbed.core.board_config import NODES
from testbed.core.errors import bad_value
from testbed.core.events import Emit, ignore
from testbed.core.files import prepare_new_folder
from testbed.procedures.calibrate import calibrate
from testbed.procedures.run import run
from testbed.procedures.sweep import sweep
from testbed.runs.manifest import PREPARATION
from testbed.runs.writer import folder_for

_AS_BUILT = {"sim.phase_error_deg": 100, "sim.gain_error_db": 1}
_ACCESS_PROBES = 40
_CONTEST = {
    "experiment.schemes": ["lstm", "refine", "backup", "adjacent"],
    "experiment.hold_s": 100,
}
# The arrays are calibrated close together among absorbers, and then carried into the room.
_RANGE = {
    "sim.room.wall_loss_db": 25,
    "sim.room.reflectors": [],
    "sim.room.ms": {"route_m": [[2.2, 3.5]], "sway_deg": 0},
}


def demo(
    *,
    backend: str = "sim",
    seed: int | None = None,
    out: str | Path | None = None,
    on_event: Emit = ignore,
) -> dict[str, Any]:
    """Calibrate two badly built arrays, find a link with few probes, and hold it with no training.

    The shipped `lstm` and its rivals each meet the same walk through a simulated room.
    """
    bench = load_bench("room", {"backend": backend, "seed": seed, **_AS_BUILT, **_CONTEST})
    if (chosen := backend_of(bench)).is_real_time or not chosen.has_radios:
        raise bad_value(
            "demo", "--backend", backend, "use sim or emulated; for boards, see `testbed init`"
        )
    folder = prepare_new_folder(folder_for(out, "demo"))
    steps, gained = folder / PREPARATION, {}
    before = sweep(bench, out=steps / "before")["best"]
    for node in NODES:
        made = calibrate(change_bench(bench, _RANGE), node, out=steps / node, on_event=on_event)
        bench = change_bench(bench, {f"{node}.calibration.table": Path(made["table"]).resolve()})
        gained[f"{node}_readings"] = made["readings"]
    swept = sweep(bench, out=steps / "after")
    found = sweep(bench, probes=_ACCESS_PROBES, out=steps / "access")
    after = swept["best"]
    gained |= {"snr_before_db": before["snr_db"], "snr_after_db": after["snr_db"]}
    access = {
        "probes": found["probes"],
        "snr_db": found["best"]["snr_db"],
        "sweep_probes": swept["probes"],
    }
    held = run(bench, sweeps=0, out=folder, on_event=on_event, command="demo")
    return held | {"calibration_gain": gained, "first_access": access}

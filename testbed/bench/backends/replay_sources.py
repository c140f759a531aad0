"""What can be replayed: a path trace, a bench's scene or a recorded run."""

from itertools import accumulate, islice, pairwise
from pathlib import Path
from typing import NamedTuple

import numpy as np

from testbed.bench.backends import backend_of
from testbed.bench.backends.sim import SimBackend
from testbed.core.bench_file import change_bench, load_bench, validate_bench
from testbed.core.board_config import NODES
from testbed.core.config import Bench
from testbed.core.devices import Identity
from testbed.core.errors import InputError, bad_value
from testbed.core.events import Probes
from testbed.core.experiment_config import Experiment
from testbed.core.sim_config import Sim
from testbed.runs.reader import Run, open_run
from testbed.sim.snr_maps import RecordedMaps, SceneMaps, SnrMaps
from testbed.sim.trace import TraceScene

_FEWEST_SWEEPS = 20
_LONGEST_STEP_S = 30
_RECORD_IT = "record it with `testbed run`, and compare that run"


class Source(NamedTuple):
    """SNR maps, and the bench that they belong to. The first `learning` episodes are Mode I."""

    bench: Bench
    maps: SnrMaps
    learning: int
    origin: str
    # What the MS reported of the boards when the source was recorded. A scene's arrays are ideal.
    devices: dict[str, Identity] | None = None


def open_source(
    source: str | Path | Bench, seed: int | None, probe_s: float | None = None
) -> Source:
    """Open a run, a path trace or a bench. `seed` and `probe_s` replace its own."""
    if not isinstance(source, Bench):
        if Path(source).is_dir():
            return _recorded(Path(source), seed, probe_s)
        is_trace = Path(source).suffix.lower() == ".npz"
        source = _bench_for_trace(Path(source)) if is_trace else load_bench(source)
    if backend_of(source).is_real_time:
        raise bad_value(source.source, "backend", source.backend, _RECORD_IT)
    changes = {"backend": "replay", "seed": seed, "sim.probe_s": probe_s}
    for node in NODES:  # wide beams, where there can be any, let `iterative` take part
        if source.station(node).array.has_even_beams:
            changes[f"{node}.array.codebook"] = "cascaded"
    return scene_source(change_bench(source, changes))


def scene_source(bench: Bench) -> Source:
    """Give the maps of a bench's own scene, for as long as its two modes last."""
    if bench.rail:
        raise bad_value(bench.source, "[rail]", "there", _RECORD_IT)
    simulated = SimBackend(bench)
    learn_s, hold_s = simulated.durations_s()
    if (learn_s + hold_s) / bench.experiment.monitor_s < 1:
        raise bad_value(
            bench.source, "experiment.hold_s", hold_s, "raise it: nothing is left to score"
        )
    maps = SceneMaps(bench, simulated.world.scene, learn_s + hold_s, learn_s)
    learning = sum(
        each.start < round(learn_s / bench.experiment.monitor_s) for each in maps.episodes
    )
    return Source(bench, maps, learning, "simulated")


def _bench_for_trace(file: Path) -> Bench:
    trace = TraceScene(file)
    step_s = float(np.median(np.diff(trace.paths(0).edges_s)).round(7))
    if not 1e-3 <= step_s <= _LONGEST_STEP_S:
        remedy = f"give it in seconds, with steps from 0.001 to {_LONGEST_STEP_S}"
        raise bad_value(file, "the step of time_s", step_s, remedy)
    return validate_bench(
        str(file),
        {
            "name": file.stem,
            "signal": {"carrier_hz": trace.carrier_hz, "clock_tolerance_ppm": 0},
            "bs": {"array": {"elements": 32, "phase_bits": 16}},
            "ms": {"array": {"elements": 16, "phase_bits": 16}},
            "link": {"silence_s": 60},
            "trigger": {"hysteresis_db": 0},
            "experiment": {"monitor_s": step_s, "training_steps": 1800},
            "sim": {
                "full_power_dbm": 20,
                "bs_clock_ppm": 0,
                "ms_clock_ppm": 0,
                "trace": {"file": file.resolve()},
            },
        },
    )


def _recorded(folder: Path, seed: int | None, probe_s: float | None) -> Source:
    run = open_run(folder)
    run.require_measurements("compare its source again")
    sweeps = list(run.sweeps())
    if len(sweeps) < _FEWEST_SWEEPS:
        raise InputError(
            f"{folder}: holds {len(sweeps)} whole sweeps, and a comparison needs {_FEWEST_SWEEPS}; "
            "Mode I sweeps once at each failure, so record it with a longer experiment.learn_s, or "
            "use `sweep --repeat` for as long as it takes the link to fail several times"
        )
    if probe_s is None:
        probe_s = min(max(_probe_s(run), Sim().probe_s), 1)
    changes: dict[str, object] = {"backend": "replay", "seed": seed, "sim.probe_s": probe_s}
    # A run is data. The schemes that it names are not to be imported, nor their options applied.
    changes |= {"experiment.schemes": Experiment().schemes, "experiment.options": {}}
    bench = change_bench(run.bench, changes)
    episodes, times_s, maps = zip(*sweeps, strict=True)
    gaps_s = [later - earlier for earlier, later in pairwise(times_s)]
    # Each sweep lasts until the next was taken, and long enough for a failure to trigger.
    steps = [
        max(round(gap_s / bench.experiment.monitor_s), bench.trigger.failure_count)
        for gap_s in (*gaps_s, float(np.median(gaps_s)))
    ]
    edges, split = [0, *accumulate(steps)], len(maps) * 3 // 4
    cuts = [edges[at] for at in range(1, len(maps)) if episodes[at] != episodes[at - 1]]
    recorded = RecordedMaps(list(maps), edges, [edges[split], *cuts])
    learning = sum(each.start < edges[split] for each in recorded.episodes)
    return Source(bench, recorded, learning, run.manifest.origin or "measured", run.devices())


def _probe_s(run: Run) -> float:
    """How long a probe took on the bench that made the recording."""
    rows = (each for each in run.events() if isinstance(each, Probes) and len(each.ms) > 1)
    spacings_s = [np.diff(row.time_s).mean() for row in islice(rows, 64)]
    return round(float(np.median(spacings_s)), 6) if spacings_s else 0

"""What `compare` can replay: a path trace, a bench's scene or a recorded run."""

from pathlib import Path
from typing import NamedTuple

import numpy as np

from testbed.bench.timeline import Timeline
from testbed.core.bench_file import change_bench, load_bench, validate_bench
from testbed.core.config import Bench
from testbed.core.errors import InputError, bad_value
from testbed.core.sweeps import whole_sweeps
from testbed.runs.reader import open_run
from testbed.sim.snr_maps import EPISODES, RecordedMaps, SceneMaps, SnrMaps
from testbed.sim.trace import TraceScene

_CASCADED = {"bs.array.codebook": "cascaded", "ms.array.codebook": "cascaded"}


class Source(NamedTuple):
    """The first `learning` episodes are Mode I."""

    bench: Bench
    maps: SnrMaps
    learning: int
    origin: str


def open_source(source: str | Path | Bench, seed: int | None) -> Source:
    if not isinstance(source, Bench):
        if Path(source).is_dir():
            return _recorded(Path(source), seed)
        is_trace = Path(source).suffix.lower() == ".npz"
        source = _bench_for_trace(Path(source)) if is_trace else load_bench(source)
    bench = change_bench(source, {"backend": "sim", "seed": seed, **_CASCADED})
    if source.backend == "hardware" or bench.rail:
        field, value = ("[rail]", "there") if bench.rail else ("backend", source.backend)
        raise bad_value(
            bench.source, field, value, "record it with `testbed run`, and compare that run"
        )
    timeline = Timeline(bench)
    assert timeline.world
    learn_s, hold_s = timeline.durations_s()
    maps = SceneMaps(bench, timeline.world.scene, learn_s + hold_s)
    learning = sum(
        each.start < round(learn_s / bench.experiment.monitor_s) for each in maps.episodes
    )
    return Source(bench, maps, learning, "simulated")


def _bench_for_trace(file: Path) -> Bench:
    trace = TraceScene(file)
    step_s = float(np.median(np.diff(trace.paths(0).edges_s)).round(7))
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


def _recorded(folder: Path, seed: int | None) -> Source:
    run = open_run(folder)
    sweeps = list(whole_sweeps(run.events(), run.bench.grid))
    maps = [levels_db for _, _, levels_db in sweeps]
    cuts = [at for at in range(1, len(sweeps)) if sweeps[at][0] != sweeps[at - 1][0]]
    if len(maps) < 2 * EPISODES:
        raise InputError(
            f"{folder}: holds {len(maps)} whole sweeps, and a comparison needs {2 * EPISODES}; "
            "record a longer Mode I, or use `sweep --repeat`"
        )
    # Sweeps lie far apart, so one bad reading has to trigger.
    bench = change_bench(run.bench, {"backend": "sim", "seed": seed, "trigger.failure_count": 1})
    recorded = RecordedMaps(maps, cuts)
    return Source(
        bench, recorded, len(recorded.episodes) * 3 // 4, run.manifest.origin or "measured"
    )

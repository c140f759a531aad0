"""Two schemes under two ways of driving emulated boards, on ray-traced walks with 2048 pairs.

The scene's clock takes on each modelled latency, so people keep walking during a search, and every
contender meets the same stretch of it. The boards run in the MS's process.
"""

from functools import partial
from itertools import product

import numpy as np

import testbed
from testbed.bench.backends import backend_of
from testbed.bench.lineup import line_up
from testbed.bench.schemes import SchemeFactory
from testbed.core.bench_file import change_bench
from testbed.core.events import ignore
from testbed.core.outbox import Outbox
from testbed.core.seeds import scheme_rng
from testbed.recovery.access import FirstAccess
from testbed.recovery.loop import LinkHolder
from testbed.report.score_tables import LEADING
from testbed.runs.scores import Scoreboard
from tests.benches import ROOT
from tests.benchmarks.seeds import each_of, means, titles
from tests.benchmarks.timing import LATENCY, scratch, table
from tests.benchmarks.usual_loop import usual_loop
from tests.benchmarks.walks import DATA, SCENES

HOLD_S = 125  # five walks
_WORKERS = 6  # they spend most of their time waiting for the boards


def bench_of(scene, seed):
    changes = {"backend": "emulated", "seed": seed, "signal.scs_khz": 120}
    changes |= {"sim.trace.file": DATA / f"paths/{scene}.npz", "experiment.hold_s": HOLD_S}
    changes |= {"experiment.learn_s": 3000 + seed * HOLD_S, "bs.converter": {}, "ms.converter": {}}
    return testbed.load_bench(ROOT / "examples/canyon.toml", changes | LATENCY)


def on_the_usual_loop(bench, name):
    backend, tally = backend_of(bench), Scoreboard(bench).current
    outbox, factory = Outbox(tally), SchemeFactory.of(bench, is_live=True)
    (entrant,) = line_up(name, bench.experiment, "benchmark", "scheme").entrants
    access = partial(FirstAccess, factory.codebooks, scheme_rng(bench.seed))
    with (
        testbed.EmulatedBoards(bench, backend.clock, backend.world) as boards,
        usual_loop(boards.bench, backend.clock, outbox) as loop,
        factory.open(entrant, ignore, ignore) as scheme,
    ):
        holder = LinkHolder(
            bench, factory.layout, loop, scheme, backend.clock, outbox, access=access
        )
        for end_s in backend.episodes(*backend.begin_phase(*backend.durations_s())):
            holder.hold(end_s)
    return tally.score(backend.known())


def on_ours(bench, name):
    """Our checks refuse 28 GHz on an ADAR1000. Arrays are in wavelengths, so the channel stays."""
    arrays = dict(np.load(bench.sim.trace.file)) | {"carrier_hz": 15e9}
    np.savez(trace := scratch() / "trace.npz", **arrays)
    bench = change_bench(bench, {"signal.carrier_hz": 15e9, "sim.trace.file": trace})
    return testbed.run(bench, schemes=name, sweeps=0, out=scratch())["schemes"][name]


CONTENDERS = {
    ("adjacent", "The usual loop"): on_the_usual_loop,
    ("adjacent", "Ours, stock boards"): on_ours,
    ("lstm", "Ours, stock boards"): on_ours,
}


def held(case):
    scene, contender, seed = case
    return CONTENDERS[contender](bench_of(scene, seed), contender[0])


def recovery_time_table(seeds=range(3)):
    results = iter(each_of(held, product(SCENES, CONTENDERS, seeds), _WORKERS))
    rows = []
    for scene in SCENES:
        slowest_s = None
        for name, drivers in CONTENDERS:
            scores = [next(results) for _ in seeds]
            probe_s = np.mean([each["probe_s"] for each in scores])
            triggers = [each["triggers"] for each in scores]
            link_s = np.average(
                [each["trigger_to_link_s"] or 0 for each in scores], weights=triggers
            )
            slowest_s = slowest_s or link_s
            times = f"{1e3 * probe_s:.1f}", f"{1e3 * link_s:.0f}", f"{slowest_s / link_s:.1f}"
            rows.append([scene.capitalize(), f"`{name}`", drivers, *means(scores, LEADING), *times])
    timed = "A probe (ms)", "Trigger to link (ms)", "Times faster"
    return table(["Scene", "Scheme", "Drivers", *titles(LEADING), *timed], rows)

"""Wall time from trigger to restored link, on emulated boards in the demo's room.

The scene's clock takes on each modelled latency, so people keep walking during a search, and every
contender meets the same stretch of it. The boards run in the MS's process.
"""

import numpy as np

import testbed
from testbed.bench.timeline import Timeline
from testbed.core.bench_file import change_bench
from testbed.core.events import Timed
from testbed.core.outbox import Outbox
from testbed.recovery.loop import LinkHolder
from testbed.recovery.schemes import Adjacent
from testbed.recovery.timings import STAGES
from tests.benchmarks.timing import LATENCY, scratch, table
from tests.benchmarks.usual_loop import usual_loop
from tests.boards import SERIAL


def usual_timings(bench):
    timeline, events = Timeline(bench), []
    learn_s, hold_s = timeline.durations_s()
    with (
        testbed.EmulatedBoards(bench, timeline.clock, timeline.world) as boards,
        usual_loop(boards.bench, timeline.clock) as loop,
    ):
        holder = LinkHolder(
            bench, loop, Adjacent(bench.grid), timeline.clock, Outbox(events.append)
        )
        holder.hold(timeline.begin_s(learn_s) + hold_s)
    return [event for event in events if isinstance(event, Timed)]


def our_timings(bench, scheme, model):
    result = testbed.run(bench, schemes=scheme, model=model, out=scratch())
    return list(testbed.open_run(result["run"]).timings())


def trained(seed):
    bench = testbed.load_bench("room", {"seed": seed, "signal.scs_khz": 30})
    learning = change_bench(bench, {"experiment.hold_s": 0})
    model = testbed.run(learning, schemes="lstm", out=scratch())["model"]
    return change_bench(bench, {"backend": "emulated"} | LATENCY), model


def row(name, timings, usual_s):
    walls_s = np.array([each.wall_s for each in timings])
    stages = (np.mean([getattr(each, stage) for each in timings]) for stage in STAGES)
    return [
        name,
        len(timings),
        f"{1e3 * walls_s.mean():.0f}",
        f"{usual_s / walls_s.mean():.1f}",
        f"{1e3 * np.percentile(walls_s, 95):.0f}",
        f"{np.mean(walls_s < 0.1):.1%}",
        ", ".join(f"{1e3 * each:.1f}" for each in stages) if timings[0].signalling_s else "",
    ]


def recovery_time_table(seeds=(0, 1)):
    found = {}
    for bench, model in map(trained, seeds):
        for name, timings in {
            "`adjacent`, the usual loop": usual_timings(bench),
            "`lstm`, stock boards": our_timings(bench, "lstm", model),
            "`lstm`, with bridges": our_timings(change_bench(bench, SERIAL), "lstm", model),
        }.items():
            found.setdefault(name, []).extend(timings)
    usual_s = np.mean([each.wall_s for each in found["`adjacent`, the usual loop"]])
    header = ["", "Recoveries", "Mean (ms)", "Times shorter", "95th percentile", "Inside 100 ms"]
    header += ["Detection, decision, signalling, switching, capture (ms)"]
    return table(header, [row(name, timings, usual_s) for name, timings in found.items()])

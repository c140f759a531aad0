"""Two schemes under three ways of driving emulated boards, in the demo's room.

The scene's clock takes on each modelled latency, so people keep walking during a search, and every
contender meets the same stretch of it. The boards run in the MS's process.
"""

import numpy as np

import testbed
from testbed.bench.backends import backend_of
from testbed.bench.lineup import line_up
from testbed.bench.schemes import SchemeFactory
from testbed.core.bench_file import change_bench
from testbed.core.events import Timed
from testbed.core.outbox import Outbox
from testbed.phy.layout import Layout
from testbed.recovery.loop import LinkHolder
from testbed.report.score_tables import LEADING
from testbed.runs.scores import Scoreboard
from tests.benchmarks.seeds import means, titles
from tests.benchmarks.timing import LATENCY, scratch, table
from tests.benchmarks.usual_loop import usual_loop
from tests.boards import SERIAL


def on_the_usual_loop(bench, name, model):
    backend, tally, events = backend_of(bench), Scoreboard(bench).current, []
    learn_s, hold_s = backend.durations_s()
    outbox = Outbox(tally, events.append)
    (entrant,) = line_up(name, bench.experiment, "benchmark", "scheme", model=model).entrants
    with (
        testbed.EmulatedBoards(bench, backend.clock, backend.world) as boards,
        usual_loop(boards.bench, backend.clock, outbox) as loop,
        SchemeFactory.of(bench, is_live=True).open(entrant, lambda _: None, outbox) as scheme,
    ):
        holder = LinkHolder(bench, Layout.of(bench), loop, scheme, backend.clock, outbox)
        holder.hold(backend.begin_phase(learn_s, hold_s)[1])
    return tally.means(), [event.wall_s for event in events if isinstance(event, Timed)]


def on_ours(bench, name, model):
    result = testbed.run(bench, schemes=name, model=model, out=scratch())
    timings = testbed.open_run(result["run"]).timings()
    return result["schemes"][name], [each.wall_s for each in timings]


def trained(seed):
    bench = testbed.load_bench("room", {"seed": seed, "signal.scs_khz": 30})
    learning = change_bench(bench, {"experiment.hold_s": 0})
    model = testbed.run(learning, schemes="lstm", out=scratch())["model"]
    return change_bench(bench, {"backend": "emulated"} | LATENCY), model


def row(name, drivers, runs):
    scores, walls_s = [score for score, _ in runs], np.concatenate([each for _, each in runs])
    probe_s = np.mean([score["probe_s"] for score in scores])
    times = f"{1e3 * probe_s:.1f}", f"{1e3 * walls_s.mean():.0f}"
    return [f"`{name}`", drivers, *means(scores, LEADING), *times]


def recovery_time_table(seeds=(0, 1, 2)):
    found = {}
    for bench, model in map(trained, seeds):
        for name in ("adjacent", "lstm"):
            for drivers, result in {
                "The usual loop": on_the_usual_loop(bench, name, model),
                "Ours, stock boards": on_ours(bench, name, model),
                "Ours, bridges": on_ours(change_bench(bench, SERIAL), name, model),
            }.items():
                found.setdefault((name, drivers), []).append(result)
    header = [
        "Scheme",
        "Drivers",
        *titles(LEADING),
        "A probe (ms)",
        "Successes only: wall time (ms)",
    ]
    return table(header, [row(*key, runs) for key, runs in found.items()])

"""What a probe costs through `open_bench`, against one inside `sweep`."""

import time

import numpy as np

import testbed
from tests.benchmarks.timing import scratch, table

ROUNDS = 7


def in_a_sweep(bench):
    """The time between the starts of a second and a third sweep, so that neither warms up."""
    starts_s = []

    def note(event):
        if event.kind == "sweep":
            starts_s.append(time.perf_counter())

    testbed.sweep(bench, repeat=3, out=scratch(), on_event=note)
    return (starts_s[2] - starts_s[1]) / bench.grid.size


def in_a_script(bench):
    """One pair short of a sweep, so that `probe` does not take it for one."""
    pairs = [tuple(pair) for pair in bench.grid.pairs()[1:]]
    with testbed.open_bench(bench, out=scratch()) as live:

        def one_by_one():
            for pair in pairs:
                live.steer(*pair)
                live.measure()

        live.sweep()
        times_s = []
        for work in (lambda: live.probe(pairs), one_by_one):
            started_s = time.perf_counter()
            work()
            times_s.append((time.perf_counter() - started_s) / len(pairs))
    return times_s


def probe_table():
    rows = []
    for backend in ("sim", "emulated"):
        for profile in ("uca8", "uca16"):
            bench = testbed.load_bench(profile, {"sim.room.blockers": [], "backend": backend})
            rounds = [[in_a_sweep(bench), *in_a_script(bench)] for _ in range(ROUNDS)]
            sweep_s, *others_s = np.median(rounds, axis=0)
            cells = (f"{1e6 * each:.0f} ({each / sweep_s:.2f}x)" for each in others_s)
            rows.append([f"`{backend}`, {bench.grid.size} pairs", f"{1e6 * sweep_s:.0f}", *cells])
    return table(["Wall time of a probe (us)", "`sweep`", "`probe`", "`steer` and `measure`"], rows)

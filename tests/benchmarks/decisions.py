"""What `lstm`'s decisions cost in wall time and memory, on small and large codebooks."""

import resource
import time
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context

import numpy as np

import testbed
from testbed.recovery.schemes.lstm import Lstm
from tests.benchmarks.timing import scratch, table

BEAMS = (32, 16), (64, 32), (128, 128)


def measured(beams):
    times_s = {"search": [], "look_around": []}

    def timed(method, batches):
        while True:
            started_s = time.perf_counter()
            batch = next(batches, None)
            times_s[method].append(time.perf_counter() - started_s)
            if batch is None:
                return
            yield batch

    class Timed(Lstm):
        def search(self, *arguments):
            batches = super().search(*arguments)
            yield next(batches)  # the first is timed by itself, in signalling.py
            yield from timed("search", batches)

        def look_around(self, *arguments):
            return timed("look_around", super().look_around(*arguments))

    changes = {
        "experiment.hold_s": 60,
        "sim.full_power_dbm": 4.5 - 10 * np.log10(np.prod(beams) / 512),
    }
    for node, count in zip(("bs", "ms"), beams, strict=True):
        changes[f"{node}.array.elements"] = count // 2
    testbed.run(testbed.load_bench("room", changes), schemes=Timed, sweeps=0, out=scratch())
    peak_mb = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
    cells = (f"{1e6 * of(each):.0f}" for each in times_s.values() for of in (np.median, np.mean))
    return [f"{np.prod(beams):,}", *cells, f"{peak_mb:.0f}"]


def decisions_table():
    with ProcessPoolExecutor(1, get_context("spawn"), max_tasks_per_child=1) as process:
        rows = list(process.map(measured, BEAMS))
    header = "In a search: median (us)", "Mean", "Looking around: median (us)", "Mean"
    return table(["Pairs", *header, "The run's peak memory (MB)"], rows)

"""Links held through IQ samples and ZMQ, over seeds, and whether their intervals can be trusted."""

from itertools import product

import numpy as np

import testbed
from testbed.report.score_tables import LEADING, PROBING
from tests.benchmarks.seeds import each_of, means, scores_table, titles
from tests.benchmarks.timing import scratch, table

SEEDS = range(20)


def demo(seed):
    return testbed.demo(seed=seed, out=scratch())["schemes"]


def covered(scores, key):
    """A seed's interval is held to the mean of the other seeds. No interval counts as a miss."""
    held = 0
    for at, score in enumerate(scores):
        others = scores[:at] + scores[at + 1 :]
        weights = [each["triggers"] if key == "probes_per_trigger" else 1 for each in others]
        long_run = np.average([each[key] for each in others], weights=weights)
        low, high = score["intervals"].get(key, (np.inf, np.inf))
        held += low <= long_run <= high
    return held


def demo_table():
    runs = each_of(demo, SEEDS[:6])
    rows = [
        [f"`{name}`", *(covered([run[name] for run in runs], key) for key in LEADING)]
        for name in runs[0]
    ]
    wins = sum(min(run, key=lambda name: run[name]["outage"]) == "lstm" for run in runs)
    return f"{scores_table(runs)}\n`lstm` has the least outage on {wins} of the seeds.\n\n" + table(
        [f"Intervals that hold the long-run value, of {len(runs)}", *titles(LEADING)], rows
    )


def copies(seed):
    bench = testbed.load_bench("room", {"seed": seed, "experiment.learn_s": 0})
    result = testbed.run(bench, schemes="adjacent,adjacent", out=scratch())
    return {row["score"]: row["interval"] for row in result["differences"]}


def copies_table():
    runs = each_of(copies, SEEDS)
    held = (sum(run[key][0] <= 0 <= run[key][1] for run in runs) for key in LEADING)
    label = f"Intervals of the difference that hold 0, of {len(runs)}"
    return table([label, *titles(LEADING)], [["`adjacent` twice", *held]])


def on_arrays(case):
    name, seed = case
    bench = testbed.load_bench(name, {"seed": seed, "experiment.hold_s": 60})
    return testbed.run(bench, schemes="lstm,adjacent", sweeps=0, out=scratch())["schemes"]


def arrays_table(names=("room", "uca16", "phaser", "planar"), seeds=range(3)):
    columns = LEADING | {"avoidable_outage": PROBING["avoidable_outage"]}
    results, rows = iter(each_of(on_arrays, list(product(names, seeds)))), []
    for name in names:
        runs = [next(results) for _ in seeds]
        scores = {scheme: [run[scheme] for run in runs] for scheme in runs[0]}
        outages = {key: sum(s["avoidable_outage"] for s in each) for key, each in scores.items()}
        for scheme, each in scores.items():
            share = f"{outages[scheme] / outages['adjacent']:.2f}"
            rows.append([f"`{name}`", f"`{scheme}`", *means(each, columns), share])
    return table(["Profile", "Scheme", *titles(columns), "Against `adjacent`'s"], rows)

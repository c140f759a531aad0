"""Every scheme, replayed on the ray-traced walks in TESTBED_DATA and on the paper's channel."""

import os
import re
from itertools import product
from pathlib import Path

import numpy as np

import testbed
from testbed.core.events import EpisodeStarted, PhaseStarted, Resolved
from testbed.procedures.paper import CLAIMS, with_trigger_costs
from testbed.report.score_tables import LEADING, LINK
from tests.benchmarks.seeds import COLUMNS, each_of, means, shown, titles
from tests.benchmarks.timing import scratch, table

DATA = Path(os.environ.get("TESTBED_DATA", "."))
SCENES, SEEDS = ("munich", "canyon"), range(3)


def compared(case):
    scene, options = case
    return testbed.compare(DATA / f"paths/{scene}.npz", out=scratch(), **options)


def against_lstm(results, name):
    """The outage of `name` minus that of `lstm`, and its interval over walks: means over seeds."""
    found = [
        np.array([row["difference"], *row["interval"]]) * (1 if row["baseline"] == "lstm" else -1)
        for result in results
        for row in result["differences"]
        if row["score"] == "outage" and {row["scheme"], row["baseline"]} == {name, "lstm"}
    ]
    if not found:
        return ""
    difference, *ends = np.mean(found, axis=0).tolist()
    return shown(COLUMNS["outage"], difference, sorted(ends), "+")


def schemes_table():
    results = each_of(compared, [(scene, {"seed": seed}) for scene in SCENES for seed in SEEDS])
    columns, tables = LINK | COLUMNS, []
    for at, scene in enumerate(SCENES):
        own = results[at * len(SEEDS) :][: len(SEEDS)]
        scores = {name: [each["schemes"][name] for each in own] for name in own[0]["schemes"]}
        order = sorted(scores, key=lambda name: sum(each["outage"] for each in scores[name]))
        rows = [[f"`{n}`", *means(scores[n], columns), against_lstm(own, n)] for n in order]
        rows.append(["The ceiling", "", f"{own[0]['ceiling_se']:.2f}", *[""] * 5])
        tables.append(table([scene.capitalize(), *titles(columns), "Outage minus `lstm`'s"], rows))
    return "\n".join(tables)


def less_table():
    cases = list(product(SCENES, (30, 100, 400)))
    options = [
        (scene, {"schemes": "lstm", "sweeps": sweeps, "seed": seed})
        for scene, sweeps in cases
        for seed in SEEDS
    ]
    scores = iter(result["schemes"]["lstm"] for result in each_of(compared, options))
    rows = [
        [f"{scene.capitalize()}, {sweeps}", *means([next(scores) for _ in SEEDS])]
        for scene, sweeps in cases
    ]
    return table(["`lstm`, failures learnt from", *titles()], rows)


def changed(seed):
    """It learns the canyon. Halfway through the scored walks, they move to Munich."""
    canyon, munich = (dict(np.load(DATA / f"paths/{name}.npz")) for name in SCENES[::-1])
    kept, walks = len(canyon["episode"]) * 7 // 8, {}
    joined = {
        key: np.concatenate([array[:kept], munich[key][kept:]]) if array.ndim else array
        for key, array in canyon.items()
    }

    def note(event):
        if isinstance(event, PhaseStarted):
            walks[event.scheme] = []
        elif isinstance(event, EpisodeStarted):
            [*walks.values()][-1].append([])
        elif isinstance(event, Resolved):
            [*walks.values()][-1][-1].append(event.probes)

    np.savez(trace := scratch() / "change.npz", **joined)
    testbed.compare(trace, schemes="lstm,adjacent", seed=seed, out=scratch(), on_event=note)
    return walks


def change_table():
    runs = each_of(changed, SEEDS)

    def probes_a_trigger(name, first):
        return np.mean([each for run in runs for walk in run[name][first:][:10] for each in walk])

    rows = [
        [f"`{name}`", *(f"{probes_a_trigger(name, first):.0f}" for first in range(0, 40, 10))]
        for name in ("lstm", "adjacent")
    ]
    walks = "1 to 10, canyon", "11 to 20, canyon", "21 to 30, Munich", "31 to 40, Munich"
    return table(["Probes a trigger in walks", *walks], rows)


def papers(seed):
    """None if this seed's draw of the clusters has no link, or no way out of a failure."""
    changes = {"seed": seed, "bs.array.elements": 16, "ms.array.elements": 16}
    bench = testbed.load_bench("paper", changes)
    try:
        scores = testbed.compare(bench, schemes=["lstm", *CLAIMS], out=scratch())["schemes"]
    except testbed.TestbedError as error:
        if re.search("Mode I recorded no failure|no pair is usable", str(error)):
            return None
        raise
    return with_trigger_costs(scores, bench)


def paper_table(seeds=range(16)):
    results, rows = [each for each in each_of(papers, seeds) if each], []
    for name in results[0]:
        scores, row = [result[name] for result in results], [f"`{name}`"]
        row += means(scores, LEADING)
        for key in ("time_s", "energy_j"):
            ours = np.average(
                [s[key] or 0 for s in scores], weights=[s["triggers"] for s in scores]
            )
            row += [f"{1000 * ours:.1f}", f"{1000 * CLAIMS[name][key]:g}" if name in CLAIMS else ""]
        rows.append(row)
    header = ["", *titles(LEADING), "Time (ms)", "Claimed", "Energy (mJ)", "Claimed"]
    return (
        f"{table(header, rows)}\nThese are the means of {len(results)} seeds of {len(seeds)}. In "
        "the others there is no link, or no pair to recover to, and the command says so.\n"
    )


def forecast(log):
    return testbed.forecast(log[0], seed=log[1])["methods"]


def forecast_table():
    results = each_of(forecast, list(product(sorted(DATA.glob("sweeps/*.npz")), SEEDS)))

    def pooled(method, ahead, key):
        scores = [result[method][ahead] for result in results]
        return np.average([each[key] for each in scores], weights=[each["n"] for each in scores])

    rows = [
        [f"`{name}`", f"{pooled(name, '1', 'top1'):.1%}", f"{pooled(name, '3', 'loss_db'):.2f}"]
        for name in results[0]
    ]
    return table(["Method", "Top-1, one step ahead", "Loss three steps ahead (dB)"], rows)

"""Every scheme, replayed on the ray-traced walks in TESTBED_DATA and on the paper's channel."""

import os
import re
from itertools import product
from pathlib import Path

import numpy as np

import testbed
from testbed.procedures.paper import CLAIMS, with_trigger_costs
from testbed.report.score_tables import LEADING, LINK, MEASURES_3GPP, PROBING, Column
from tests.benchmarks.seeds import each_of, means, titles
from tests.benchmarks.timing import scratch, table

DATA = Path(os.environ.get("TESTBED_DATA", "."))
SCENES, SEEDS = ("munich", "canyon"), range(3)


RIVALS = "backup,refine,adjacent,access,metaheuristic,last-good,aggregation,iterative,exhaustive"
SHOWN = {
    "mean_se": LEADING["mean_se"],
    "of_ceiling": Column("of the ceiling (%)", ".1f", 100),
    "outage": LEADING["outage"],
    "avoidable_outage": PROBING["avoidable_outage"],
    "triggers": LEADING["triggers"],
    "probes_per_trigger": LEADING["probes_per_trigger"],
    "search_probes": PROBING["search_probes"],
    "background_probes_per_s": LINK["background_probes_per_s"],
}


def compared(case):
    scene, options = case
    result = testbed.compare(DATA / f"paths/{scene}.npz", out=scratch(), **options)
    for score in result["schemes"].values():
        score["of_ceiling"] = score["mean_se"] / result["ceiling_se"]
        score["model"] = result["model"] and Path(result["model"]).read_bytes()
    return result


def with_model(case):
    scene, options, stored = case
    (model := scratch() / "model.safetensors").write_bytes(stored)
    return compared((scene, options | {"model": model}))["schemes"][options["schemes"]]


def given_models(scene, options, models):
    """Score a scene once for each seed, with that seed's model."""
    seeds = zip(SEEDS, models, strict=True)
    return each_of(with_model, [(scene, options | {"seed": seed}, each) for seed, each in seeds])


def swept(**options):
    """Each scene's scores for `sweep-lstm`, trained once on sweeps that are whole and instant."""
    training = {"schemes": "sweep-lstm", "probe_s": 0}
    results = each_of(compared, [(scene, training) for scene in SCENES])
    models = ([each["schemes"]["sweep-lstm"]["model"]] * len(SEEDS) for each in results)
    return {
        scene: given_models(scene, {"schemes": "sweep-lstm", **options}, each)
        for scene, each in zip(SCENES, models, strict=True)
    }


def scored(variants):
    """For each scene and row, every seed's scores. A variant is a label and `compare`'s options."""
    cases = list(product(SCENES, variants, SEEDS))
    options = [(scene, given | {"seed": seed}) for scene, (_, given), seed in cases]
    results = each_of(compared, options)
    found = {scene: {} for scene in SCENES}
    for (scene, (label, _), _), result in zip(cases, results, strict=True):
        for name, score in result["schemes"].items():
            found[scene].setdefault(f"`{name}`{label}", []).append(score)
    return found


def tables(found, columns=SHOWN, kept=None):
    return "\n".join(
        table(
            [scene.capitalize(), *titles(columns)],
            [
                [name, *means(each, columns)]
                for name, each in rows.items()
                if name in (kept or rows)
            ],
        )
        for scene, rows in found.items()
    )


def new_table():
    found = scored(("", {"schemes": names, "sweeps": 0}) for names in ("lstm", RIVALS))
    looking = ["`lstm`", "`backup`", "`refine`", "`adjacent`"]
    return f"{tables(found)}\n{tables(found, MEASURES_3GPP, looking)}"


def learnt_table():
    variants = {
        ", own probes": {},
        ", own probes, no budget": {"budget": 0},
        ", new place, no budget": {"sweeps": 0, "budget": 0},
    }
    found = scored((label, {"schemes": "lstm"} | given) for label, given in variants.items())
    trained = swept()
    for scene, other in (SCENES, SCENES[::-1]):
        records = [each["model"] for each in found[other]["`lstm`, own probes"]]
        moved = given_models(scene, {"schemes": "lstm"}, records)
        found[scene]["`lstm`, the other scene's record"] = moved
        found[scene]["`sweep-lstm`, all sweeps"] = trained[scene]
    return tables(found)


def slow_table():
    """The rivals that look around are given smaller budgets too, since probes are dear."""
    slow = {"probe_s": 4e-3, "sweeps": 0}
    variants = [("", slow | {"schemes": names}) for names in ("lstm", RIVALS)]
    for budget in (2, 5):
        variants += [(f", budget {budget}", slow | {"schemes": "backup,refine", "budget": budget})]
    found = scored(variants)
    for scene, scores in swept(probe_s=4e-3).items():
        found[scene]["`sweep-lstm`, all sweeps"] = scores
    return tables(found)


def papers(seed):
    """None if this seed's draw of the clusters has no link, or no way out of a failure."""
    changes = {"seed": seed, "bs.array.elements": 16, "ms.array.elements": 16}
    bench = testbed.load_bench("paper", changes)
    try:
        scores = testbed.compare(bench, schemes=["sweep-lstm", *CLAIMS], budget=0, out=scratch())[
            "schemes"
        ]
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

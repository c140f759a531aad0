"""Repeats an experiment over seeds, one a core, and tabulates its scores."""

from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context

import numpy as np

from testbed.report.score_tables import LEADING, SUCCESSES, cell
from testbed.runs.intervals import student_half_width
from tests.benchmarks.timing import table

COLUMNS = LEADING | {"mean_probes": SUCCESSES["mean_probes"]._replace(title="successes only")}


def each_of(work, cases, workers=None):
    with ProcessPoolExecutor(workers, mp_context=get_context("spawn")) as processes:
        return list(processes.map(work, cases))


def over_seeds(values):
    """Their mean, and Student's 95% interval."""
    values = np.array([each for each in values if each is not None], float)
    if len(values) < 2:
        return (values[0] if len(values) else None), None
    reach = student_half_width(values)
    ends = [values.mean() - reach, values.mean() + reach]
    return values.mean(), ends if reach > 1e-3 * abs(values.mean()) else None


def shown(column, mean, ends=None, sign=""):
    value, interval = cell(column, mean, ends, sign)
    return f"{value} ({interval})" if interval else value


def titles(columns=COLUMNS):
    return [each.title[0].upper() + each.title[1:] for each in columns.values()]


def means(scores, columns=COLUMNS):
    return [shown(each, over_seeds([s[key] for s in scores])[0]) for key, each in columns.items()]


def scores_table(runs):
    """`runs` has each seed's schemes. The others are also set against the first, seed by seed."""
    first, *others = runs[0]
    rows = []
    for name in (first, *others):
        found = {key: over_seeds([run[name][key] for run in runs]) for key in COLUMNS}
        cells = (
            shown(COLUMNS[key], mean, ends and np.maximum(ends, 0).tolist())
            for key, (mean, ends) in found.items()
        )
        rows.append([f"`{name}`", *cells])
    for name in others:
        cells = (
            shown(column, *over_seeds([run[name][key] - run[first][key] for run in runs]), "+")
            for key, column in LEADING.items()
        )
        rows.append([f"`{name}` minus `{first}`", *cells, ""])
    return table(["", *titles()], rows)

"""A small bench on which the link soon fails, and users' scheme files to run on it."""

import textwrap

import tomli_w

import testbed

QUICK = {
    "bs.array.elements": 8,
    "ms.array.elements": 4,
    "sim.full_power_dbm": 10,
    "experiment.learn_s": 3,
    "experiment.hold_s": 5,
    "experiment.training_steps": 2,
    "experiment.paper_epochs": 1,
}
RASTER = """
import testbed

class Raster(testbed.Scheme):
    defaults = {"Step": 1}

    def search(self, failed, usable_db, misses):
        for bs in range(0, self.context.grid.bs_beams, self.context.options["Step"]):
            yield [(bs, failed.ms)]
"""
COUNTER = """
import testbed

class Counter(testbed.Scheme):
    def train(self, examples):
        self.context.progress(1, 1, 0.5)
        return {"counts": examples.usable.sum(axis=0) * self.context.options.get("scale", 1)}

    def search(self, failed, usable_db, misses):
        counts = self.context.model["counts"]
        for index in (-counts).argsort(axis=None, kind="stable"):
            yield [divmod(index, counts.shape[1])]
"""


def quick_bench(changes=None):
    return testbed.load_bench("room", QUICK | (changes or {}))


def quick_bench_file(folder, more=""):
    """The profile's room, with QUICK's settings. `more` is added to its [experiment] table."""
    table = quick_bench().model_dump(mode="json", exclude_unset=True, exclude_none=True)
    experiment = table.pop("experiment")
    del experiment["schemes"]
    text = tomli_w.dumps(table) + tomli_w.dumps({"experiment": experiment}) + more
    (folder / "bench.toml").write_text(text)
    return folder / "bench.toml"


def scheme_file(folder, text=RASTER, name="Mine.py"):
    (folder / name).write_text(textwrap.dedent(text))
    return folder / name


def outcome(result, name):
    return [result["schemes"][name][key] for key in ("triggers", "probes_per_trigger", "outage")]

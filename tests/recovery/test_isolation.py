"""A scheme has no route to the true channel or to an uncharged probe, and cannot alter a score."""

import gc
from types import FrameType, FunctionType, GeneratorType, ModuleType

import numpy as np
import pytest

import testbed
from testbed.core.config import Bench
from testbed.core.events import Resolved
from testbed.recovery.context import report
from testbed.recovery.registry import BUILT_IN, find_scheme
from testbed.recovery.schemes.adjacent import Adjacent
from testbed.sim.clock import SimClock
from tests.recovery.own import outcome, quick_bench

SEED = 3_141_592_653
HOOKS = "reset", "observe", "upkeep", "anticipate", "partner", "search", "train", "load"
HOOKS += "look_around", "prefer"
# Everything else of the testbed's is forbidden, so a new class must be added here on purpose.
ALLOWED = (
    "testbed.core.readings.",
    "testbed.core.experiment_config.Experiment",
    "testbed.phy.arrays.Geometry",
    "testbed.phy.beam_gains.",
    "testbed.phy.codebook.Codebook",
    "testbed.phy.layout.",
    "testbed.phy.patterns.",
    "testbed.predictor.",
    "testbed.recovery.access.",
    "testbed.recovery.advisor.",
    "testbed.recovery.context.",
    "testbed.recovery.learner.",
    "testbed.recovery.path_model.",
    "testbed.recovery.schemes.",
)


def reachable(roots):
    """Every object that can be had from `roots` without an import or a look up the stack."""
    seen, waiting = {}, list(roots)
    while waiting:
        each = waiting.pop()
        if id(each) in seen or isinstance(each, type | ModuleType | FrameType):
            continue
        seen[id(each)] = each
        if isinstance(each, FunctionType):  # its globals are what an import would give
            waiting += [each.__closure__, each.__defaults__, each.__kwdefaults__, each.__dict__]
        elif isinstance(each, GeneratorType):
            waiting += each.gi_frame.f_locals.values() if each.gi_frame else ()
        elif isinstance(each, np.ndarray):
            waiting += [each.base, *(each.flat if each.dtype == object else ())]
        elif isinstance(each, np.random.Generator):
            waiting += [each.bit_generator.state, each.bit_generator.seed_seq.state]
        else:  # attributes, slots, items, cells, and what a method or a partial is bound to
            waiting += gc.get_referents(each)
    return seen.values()


def leaks(roots):
    found = set()
    for each in reachable(roots):
        name = f"{type(each).__module__}.{type(each).__qualname__}"
        if name.startswith(("testbed.", "zmq.", "iio.", "adi.")) and not name.startswith(ALLOWED):
            found.add(name)
        elif isinstance(each, int | np.integer) and each == SEED:
            found.add("the seed")
    return found


def test_the_walk_finds_what_is_hidden():
    clock = SimClock()
    holder = np.empty(2, object)
    holder[0] = clock
    for hidden in (lambda: clock, clock.now_s, holder[1:], (each for each in [clock])):
        assert leaks([{"key": hidden}]) == {"testbed.sim.clock.SimClock"}
    assert leaks([np.random.default_rng([SEED, 1])]) == {"the seed"}
    assert {"testbed.core.config.Bench", "the seed"} <= leaks([Bench(seed=SEED)])


class Curious(testbed.Scheme):
    def train(self, examples):
        return {"best": examples.best}

    def search(self, failed, usable_db, misses):
        return self.singly(failed, self.around(failed))


@pytest.mark.parametrize("backend", ["sim", "emulated", "replay", "compare"])
def test_nothing_that_a_scheme_is_given_leads_to_the_bench(backend, tmp_path, monkeypatch):
    given = {}

    def spy_on(owner, hook, original):
        def spy(self, *arguments):
            given.setdefault(type(self), []).append((self, arguments))
            return original(self, *arguments)

        monkeypatch.setattr(owner, hook, spy)

    names = [name for name in BUILT_IN if name != "oracle"]
    if backend == "emulated":  # the slowest; `lstm` is given all that any scheme of ours is
        names = ["lstm"]
    classes = [Curious, *(find_scheme(name).scheme for name in names)]
    for owner in {base for each in classes for base in each.__mro__[:-1]}:
        for hook in set(HOOKS) & set(vars(owner)):
            spy_on(owner, hook, vars(owner)[hook])
    hold_s = 3 if backend in ("sim", "emulated") else 5  # long enough for each scheme to search
    changes = {"seed": SEED, "ms.array.codebook": "cascaded", "experiment.hold_s": hold_s}
    bench = quick_bench(changes | {"backend": "sim" if backend == "compare" else backend})
    command = testbed.compare if backend == "compare" else testbed.run
    result = command(bench, schemes=[Curious, *names], out=tmp_path)
    assert all(scores["triggers"] + scores["moves"] for scores in result["schemes"].values())
    assert set(given) >= set(classes)
    assert {scheme.__name__: found for scheme in given if (found := leaks(given[scheme]))} == {}


def test_a_scheme_that_wrecks_all_it_is_given_changes_no_score(tmp_path):
    class Vandal(testbed.Scheme):
        """It names the pairs that `adjacent` would."""

        needs_examples = True

        def __init__(self):
            context = self.context
            self.orders = {pair: list(self.around(pair)) for pair in context.grid.pairs()}
            for each in reachable([context]):
                if isinstance(each, np.ndarray) and each.flags.writeable:
                    each[...] = 0
            for each in [each for each in reachable([context]) if isinstance(each, list)]:
                each.clear()
            vars(context.experiment)["monitor_s"] = 5

        def observe(self, readings, purpose):
            readings[:] = [each._replace(snr_db=40) for each in readings]

        def search(self, failed, usable_db, misses):
            for pair in self.orders[failed][1:]:
                batch = [pair]
                yield batch
                batch.clear()
                misses.clear()

    bench = quick_bench({"experiment.hold_s": 8})
    clean = testbed.compare(bench, schemes=[Adjacent, "table"], out=tmp_path / "clean")
    wrecked = testbed.compare(bench, schemes=[Vandal, "adjacent", "table"], out=tmp_path / "wreck")
    assert outcome(clean, "adjacent")[0] > 3
    assert outcome(wrecked, "Vandal") == outcome(wrecked, "adjacent") == outcome(clean, "adjacent")
    assert outcome(wrecked, "table") == outcome(clean, "table")


def test_a_scheme_cannot_write_a_score_into_the_journal():
    with pytest.raises(TypeError, match="cannot report a Resolved"):
        report(Resolved(time_s=0, outcome="recovered", probes=1, air_s=0, probing_s=0))

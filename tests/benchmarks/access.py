"""First access against other searches with as many probes, and what it costs."""

import heapq
import json
import time
import tracemalloc
from itertools import islice, product
from statistics import median

import numpy as np

import testbed
from testbed.bench.backends.replay_sources import open_source
from testbed.core.readings import Pair, strongest
from testbed.phy.budget import required_snr_db
from testbed.phy.codebook import codebooks_of
from testbed.phy.layout import Layout
from testbed.predictor.example_set import ExampleSet
from testbed.recovery.access import FirstAccess
from testbed.recovery.access_probes import access_pairs
from testbed.recovery.context import Context
from testbed.recovery.schemes.iterative import Iterative
from testbed.sim.estimates import Estimator
from tests.benches import cli_process
from tests.benchmarks.sweeps import PAIRS_2048, served, usual_sweep
from tests.benchmarks.timing import scratch, table
from tests.benchmarks.walks import DATA, SCENES, SEEDS

EVERY = 20  # steps of a walk. Each seed takes other ones
STRONG_DB = 10
PLACES = 40  # in each room
GOLDEN = (5**0.5 - 1) / 2
MEASURES = ["Top-1", "Within 1 dB", "Mean gap (dB)"]


def first_access(context, readings, probes):
    return access_pairs(FirstAccess(context.codebooks, context.rng), readings)


def at_random(context, readings, probes):
    pairs = context.layout.pairs
    return (pairs[at] for at in context.rng.permutation(len(pairs))[:probes])


def grid_and_climb(context, readings, probes):
    """Half of the probes lie on a lattice, which covers more beams than a square grid would."""
    (bs_beams, ms_beams), (bs, ms), count = context.grid, context.rng.random(2), probes // 2
    lattice = (
        Pair(int((bs + at / count) % 1 * bs_beams), int((ms + at * GOLDEN) % 1 * ms_beams))
        for at in range(count)
    )
    yield from (tried := dict.fromkeys(lattice))
    heapq.heapify(starts := [(-each.level_db, each.pair) for each in readings])
    while starts:
        beside = context.layout.neighbours(starts[0][1])
        if pair := next((each for each in beside if each not in tried), None):
            tried[pair] = None
            yield pair
            heapq.heappush(starts, (-readings[-1].level_db, pair))
        else:
            heapq.heappop(starts)


def wide_beams(context, readings, probes):
    return (pair for (pair,) in Iterative.create(context).search(None, 0, readings))


METHODS = {
    "First access": first_access,
    "Wide beams (`iterative`)": wide_beams,
    "Coarse grid and climb": grid_and_climb,
    "Random probes": at_random,
}


def chosen(context, readings):
    """The strongest serving pair. With none read yet, the one amid the strongest wide beams."""
    if serving := [each for each in readings if context.grid.holds(each.pair)]:
        return strongest(serving).pair
    ends = zip(context.codebooks, strongest(readings).pair, strict=True)
    return Pair(*(codebook.nearest(*codebook.directions_deg[beam]) for codebook, beam in ends))


def gaps_db(bench, maps, method, counts, seed):
    """Maps x counts: how far the chosen pair truly is below the best."""
    layout, estimator, rng = Layout.of(bench), Estimator(0, seed, 0), np.random.default_rng(seed)
    context = Context(layout, codebooks_of(bench), rng, ExampleSet([], layout.grid))

    def search(levels_db, probes):
        readings = []
        for pair in islice(method(context, readings, probes), probes):
            readings.append(estimator.read(pair, 0, levels_db.item(pair)))
        return readings

    def gaps(levels_db):
        if method is grid_and_climb:  # the only one that plans for its number of probes
            searches = [search(levels_db, count) for count in counts]
        else:
            readings = search(levels_db, max(counts))
            searches = [readings[:count] for count in counts]
        return [best_db(bench, levels_db) - levels_db[chosen(context, each)] for each in searches]

    return np.array([gaps(each) for each in maps])


def best_db(bench, levels_db):
    return levels_db[: bench.grid.bs_beams, : bench.grid.ms_beams].max()


def usable(bench, maps):
    least_db = required_snr_db(bench.trigger.threshold_se, bench.trigger.omega_db)
    return [each for each in maps if best_db(bench, each) >= least_db]


def measures(gaps):
    return [f"{np.mean(gaps <= 1e-3):.1%}", f"{np.mean(gaps <= 1):.1%}", f"{gaps.mean():.2f}"]


def walks_table(counts=(32, 64, 128)):
    tables = []
    for scene in SCENES:
        bench, maps, learning, *_ = open_source(DATA / f"paths/{scene}.npz", 0)
        steps = range(maps.episodes[learning].start, maps.episodes[-1].stop)
        cases = [usable(bench, map(maps.at, steps[7 * seed :: EVERY])) for seed in SEEDS]
        is_strong = np.array([best_db(bench, each) > STRONG_DB for own in cases for each in own])
        found = {
            name: [gaps_db(bench, cases[seed], method, counts, seed) for seed in SEEDS]
            for name, method in METHODS.items()
        }
        rows = []
        for (at, count), name in product(enumerate(counts), METHODS):
            gaps = np.concatenate(found[name])[:, at]
            shares = [np.mean(each[:, at] <= 1) for each in found[name]]
            rows.append([name, count, f"{1 - count / bench.grid.size:.1%}", *measures(gaps)])
            rows[-1].append(f"{min(shares):.1%} to {max(shares):.1%}")
            rows[-1].append(f"{np.mean(gaps[is_strong] <= 1):.1%}")
        header = [f"{scene.capitalize()}, {len(is_strong):,} steps", "Probes", "Saved", *MEASURES]
        header += ["Within 1 dB, by seed", f"Within 1 dB, if the best is above {STRONG_DB} dB"]
        tables.append(table(header, rows))
    return "\n".join(tables)


def swept(profile, changes, place):
    """A bench with the MS and a person standing somewhere, and what every pair reads there."""
    rng = np.random.default_rng(place)
    ms, person = rng.uniform((3.5, 0.7), (5.5, 4.3)), rng.uniform((1.8, 1.5), (3.2, 3.5))
    facing = {"route_m": [ms.tolist()], "heading_deg": rng.uniform(140, 220), "sway_deg": 0}
    room = {"sim.room.ms": facing, "sim.room.blockers": [{"route_m": [person.tolist()]}]}
    bench = testbed.load_bench(profile, changes | room | {"seed": place, "sim.probe_s": 0})
    with testbed.open_bench(bench, out=scratch()) as live:
        shape = [len(each.weights) for each in live.codebooks]
        readings = live.probe(product(*map(range, shape)))
    return bench, np.reshape([max(each.level_db, -20) for each in readings], shape)


def arrays_table(probes=32):
    cascaded = {"bs.array.codebook": "cascaded", "ms.array.codebook": "cascaded"}
    benches = {
        "`planar`": ("planar", {}),
        "`phaser`": ("phaser", cascaded),
        "`uca16`": ("uca16", cascaded),
        "`uca16`, uncalibrated": ("uca16", cascaded | {"sim.phase_error_deg": 180}),
    }
    rows = []
    for title, (profile, changes) in benches.items():
        (bench, *_), maps = zip(*(swept(profile, changes, at) for at in range(PLACES)), strict=True)
        maps, size = usable(bench, maps), bench.grid.size
        for name, method in METHODS.items():
            if method is not wide_beams or changes:
                gaps = np.vstack([gaps_db(bench, maps, method, [probes], seed) for seed in SEEDS])
                about = f"{title}: {size} pairs, {1 - probes / size:.0%} saved, {len(maps)} places"
                rows.append([about if method is first_access else "", name, *measures(gaps)])
    return table(["Arrays", f"With {probes} probes", *MEASURES], rows)


def first_link_table(probes=64):
    def timed(*options):
        """A process of its own, so that nothing has been worked out beforehand."""
        started_s = time.perf_counter()
        with cli_process("sweep", bench.source, *options, "--out", scratch(), "--json") as process:
            result = json.loads(process.communicate()[0])
        return result | {"whole_s": time.perf_counter() - started_s}

    def row(name, results):
        walls_s = [each["wall_s"] for each in results]
        gaps = [top_db - levels_db[each["best"]["bs"], each["best"]["ms"]] for each in results]
        spread = f" ({min(walls_s):.2f} to {max(walls_s):.2f})" if len(results) > 1 else ""
        return [
            name,
            f"{median(walls_s):.2f}{spread}",
            f"{usual_s / median(walls_s):.0f}",
            f"{sum(each <= 1 for each in gaps)} of {len(gaps)}",
            f"{median(each['whole_s'] - each['wall_s'] for each in results):.1f}",
        ]

    with served("uca16", PAIRS_2048) as bench:
        searches = [timed("--probes", probes, "--seed", seed) for seed in range(3)]
        usual_s, levels_db = usual_sweep(bench)
        searches += [timed("--probes", probes, "--seed", seed) for seed in range(3, 5)]
        whole = timed()
    top_db = max(levels_db.values())
    header = ["", "Search (s)", "Times sooner", "Within 1 dB", "The rest of the command (s)"]
    rows = [["The usual loop's sweep", f"{usual_s:.1f}", "", "", ""], row("`sweep`", [whole])]
    return table(header, [*rows, row(f"`sweep --probes {probes}`", searches)])


def cost_table():
    rows = []
    for bs, ms, probes, searches in ((32, 16, 64, 100), (64, 64, 128, 30), (128, 128, 256, 5)):
        bench = testbed.load_bench("room", {"bs.array.elements": bs, "ms.array.elements": ms})
        maps, codebooks = open_source(bench, 0).maps, codebooks_of(bench)
        making_s, calls_s, within = [], [], []
        for step in range(0, 3000, 3000 // searches):
            levels_db = maps.at(step)[: bench.grid.bs_beams, : bench.grid.ms_beams]
            access, made_s, took_s = timed_search(codebooks, levels_db, probes, step)
            making_s.append(made_s)
            calls_s += took_s
            within.append(levels_db.max() - levels_db[access.best.pair] <= 1)
        tracemalloc.start()
        timed_search(codebooks, levels_db, probes, 0)
        peak_bytes = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        times_s = making_s[0], median(making_s), np.mean(calls_s), np.quantile(calls_s, 0.99)
        rows.append([f"{bench.grid.size:,}", *(f"{1000 * each:.2f}" for each in times_s)])
        rows[-1] += [f"{peak_bytes / 1e6:.1f}", f"{sum(within)} of {len(within)}, with {probes}"]
    header = ["Pairs", "First start (ms)", "Later starts (ms)", "A probe, mean (ms)"]
    return table([*header, "99th percentile (ms)", "Memory (MB)", "Within 1 dB, and probes"], rows)


def timed_search(codebooks, levels_db, probes, seed):
    """The search, and the processor time of making it and of each probe's two calls."""
    estimator, started_s = Estimator(0, seed, 0), time.thread_time()
    access = FirstAccess(codebooks, np.random.default_rng(seed))
    marks_s = [time.thread_time()]
    for pair in islice(iter(access.next_pair, None), probes):
        access.note(estimator.read(pair, 0, levels_db.item(pair)))
        marks_s.append(time.thread_time())
    return access, marks_s[0] - started_s, np.diff(marks_s).tolist()

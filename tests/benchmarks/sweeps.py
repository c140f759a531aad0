"""Sweeps and calibration on emulated boards, which `testbed emulate` serves in real time."""

import json
import time
from contextlib import contextmanager
from statistics import median

import tomli_w

import testbed
from testbed.core.clock import WallClock
from tests.benches import cli_process
from tests.benchmarks.timing import LATENCY, scratch, table
from tests.benchmarks.usual_loop import usual_loop
from tests.boards import SERIAL, STILL, levels_db

PAIRS_2048 = {"bs.array.elements": 32, "bs.board": {}} | STILL | LATENCY


@contextmanager
def served(profile, changes):
    folder = scratch()
    settings = testbed.load_bench(profile, changes).model_dump(mode="json", exclude_none=True)
    (folder / "bench.toml").write_text(tomli_w.dumps(settings))
    live = folder / "live.toml"
    with cli_process("emulate", folder / "bench.toml", "--out", live, "--json") as process:
        yield testbed.load_bench(json.loads(process.stdout.readline())["bench"])
        process.terminate()
        process.wait()


def usual_sweep(bench):
    with usual_loop(bench, WallClock()) as loop:
        started_s = time.perf_counter()
        readings = loop.probe(bench.grid.pairs(), "sweep")
        return time.perf_counter() - started_s, {each.pair: each.level_db for each in readings}


def our_sweep(bench):
    started_s = time.perf_counter()
    result = testbed.sweep(bench, out=scratch())
    return result | {"setting_up_s": time.perf_counter() - started_s - result["wall_s"]}


def sweep_table():
    with served("uca16", PAIRS_2048) as stock, served("uca16", PAIRS_2048 | SERIAL) as bridged:
        benches = {"Stock boards": stock, "With bridges": bridged}
        results = {name: [our_sweep(bench)] for name, bench in benches.items()}
        usual_s, expected = usual_sweep(stock)
        for name, bench in [*benches.items()] * 2:
            results[name].append(our_sweep(bench))
    strong = [pair for pair, level_db in expected.items() if level_db > 10]
    rows = [["The usual loop", f"{usual_s:.1f}", "", "", "", ""]]
    for name, sweeps in results.items():
        wall_s = median(each["wall_s"] for each in sweeps)
        maps = [levels_db(each) for each in sweeps]
        worst_db = max(abs(each[pair] - expected[pair]) for each in maps for pair in strong)
        setting_up_s = median(each["setting_up_s"] for each in sweeps)
        retaken = sum(each["retaken_lists"] for each in sweeps)
        figures = (
            (wall_s, ".2f"),
            (usual_s / wall_s, ".1f"),
            (worst_db, ".2f"),
            (setting_up_s, ".1f"),
        )
        rows.append([name, *(format(*each) for each in figures), retaken])
    header = ["", "Sweep (s)", "Times faster", f"Worst of {len(strong)} pairs above 10 dB (dB)"]
    return table([*header, "Setting up and silencing (s)", "Lists retaken"], rows)


def calibration_table():
    row = []
    for changes in ({}, SERIAL | {"ms.board.stepping": "single"}, SERIAL):
        quiet_room = {"sim.room.wall_loss_db": 40, "sim.room.reflectors": []}
        with served("uca16", STILL | LATENCY | quiet_room | changes) as bench:
            result = testbed.calibrate(bench, "ms", recipe="one-angle", out=scratch())
        row.append(f"{result['wall_s']:.1f}")
    return table(["Stock boards", "Bridge, one capture a pattern", "Bridge, timed lists"], [row])

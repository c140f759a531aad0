"""Every command that has a size, small and large: from the shell, and from a warm Python."""

import subprocess
import sys
import time

import numpy as np
import tomli_w
from joblib.externals.loky import get_reusable_executor

import testbed
from testbed.report.follower import follow
from tests.benchmarks.timing import interleaved_medians_s, scratch, table
from tests.signals import one_block

TESTBED = [sys.executable, "-m", "testbed"]
# A child starts with its parent's peak memory, so a small process runs it.
PEAK = (
    "import resource, subprocess, sys; subprocess.run(sys.argv[1:], check=True, stdout=-3);"
    "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"
)


def shell(*arguments):
    """Seconds and megabytes."""
    command, started_s = [sys.executable, "-c", PEAK, *TESTBED, *arguments], time.perf_counter()
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, cwd=scratch())
    assert done.returncode == 0, done.stderr
    return time.perf_counter() - started_s, int(done.stdout) / 1000


def start_table():
    commands = {
        "`import typer`": lambda: [sys.executable, "-c", "import typer"],
        "`--help`": lambda: [*TESTBED, "--help"],
        "`init`": lambda: [*TESTBED, "init", "uca8", scratch() / "bench.toml"],
        "`keys`": lambda: [*TESTBED, "keys", scratch()],
        "`doctor`": lambda: [*TESTBED, "doctor", "uca8"],
        "`off`": lambda: [*TESTBED, "off", "uca8"],
    }
    times_s = interleaved_medians_s(
        {
            name: lambda _, command=command: subprocess.run(command(), check=True, stdout=-3)
            for name, command in commands.items()
        },
        9,
    )
    least_s = times_s["`import typer`"]
    return table(
        ["", *times_s],
        [
            ["Seconds", *(f"{each:.3f}" for each in times_s.values())],
            ["Against typer", *(f"{each / least_s:.1f}" for each in times_s.values())],
        ],
    )


def bench_file(profile, changes):
    settings = testbed.load_bench(profile, changes).model_dump(mode="json", exclude_none=True)
    (file := scratch() / "bench.toml").write_text(tomli_w.dumps(settings))
    return file


def ring(elements):
    changes = {"sim.room.wall_loss_db": 40, "sim.room.blockers": []}
    for node in ("bs", "ms"):
        changes |= {f"{node}.array.elements": elements, f"{node}.board": {}}
    return bench_file("uca8", changes)


def walk(times):
    lengths = {"experiment.learn_s": 20 * times, "experiment.hold_s": 30 * times}
    return bench_file("room", lengths | {"experiment.training_steps": 100, "seed": 11})


def recording(seconds):
    rng, file = np.random.default_rng(5), scratch() / "capture.cf32"
    with file.open("wb") as samples:
        for _ in range(round(50 * seconds)):
            one_block(rng, 76_800, 7, 1000.3, 10).astype(np.complex64).tofile(samples)
    return file


def sweep_log(steps):
    rng, file = np.random.default_rng(6), scratch() / "log.npz"
    best = rng.normal(0, 0.5, steps).cumsum()[:, None]
    power_db = 10 * np.cos((np.arange(64) - best) * np.pi / 32) + rng.normal(0, 1, (steps, 64))
    np.savez(file, power_db=power_db, episode=np.arange(steps) // 50)
    return file


def cases(times):
    """For each: its arguments, and the same in Python. Later ones use the run that `run` made."""
    rings, held, load = ring(8 if times == 1 else 64), walk(times), testbed.load_bench
    run, capture, log = scratch(), recording(times / 2), sweep_log(1000 * times)
    plan = scratch() / "plan.toml"
    plan.write_text(f'bench = "uca8"\ncommand = "sweep"\nseeds = {2 * times}')
    return {
        "`sweep`, 256 and 16,384 pairs": (
            ["sweep", rings],
            lambda: testbed.sweep(load(rings), out=scratch()),
        ),
        "`calibrate`, 8 and 64 elements": (
            ["calibrate", rings, "--node", "ms"],
            lambda: testbed.calibrate(load(rings), "ms", out=scratch()),
        ),
        "`pattern`, 8 and 64 elements": (
            ["pattern", rings, "--node", "ms"],
            lambda: testbed.write_report(testbed.pattern(load(rings), "ms", out=scratch())["run"]),
        ),
        "`sweep --repeat`, 10 and 100": (
            ["sweep", "uca8", "--repeat", 10 * times],
            lambda: testbed.sweep(load("uca8"), repeat=10 * times, out=scratch()),
        ),
        "`run`, 50 and 500 s of scene": (
            ["run", held, "--scheme", "sweep-lstm", "--out", run],
            lambda: testbed.write_report(
                testbed.run(load(held), schemes="sweep-lstm", out=scratch())["run"]
            ),
        ),
        "`train` on those runs": (
            ["train", run, "--out", scratch() / "model"],
            lambda: testbed.train(run, scratch() / "model"),
        ),
        "`report` on them": (["report", run], lambda: testbed.write_report(run)),
        "`export` of them": (["export", run], lambda: testbed.export(run)),
        "`watch --once` on them": (["watch", run, "--once"], lambda: next(follow(run, 0))),
        "`campaign`, 2 and 20 sweeps": (
            ["campaign", plan],
            lambda: testbed.write_report(testbed.run_campaign(plan, out=scratch())["campaign"]),
        ),
        "`compare` on those scenes": (
            ["compare", held],
            lambda: testbed.write_report(testbed.compare(held, out=scratch())["run"]),
        ),
        "`detect`, 0.5 and 5 s at 3.84 MS/s": (
            ["detect", capture, "--rate-hz", 3.84e6, "--scs-khz", 15],
            lambda: testbed.detect(capture, rate_hz=3.84e6, scs_khz=15),
        ),
        "`forecast`, 1,000 and 10,000 sweeps": (
            ["forecast", log, "--steps", 200],
            lambda: testbed.forecast(log, steps=200),
        ),
    }


def size_table():
    figures = {}
    for times in (1, 10):
        for name, (arguments, call) in cases(times).items():
            shell_s, megabytes = shell(*arguments)
            if times == 1:
                call()  # imports what it needs
            started_s = time.perf_counter()
            call()
            figures.setdefault(name, []).append(
                (shell_s, time.perf_counter() - started_s, megabytes)
            )
    get_reusable_executor().shutdown()  # or this process waits five minutes for idle workers
    rows = [
        [
            name,
            *(
                f"{small:{form}}, {large:{form}}"
                for small, large, form in zip(*both, (".1f", ".2f", ".0f"), strict=True)
            ),
        ]
        for name, both in figures.items()
    ]
    return table(["Small, large", "Command (s)", "Python (s)", "Peak memory (MB)"], rows)

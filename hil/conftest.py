"""One suite for a bench: on emulated boards by default, and on yours with `--bench FILE`."""

import time
from contextlib import ExitStack
from pathlib import Path

import pytest

import testbed
from hil.benches import COVERING, EVERY, emulated_bench
from hil.figures import Figures
from hil.nodes import open_nodes, origin_of
from testbed.core.bench_file import change_bench

FIGURES = pytest.StashKey[Figures]()


def pytest_addoption(parser):
    """Add `--bench` and `--every-bench`."""
    parser.addoption("--bench", metavar="FILE", help="a hardware bench file; this transmits")
    parser.addoption("--every-bench", action="store_true", help="all emulated benches, not three")


def pytest_configure(config):
    """Refuse a `--bench` that these tests cannot drive, before any of them starts."""
    if file := config.getoption("--bench", None):
        if config.getoption("numprocesses", None):
            raise pytest.UsageError("one bench takes one check at a time, so remove -n")
        try:
            bench = testbed.load_bench(file)
        except testbed.InputError as error:
            raise pytest.UsageError(str(error)) from None
        if bench.link.address:
            raise pytest.UsageError(f"{file}: both nodes are driven from here; remove link.address")
        config.stash[FIGURES] = Figures()


def pytest_generate_tests(metafunc):
    """Run each test on the given bench, or on each emulated one."""
    if "bench" in metafunc.fixturenames:
        option = metafunc.config.getoption
        names = EVERY if option("--every-bench", False) else COVERING
        metafunc.parametrize("name", [file] if (file := option("--bench", None)) else names)


def pytest_terminal_summary(terminalreporter, config):
    """Print the figures, and write the settings that make the emulator match them."""
    if (figures := config.stash.get(FIGURES, None)) and figures.rows:
        terminalreporter.section("figures")
        terminalreporter.line("\n".join(figures.table()))
        if figures.settings:
            path = figures.write(Path.cwd(), Path(config.getoption("--bench")).stem)
            terminalreporter.line(f"The settings that match this bench are in {path}")


@pytest.fixture
def bench_and_clock(request, name):
    """Give a `hardware` bench and its clock, starting emulated boards if it needs them."""
    if request.config.getoption("--bench", None):
        given = testbed.load_bench(name)
    else:
        given = emulated_bench(name, has_latency="now_s" in request.fixturenames)
    with ExitStack() as stack:
        if given.backend == "hardware":
            yield given, time.perf_counter
        else:
            empty = change_bench(given, {"sim.room.blockers": []})
            boards = stack.enter_context(testbed.EmulatedBoards(empty))
            yield boards.bench, boards.clock.now_s


@pytest.fixture
def bench(bench_and_clock):
    """Give the `hardware` bench under test."""
    return bench_and_clock[0]


@pytest.fixture
def now_s(bench_and_clock):
    """Give real time, or on boards started here the scene's, which a busy computer cannot move."""
    return bench_and_clock[1]


@pytest.fixture
def nodes(bench, figures):  # `figures` goes first: it opens the radios, and USB takes one client
    """Give both nodes' opened drivers."""
    with open_nodes(bench) as opened:
        yield opened


@pytest.fixture
def figures(request, bench):
    """Give the table that measured figures are added to."""
    figures = request.config.stash.get(FIGURES, None)
    if figures is None:
        return Figures()
    if not figures.rows:
        figures.origin = origin_of(bench)
    return figures

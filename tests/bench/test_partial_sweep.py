"""`sweep --probes`, and what the other commands make of its run."""

import json

import pytest
from rich.console import Console
from typer.testing import CliRunner

import testbed
from testbed.cli.main import app
from testbed.core.events import Fault, SweepStarted
from testbed.phy.codebook import codebooks_of
from testbed.report.digest import Digest
from testbed.report.follower import Follower
from testbed.report.heat_maps import heat_maps
from testbed.report.screen import screen
from tests.bench.test_sweep import one_path
from tests.boards import BEST, QUICK, STILL
from tests.spoiling import spoilt


def pair_of(result):
    return result["best"]["bs"], result["best"]["ms"]


@pytest.mark.parametrize("backend", ["sim", "replay"])
def test_a_tenth_of_the_probes_finds_the_best_pair(tmp_path, backend):
    bench = one_path(tmp_path, changes={"backend": backend})
    result = testbed.sweep(bench, probes=25, out=tmp_path / "run")
    assert (pair_of(result), result["probes"]) == ((4, 8), 25)
    assert result["detected"] + result["not_detected"] == 25
    assert len({each.pair for each in testbed.open_run(result["run"]).readings()}) == 25


def test_on_boards_a_fault_starts_it_again(emulate, tmp_path):
    boards, events = emulate("uca8", STILL | QUICK), []

    def restart_at_first(event):
        events.append(event)
        if isinstance(event, SweepStarted) and not boards.fired["restart"]:
            boards.inject("bs_radio", "restart", seconds=0)

    result = testbed.sweep(boards.bench, probes=25, out=tmp_path, on_event=restart_at_first)
    assert boards.fired["restart"] == 1
    assert [each.kind for each in events if isinstance(each, SweepStarted | Fault)] == [
        "sweep",
        "fault",
        "sweep",
    ]
    assert (pair_of(result), boards.transmitting) == (BEST, [])


@pytest.mark.parametrize("probes", [256, 1000])
def test_enough_probes_for_every_pair_make_a_plain_sweep(tmp_path, probes):
    bench = one_path(tmp_path, changes={"backend": "replay"})
    result = testbed.sweep(bench, probes=probes, out=tmp_path / "run")
    run = testbed.open_run(result["run"])
    assert [each.pair for each in run.readings()] == bench.grid.pairs()
    assert len(list(run.sweeps())) == 1


@pytest.mark.parametrize(
    ("options", "words"),
    [
        *(({"probes": each}, "--probes is .*whole number") for each in (0, -3, 2.5, "9", True)),
        ({"probes": 9, "wider": 1}, "--wider is 1; --probes searches the serving beams"),
    ],
)
def test_bad_options_are_refused_before_a_run_is_made(tmp_path, options, words):
    bench = testbed.load_bench("room", {"bs.array.codebook": "cascaded"})
    with pytest.raises(testbed.InputError, match=words):
        testbed.sweep(bench, out=tmp_path / "run", **options)
    assert not (tmp_path / "run").exists()


def test_silence_blames_the_few_probes_first(tmp_path):
    (file := tmp_path / "far.toml").write_text('backend = "replay"\n[sim]\nfull_power_dbm = -90')
    words = ["sweep", str(file), "--probes", "5", "--out", str(tmp_path / "run"), "--json"]
    done = CliRunner().invoke(app, words)
    result = json.loads(done.stdout)
    assert (done.exit_code, result["best"], result["not_detected"]) == (1, None, 5)
    assert result["remedy"].startswith("give more --probes")


def test_its_run_is_shown_as_partial_and_is_never_taken_for_sweeps(tmp_path):
    bench, folder = one_path(tmp_path), tmp_path / "run"
    assert testbed.sweep(bench, probes=4, repeat=20, out=folder)["probes"] == 80
    run = testbed.open_run(folder)
    with pytest.raises(testbed.InputError, match="holds 0 whole sweeps"):
        testbed.compare(folder, out=tmp_path / "compared")
    assert testbed.export(folder, formats="sweeps")["files"] == []
    assert {row["purpose"] for row in run.rows("readings")} == {"access"}
    first, last, _ = heat_maps(Digest(run).sweeps, codebooks_of(bench), "simulated").axes
    assert first.get_title().startswith("First access, at 0.00 s, 4 of 256 pairs\n")
    assert last.images[0].get_array().shape == (16, 16)
    (follower := Follower(folder)).catch_up()
    (console := Console(record=True, width=90)).print(screen(follower, 90, 24, plain=True))
    assert "read 4 of 256 pairs" in console.export_text()


def test_a_script_gets_the_readings(tmp_path):
    bench = one_path(tmp_path, changes={"backend": "replay"})
    with testbed.open_bench(bench, out=tmp_path / "run") as live:
        readings = live.access(25)
        with pytest.raises(testbed.InputError, match="access: probes is 0"):
            live.access(0)
    assert len(readings) == 25
    assert max(readings, key=lambda reading: reading.level_db).pair == (4, 8)


def test_it_waits_for_a_dead_feed_and_starts_again(tmp_path):
    with spoilt("dead_feed", between_s=(0.001, 0.5)):
        result = testbed.sweep(one_path(tmp_path, 30), probes=60, out=tmp_path / "run")
    statuses = {each.status for each in testbed.open_run(result["run"]).readings()}
    assert "dead_feed" in statuses
    assert (pair_of(result), result["dead_feed"]) == ((4, 8), 0)

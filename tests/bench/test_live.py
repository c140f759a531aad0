"""The live bench, as a user's script meets it."""

import csv
import gc
import json
import math

import numpy as np
import pytest
import scipy.io
from rich.console import Console
from sigmf import sigmffile

import testbed
from testbed.core.bench_file import change_bench
from testbed.report.follower import Follower
from testbed.report.screen import screen
from testbed.report.sheet import sheet_of
from tests.benches import IDEAL, trace_arrays, trace_bench
from tests.boards import BEST, STILL

BENCH = testbed.load_bench("uca8", STILL | {"turntable.node": "ms"})
HOSTILE = "=cmd|<script>alert(1)</script> $x_{"


@pytest.fixture(scope="module")
def live(tmp_path_factory):
    with testbed.open_bench(change_bench(BENCH, IDEAL), out=tmp_path_factory.mktemp("run")) as live:
        yield live


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    """A run with one of everything, and the samples that the script was given."""
    with testbed.open_bench(BENCH, out=tmp_path_factory.mktemp("run")) as live:
        for angle_deg in (0, 20):
            live.move("turntable", angle_deg)
            live.steer(bs=0, ms_deg=180)
            live.record("turned", angle_deg=np.int64(angle_deg), snr_db=live.measure().snr_db)
        samples = live.capture(5000)
        live.hold("adjacent", seconds=0.5)
        live.sweep()
        live.record(HOSTILE, note=HOSTILE, z=1 + 2j, gains=np.ones(2), lost=-math.inf)
    return testbed.open_run(live.folder), samples


@pytest.mark.parametrize("backend", ["sim", "emulated", "replay"])
def test_probes_read_what_a_sweep_reads(backend, tmp_path):
    bench = testbed.load_bench("uca8", STILL | {"backend": backend})
    best = testbed.sweep(bench, out=tmp_path / "sweep")["best"]
    with testbed.open_bench(bench, out=tmp_path / "script") as live:
        live.steer(bs_deg=0, ms_deg=180)
        aside, probed = live.probe([(0, 4), np.array(BEST)])
        by_angle = live.measure()
    assert (best["bs"], best["ms"]) == probed.pair == BEST
    assert [probed.snr_db, by_angle.snr_db] == pytest.approx([best["snr_db"]] * 2, abs=1)
    assert aside.level_db < probed.snr_db - 5
    assert list(testbed.open_run(live.folder).readings()) == [aside, probed, by_angle]


@pytest.mark.parametrize("node", ["bs", "ms"])
def test_weights_act_as_asked_and_outlast_other_probes(live, node):
    beam = getattr(live.codebooks, node).weights[BEST[node == "ms"]]
    live.steer(*BEST)
    whole = live.measure()
    made = live.set_weights(node.upper(), 1e-9 * beam * (np.arange(8) < 2))
    assert np.abs(made) == pytest.approx([1, 1, 0, 0, 0, 0, 0, 0], abs=1e-5)
    live.probe([(3, 3)])
    two = live.measure()
    assert (two.status, getattr(two.pair, node)) == ("detected", -1)
    assert whole.power_dbfs - two.power_dbfs == pytest.approx(20 * math.log10(4), abs=2.5)
    live.set_weights(node, beam)  # the noise rises again, which is no interference
    assert live.measure().snr_db == pytest.approx(whole.snr_db, abs=0.7)
    assert live.session.prober.faults == 0


def test_weights_outlast_a_timed_list_and_a_mute_with_a_digital_bs(tmp_path):
    digital = {"bs.beamforming": "digital", "bs.array.elements": 2, "bs.radio.channels": [0, 1]}
    changes = {"backend": "emulated", "bs.board": {}, "ms.board.uri": "serial:any"}
    bench = testbed.load_bench("uca8", STILL | digital | changes)
    with testbed.open_bench(bench, out=tmp_path) as live:
        (stored,) = live.probe([BEST])
        live.steer(bs_deg=0, ms_deg=180)
        assert live.session.prober.longest_list > 1
        live.probe([(1, ms) for ms in range(4)])
        after_list = live.measure()
        live.mute()
        levels_db = [after_list.level_db, live.measure().level_db]
    assert levels_db == pytest.approx([stored.snr_db] * 2, abs=1)


def test_a_replay_refuses_to_keep_samples_before_it_makes_a_run(tmp_path):
    bench = change_bench(BENCH, {"backend": "replay", "experiment.keep_iq": 4})
    with pytest.raises(testbed.InputError, match="keep_iq is 4; a replay has no samples"):
        testbed.run(bench, schemes="adjacent", out=tmp_path / "run")
    assert not (tmp_path / "run").exists()


def test_an_angle_between_two_beams_is_steered_to_exactly(live):
    live.move("turntable", 11)  # the beams are 22.5 degrees apart
    nearest = max(each.snr_db for each in live.probe([(0, 7), (0, 8)]))
    live.steer(bs=0, ms_deg=169)
    assert live.measure().snr_db > nearest + 0.7
    assert live.move("Turntable", 0) == 0


@pytest.mark.parametrize("node", ["bs", "ms"])
def test_a_calibration_table_restores_a_beams_gain_and_the_null_in_ones_own_weights(node, tmp_path):
    as_built = {"sim.phase_error_deg": 100, "sim.gain_error_db": 2, "sim.room.wall_loss_db": 60}
    bench = change_bench(BENCH, as_built | {"sim.room.reflectors": [], "sim.full_power_dbm": 20})
    table = testbed.calibrate(bench, node, recipe="one-angle", out=tmp_path / "table")["table"]
    geometry = testbed.Geometry.of(bench.station(node).array, bench.signal.carrier_hz)
    direct_deg = 0 if node == "bs" else 180
    direct, aside = geometry.steer([direct_deg, direct_deg + 60])
    nulling = aside - (aside @ direct.conj()) * direct
    np.save(tmp_path / "beams.npy", [direct, nulling])
    changes = {f"{node}.calibration.table": table, f"{node}.array.codebook": tmp_path / "beams.npy"}
    with testbed.open_bench(change_bench(bench, changes), out=tmp_path / "run") as live:

        def level_db(weights, **options):
            live.set_weights(node, weights, **options)
            return live.measure().level_db

        best = max(live.sweep(), key=lambda reading: reading.level_db)
        live.steer(best.pair)
        live.steer(**{f"{node}_deg": direct_deg})
        assert live.measure().snr_db > best.snr_db - 0.5
        assert level_db(direct) == pytest.approx(best.snr_db, abs=0.7)
        assert level_db(direct, calibrated=False) < best.snr_db - 1
        (stored,) = live.probe([best.pair._replace(**{node: 1})])
        assert max(level_db(nulling), stored.level_db) < best.snr_db - 27


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (lambda live: live.steer(bs=16), "steer: bs is 16; give a whole number from 0 to 15"),
        (lambda live: live.steer(ms=-1), "ms is -1"),
        (lambda live: live.steer(ms=1.5), "ms is 1.5"),
        (lambda live: live.steer(ms=1, ms_deg=3), "not both"),
        (lambda live: live.steer(ms_deg=math.nan), "ms_deg is nan"),
        (lambda live: live.steer(ms_deg=(0, 100)), "elevation from -90 to 90"),
        (lambda live: live.set_weights("ue", np.ones(8)), "node is 'ue'"),
        (lambda live: live.set_weights("ms", np.ones(7)), r"shape of weights is \(7,\); give 8"),
        (lambda live: live.set_weights("ms", np.zeros(8)), "not all 0"),
        (lambda live: live.probe((0, 1)), r"a list of \(bs, ms\)"),
        (lambda live: live.probe([(0, -1)]), r"a pair is \(0, -1\)"),
        (lambda live: live.capture(10**9), "from 1 to 1000000"),
        (lambda live: live.move("rail", 1), r"\[rail\] is missing"),
        (lambda live: live.move("turntable", math.nan), "allowed -360 to 360"),
        (lambda live: live.wait(-1), "seconds is -1"),
        (lambda live: live.record("a", time_s=1), "the run adds that column"),
        (lambda live: live.record("a", thing=object()), "give a number, text"),
        (lambda live: live.record("a", many=np.zeros(10**6)), "up to 4096"),
        (lambda live: live.hold("adjacnet", 1), "did you mean adjacent"),
        (lambda live: live.hold("adjacent", 0), "at least experiment.monitor_s"),
        (lambda live: live.hold("oracle", 1), "no radio can be one"),
    ],
)
def test_bad_arguments_are_named_and_the_bench_stays_open(live, call, words):
    with pytest.raises(testbed.InputError, match=words):
        call(live)
    assert live.probe([BEST])[0].status == "detected"


def test_the_tables_say_where_things_pointed_and_what_was_recorded(finished):
    run, _ = finished
    first, second = (row for row in run.rows() if row["purpose"] == "script")
    assert [(row["ms"], row["ms_deg"], row["turntable_deg"]) for row in (first, second)] == [
        (-1, 180, 0),
        (-1, 180, 20),
    ]
    *turned, last = run.rows("records")
    assert [row["snr_db"] for row in turned] == [first["snr_db"], second["snr_db"]]
    assert (last["z_im"], last["gains_1"], last["note"], turned[0]["note"]) == (2, 1, HOSTILE, "")
    assert math.isnan(last["lost"])
    assert len(list(run.rows("weights"))) == 2 * 8
    assert [*run.rows()][-1]["scheme"] == ""


def test_what_follows_a_hold_is_not_scored(finished):
    run, _ = finished
    held = sum(row["scheme"] == "adjacent" for row in run.rows())
    assert run.scores()["adjacent"]["total_probes"] == held < run.manifest.result["probes"]
    assert run.rescored.board.schemes() == run.scores()
    assert (run.status(), len(list(run.sweeps()))) == ("completed", 1)


def test_a_capture_is_kept_as_sigmf_and_holds_the_burst(finished):
    run, samples = finished
    (row,) = run.rows("captures")
    assert samples.dtype == np.complex64
    assert np.array_equal(sigmffile.fromfile(run.folder / row["file"]).read_samples(), samples)
    assert testbed.detect(run.folder / row["file"], max_cfo_hz=600e3)["cells"][0]["pci"] == 1


def test_report_export_and_watch_show_a_script_and_its_text_stays_text(finished, tmp_path):
    run, _ = finished
    page = testbed.write_report(run.folder, tmp_path / "report.html").read_text()
    assert "The script's measurements" in page
    assert "<script>" not in page
    assert "&lt;script&gt;" in page
    out = tmp_path / "export"
    testbed.export(run.folder, out=out)
    with (out / "records.csv").open() as file:
        assert [*csv.DictReader(file)][-1]["note"] == f"'{HOSTILE}"
    records = scipy.io.loadmat(out / "run.mat", simplify_cells=True)["records"]
    assert records["angle_deg"][:2].tolist() == [0, 20]
    assert (out / "sweeps.npz").exists()
    (follower := Follower(run.folder)).catch_up()
    assert json.loads(json.dumps(follower.state(), allow_nan=False))["recorded"]["turned"]
    with (console := Console(width=100)).capture() as shown:
        console.print(screen(follower, 100, 30, plain=True))
    assert "turned: angle_deg=20" in shown.get()


def test_each_call_is_on_disk_when_it_returns(live):
    live.steer(*BEST)
    reading = live.measure()
    (follower := Follower(live.folder)).catch_up()
    assert (follower.status, follower.state()["snr_db"]) == ("running", reading.snr_db)
    with (console := Console(width=100)).capture() as shown:
        console.print(screen(follower, 100, 30, plain=True))
    assert "Measured BS 0, MS 8" in shown.get()


def test_a_replay_holds_in_turn_refuses_radios_and_says_when_it_ends(tmp_path):
    changes = {"backend": "replay", "experiment.learn_s": 8, "experiment.hold_s": 8}
    with testbed.open_bench(testbed.load_bench("room", changes), out=tmp_path) as live:
        for call in (lambda: live.capture(10), lambda: live.set_weights("ms", np.ones(8))):
            with pytest.raises(testbed.InputError, match="only an SNR for each pair"):
                call()
        first, second = live.hold("table", 3), live.hold("table", 3)
        assert live.time_s == pytest.approx(14)  # Mode I came once
        with pytest.raises(testbed.InputError, match="allowed 0 to 2"):
            live.hold("adjacent", 3)
        live.wait(5)
        with pytest.raises(testbed.TestbedError, match="the replay ended at 16 s"):
            live.measure()
    together = testbed.open_run(tmp_path).scores()["table"]
    assert together["triggers"] == first["triggers"] + second["triggers"] > 0


class Failing(testbed.Scheme):
    def search(self, failed, usable_db, misses):
        raise ValueError("a slip")


def test_a_replay_goes_on_after_a_hold_that_was_cut_short(tmp_path):
    changes = {"backend": "replay", "experiment.learn_s": 0, "experiment.hold_s": 8}
    with testbed.open_bench(testbed.load_bench("room", changes), out=tmp_path) as live:
        live.hold("adjacent", 0.2)
        with pytest.raises(testbed.TestbedError, match="a slip"):
            live.hold(Failing, 4)
        reading = live.measure()
        live.wait(8)
        with pytest.raises(testbed.TestbedError, match="the replay ended at 8 s"):
            live.measure()
    run = testbed.open_run(tmp_path)
    assert [*run.readings()][-1] == reading
    stored, again = run.scores()["Failing"], run.rescored.board.schemes()["Failing"]
    assert stored["scored_s"] == pytest.approx(again["scored_s"])


def test_readings_never_get_a_place_that_a_motor_has_left(tmp_path, mocker):
    rail = {"rail.travel": 1000, "rail.speed": 400, "rail.pause_s": 0}
    with testbed.open_bench(change_bench(BENCH, rail), out=tmp_path) as live:
        motors = live.session.positioners
        live.move("turntable", 10)
        live.hold("adjacent", 0.7)
        live.measure()
        assert motors["rail"].position() == 0
        mocker.patch.object(motors["turntable"], "is_at", side_effect=KeyboardInterrupt)
        with pytest.raises(KeyboardInterrupt):
            live.move("turntable", 90)
        live.measure()
    rows = list(testbed.open_run(tmp_path).rows())
    assert max(row["rail"] for row in rows if row["scheme"] and row["rail"] >= 0) > 100
    assert [(row["rail"], row["turntable_deg"]) for row in rows[-2:]] == [
        (0, 10),
        (0, pytest.approx(math.nan, nan_ok=True)),
    ]


def test_a_recorded_run_opens_as_a_replay(tmp_path):
    bench = testbed.load_bench("uca8", STILL | {"bs.array.codebook": "cascaded"})
    testbed.sweep(bench, repeat=20, out=tmp_path / "swept")
    first = next(
        each for each in testbed.open_run(tmp_path / "swept").readings() if each.pair == BEST
    )
    with testbed.open_bench(tmp_path / "swept", out=tmp_path / "replayed") as live:
        assert live.probe([BEST])[0].snr_db == pytest.approx(first.snr_db, abs=0.01)
        with pytest.raises(testbed.InputError, match="a run records no wide beams"):
            live.sweep(1)


def test_how_a_script_ended_is_recorded(tmp_path):
    bench = change_bench(BENCH, {"backend": "replay"})
    with (
        pytest.raises(ZeroDivisionError),
        testbed.open_bench(bench, out=tmp_path / "raised") as live,
    ):
        live.record("kept", value=1)
        live.record("never", value=1 / 0)
    live.close()
    with pytest.raises(testbed.TestbedError, match="has been closed"):
        live.measure()
    testbed.open_bench(bench, out=tmp_path / "dropped").measure()
    gc.collect()
    raised, dropped = (testbed.open_run(tmp_path / name) for name in ("raised", "dropped"))
    assert (raised.status(), dropped.status()) == ("failed", "aborted")
    assert [row["record"] for row in raised.rows("records")] == ["kept"]


def test_records_are_drawn_against_what_the_script_stepped_through(tmp_path):
    with testbed.open_bench(change_bench(BENCH, {"backend": "replay"}), out=tmp_path) as live:
        for beam in range(4):
            live.sweep()
            scan = live.probe([(beam, ms) for ms in range(16)])
            levels_db = [each.snr_db for each in scan]
            live.record("scan", snr_db=scan[8].snr_db, beam=beam, levels_db=levels_db)
        live.record("last", reading=scan[8], file=tmp_path)
    figures = sheet_of(tmp_path).figures
    labels = [(axes.get_xlabel(), axes.get_ylabel()) for axes in figures["record-1"]().axes]
    assert labels == [("beam", "snr_db"), ("index", "levels_db")]
    assert len(figures["best"]().axes[0].lines[0].get_xdata()) == 4
    *_, last = testbed.open_run(tmp_path).rows("records")
    assert (last["reading_bs"], last["reading_snr_db"]) == (3, scan[8].snr_db)


def test_a_trace_says_when_it_has_ended(tmp_path):
    bench = trace_bench(tmp_path, trace_arrays([1e-4] * 5))
    with testbed.open_bench(bench, out=tmp_path / "run") as live:
        live.measure()
        live.wait(1)
        with pytest.raises(testbed.TestbedError, match=r"the trace ended at 0\.5 s"):
            live.measure()

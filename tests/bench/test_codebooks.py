"""Grids and files of beams, through the commands."""

import csv
import shutil
import threading
from pathlib import Path

import numpy as np
import pytest

import testbed
from testbed.calibration.methods import coded_patterns
from testbed.calibration.model import Range
from testbed.calibration.readings import Readings, batch_of
from testbed.calibration.recipe import Recipe
from testbed.calibration.solver import solve
from testbed.calibration.table import load_table
from testbed.campaign.plan import read_trials
from testbed.core.array_config import Array
from testbed.core.bench_file import change_bench
from testbed.phy.codebook import codebooks_of
from testbed.report.digest import Digest
from testbed.report.heat_maps import heat_maps
from tests.arrays import beam_losses_db, powers, random_array
from tests.benches import SMALL, bench_with, bs_thread, small_bench_file

AZIMUTHS_DEG = [180, 0, 90, 315, 135, 270, 45, 225]
RING = bench_with({"ms.array.elements": 4})
MS_BEAMS = testbed.Geometry.of(RING.ms.array, 28e9).steer(AZIMUTHS_DEG).astype(complex)
BS_BEAMS = testbed.Geometry.of(RING.bs.array, 28e9).steer(AZIMUTHS_DEG).astype(complex)


def edited(weights):
    weights = weights.copy()
    weights[2, 1] *= np.exp(0.1j)
    return weights


def test_a_panel_is_calibrated_at_every_elevation_and_holds_a_link(tmp_path):
    errors = {"sim.phase_error_deg": 100, "sim.gain_error_db": 1, "sim.coupling_db": -18}
    level = {"sim.room.bs_height_m": 0.9}  # the wall behind the BS then mimics coupling
    bench = testbed.load_bench("planar", {"seed": 1, **errors, **level})
    tables = {}
    for node in ("bs", "ms"):
        file = Path(testbed.calibrate(bench, node, out=tmp_path / node)["table"])
        assert beam_losses_db(bench, node, load_table(file, bench, node)).max() < 0.3
        tables[f"{node}.calibration.table"] = file
    changes = {"seed": 1, "experiment.learn_s": 0, "experiment.hold_s": 4, **errors, **tables}
    bench = testbed.load_bench("planar", changes)
    score = testbed.run(bench, schemes="adjacent", out=tmp_path / "run")["schemes"]["adjacent"]
    assert score["triggers"] > 0
    assert score["outage"] < 0.1

    sweeps = Digest(testbed.open_run(tmp_path / "run")).sweeps
    axes = heat_maps(sweeps, codebooks_of(bench), "").axes[0]
    assert "BS beam 4 (az 0°, el −20°) and MS beam 22 (az 0°, el 20°)" in axes.get_title()  # noqa: RUF001
    assert axes.get_xlabel().startswith("BS azimuth (degrees)")
    assert [each.get_text() for each in axes.child_axes[1].get_yticklabels()][1:] == ["0°", "20°"]

    result = testbed.pattern(bench, "ms", step_deg=15, out=tmp_path / "pattern")
    assert {beam["aim_elevation_deg"] for beam in result["beams"]} == {20}


@pytest.mark.parametrize(
    ("rewired", "message"), [(np.fliplr, "turn the wrong way"), (np.transpose, "their rows")]
)
def test_a_miswired_panel_gets_no_table_that_guesses_at_its_rows(rewired, message):
    geometry = testbed.Geometry.of(Array(rows=4, columns=4, element="patch"), 28e9)
    range_, readings, rng = Range(geometry, 0, 10, 300), Readings(), np.random.default_rng(0)
    errors, wiring = random_array(rng, 16), rewired(np.arange(16).reshape(4, 4)).ravel()
    for angle_deg in (-48, -29, -10, 10, 29, 48):
        weights = coded_patterns(16, rng)
        response = 10 * errors * range_.direct(np.array([angle_deg]))[0, wiring]
        readings.add(batch_of("fit", angle_deg, weights, powers(rng, weights, response)))
    (failure,) = solve(readings, range_, Recipe(), ["RX"] * 16).failures
    assert message in failure


def test_a_panel_on_hardware_needs_the_probes_elevation(tmp_path):
    probe = {"ms.calibration.probe_azimuth_deg": 0, "ms.calibration.probe_distance_m": 4}
    bench = testbed.load_bench("planar", {"backend": "hardware", **probe})
    with pytest.raises(testbed.InputError, match="probe_elevation_deg is missing"):
        testbed.calibrate(bench, "ms", readings=tmp_path / "readings.csv", out=tmp_path / "out")


def test_a_run_outlives_its_codebook_file_and_its_model_needs_the_same_beams(tmp_path):
    np.save(file := tmp_path / "ms.npy", MS_BEAMS)
    text = SMALL.replace("elements = 4", 'elements = 4\ncodebook = "ms.npy"')
    changes = {"bs.array.azimuths_deg": AZIMUTHS_DEG, "experiment.hold_s": 2}
    bench = testbed.load_bench(small_bench_file(tmp_path, text), changes)
    testbed.run(bench, schemes="adjacent", out=tmp_path / "run")
    testbed.sweep(bench, repeat=20, out=tmp_path / "sweeps")
    file.unlink()
    moved = shutil.move(tmp_path / "run", tmp_path / "moved")

    assert testbed.write_report(tmp_path / "sweeps").exists()
    replayed = testbed.compare(tmp_path / "sweeps", schemes="adjacent", out=tmp_path / "replayed")
    assert replayed["ceiling_se"] > 0
    testbed.export(moved, formats="csv,mat")
    with (moved / "export/beams.csv").open() as exported:
        beams = [row for row in csv.DictReader(exported) if row["node"] == "ms"]
    assert [float(row["azimuth_deg"]) for row in beams] == AZIMUTHS_DEG
    assert beams[0]["neighbours"] == "4 7"
    testbed.train(moved, model := tmp_path / "model.safetensors", steps=2)

    rounded = change_bench(bench, {"ms.array.codebook": MS_BEAMS.round(5)})
    compared = testbed.compare(rounded, model=model, out=tmp_path / "all")
    assert "iterative" not in compared["schemes"]
    assert {"lstm", "table", "metaheuristic", "backup"} <= set(compared["schemes"])
    other = change_bench(bench, {"ms.array.codebook": edited(MS_BEAMS)})
    with pytest.raises(testbed.InputError, match=r"ms_codebook .* another codebook"):
        testbed.run(other, schemes="lstm", model=model, out=tmp_path / "refused")
    for command in (testbed.run, testbed.compare):
        with pytest.raises(testbed.InputError, match="a file or patterns has none"):
            command(bench, schemes="iterative", out=tmp_path / "refused")


def test_the_bs_must_hold_the_same_weights_under_any_name(tmp_path):
    np.save(tmp_path / "theirs.npy", BS_BEAMS)
    np.savetxt(tmp_path / "ours.csv", BS_BEAMS, "%.6f", ",")
    with bs_thread(change_bench(RING, {"bs.array.codebook": tmp_path / "theirs.npy"})) as address:
        ours = {"link.address": address, "bs.array.codebook": tmp_path / "ours.csv"}
        assert testbed.sweep(change_bench(RING, ours), out=tmp_path / "same")["probes"] == 64
        for name, value, message in (
            ("codebook", edited(BS_BEAMS), "holds other weights in bs.array.codebook"),
            ("phase_bits", 2, "phase_bits is 2; the BS at .* has 7"),
        ):
            other = change_bench(RING, ours | {f"bs.array.{name}": value})
            with pytest.raises(testbed.InputError, match=message):
                testbed.sweep(other, out=tmp_path / name)


def test_a_campaign_knows_a_codebook_by_its_contents(tmp_path):
    small_bench_file(tmp_path)
    (plan := tmp_path / "plan.toml").write_text(
        'bench = "bench.toml"\nseeds = 1\n[grid]\n"ms.array.codebook" = ["flat", "Mine.npy"]\n'
    )
    np.save(tmp_path / "Mine.npy", MS_BEAMS)
    flat, mine = (trial.name for trial in read_trials(plan))
    copy = shutil.copytree(tmp_path, tmp_path / "copy")
    assert [trial.name for trial in read_trials(copy / "plan.toml")] == [flat, mine]
    np.save(tmp_path / "Mine.npy", edited(MS_BEAMS))
    assert [trial.name in (flat, mine) for trial in read_trials(plan)] == [True, False]


def test_emulate_writes_a_bench_that_opens_however_large_the_codebook(tmp_path, rng):
    weights = np.exp(2j * np.pi * rng.random((1024, 96)))
    np.save(tmp_path / "beams.npy", weights)
    changes = {"bs.array.elements": 96, "bs.array.codebook": tmp_path / "beams.npy", "bs.board": {}}
    bench, stop = testbed.load_bench("uca8", changes), threading.Event()
    stop.set()
    testbed.emulate(bench, tmp_path / "live.toml", stop=stop)
    assert testbed.load_bench(tmp_path / "live.toml").bs.array == bench.bs.array
    given = change_bench(bench, {"bs.array.codebook": weights})
    with pytest.raises(testbed.InputError, match="too large for a bench file"):
        testbed.emulate(given, tmp_path / "live.toml", stop=stop)

"""A file in the wrong unit or type gives the clean file's result, or a refusal that names it."""

import json

import numpy as np
import pytest

import testbed
from testbed.calibration.readings_csv import read_csv
from testbed.predictor.sweep_log import read_sweep_log
from tests.benches import ROOT
from tests.signals import one_block

ANGLES = [f"{end}_{angle}_deg" for end in ("aod", "aoa") for angle in ("az", "el")]


@pytest.fixture(scope="module")
def walks():
    trace = np.load(ROOT / "examples/canyon.npz")
    return {name: each[:1000] if each.ndim else each for name, each in trace.items()}


@pytest.mark.parametrize(
    ("names", "convert", "words"),
    [
        (ANGLES, np.radians, "aod_az_deg is .*radians"),
        (["aoa_az_deg"], np.radians, "aoa_az_deg is .*radians"),
        (ANGLES[1::2], lambda el: 90 - el, "_el_deg.* is .*zenith"),
        (ANGLES[1::2], lambda el: 90 + 0 * el, "_el_deg is 90.*zenith"),
        (["time_s"], lambda s: 1000 * s, "the step of time_s is .*in seconds"),
        (["gain"], lambda gain: np.abs(gain) ** 2, "an amplitude, not a power"),
    ],
)
def test_a_trace_in_other_units_is_refused(walks, tmp_path, names, convert, words):
    np.savez(tmp_path / "t.npz", **walks | {name: convert(walks[name]) for name in names})
    with pytest.raises(testbed.InputError, match=rf"t\.npz: .*{words}"):
        testbed.compare(tmp_path / "t.npz", schemes="adjacent", out=tmp_path / "run")


@pytest.mark.parametrize("best_db", [-30, 0, 10, 21.5, 60])
def test_a_sweep_log_is_read_in_db_and_refused_in_linear_power(tmp_path, best_db):
    steps, beams = np.arange(120), np.arange(8)
    power_db = best_db - 3 * np.abs(beams - steps[:, None] // 2 % 8)
    header = ",".join(["episode", *(f"power_{beam}" for beam in beams)])
    for name, power in (("db.csv", power_db), ("linear.csv", 10 ** (power_db / 10))):
        np.savetxt(
            tmp_path / name, np.c_[steps // 20, power], "%g", ",", header=header, comments=""
        )
    assert np.concatenate(read_sweep_log(tmp_path / "db.csv"))[..., 0].tolist() == power_db.tolist()
    with pytest.raises(testbed.InputError, match=r"linear\.csv: .*linear power"):
        testbed.forecast(tmp_path / "linear.csv", steps=1)


@pytest.mark.parametrize(
    ("rows", "words"),
    [("-10,0,1.57\n-20,3.14,0.4", "radians"), ("0.1,0,90\n0.01,180,22", "linear power")],
)
def test_calibration_readings_in_other_units_are_refused(tmp_path, rows, words):
    (tmp_path / "r.csv").write_text(f"power_db,phase_0,phase_1\n{rows}\n")
    with pytest.raises(testbed.InputError, match=rf"r\.csv: .*{words}"):
        read_csv(tmp_path / "r.csv", 2)


def counts(rng):
    """Whole numbers as complex128, as pyadi-iio's rx() gives them."""
    return np.rint(60 * one_block(rng, 8192, 321, 3036, 20).astype(complex))


def found(file, **options):
    (cell,) = testbed.detect(file, **options)["cells"]
    return cell["pci"], cell["pss_start"], cell["scs_khz"], round(cell["snr_db"])


@pytest.mark.parametrize("scale", [1, 1 / 2048, np.pi * 1e-5])
@pytest.mark.parametrize(
    ("dtype", "wrong", "right"),
    [
        ("c16", ".iq", ".cf64"),
        ("c16", ".ci16", ".cf64"),
        ("c8", ".ci16", ".cf32"),
        ("c8", ".cu8", ".iq"),
    ],
)
def test_samples_of_a_wider_type_are_refused_until_they_are_named(
    rng, tmp_path, scale, dtype, wrong, right
):
    samples = (scale * counts(rng)).astype(dtype)
    for ending in (wrong, right):
        samples.tofile(tmp_path / f"x{ending}")
    with pytest.raises(testbed.InputError, match=f"it holds {samples.dtype} samples"):
        testbed.detect(tmp_path / f"x{wrong}", rate_hz=7.68e6)
    assert found(tmp_path / f"x{right}", rate_hz=7.68e6)[:3] == (321, 3036, 30)


@pytest.mark.parametrize(
    ("dtype", "scale", "wrong", "right"),
    [
        ("<i2", 1, ".cu8", ".ci16"),
        ("<i2", 40, ".ci8", ".ci16"),
        ("<i4", 1e4, ".ci16", ".ci32"),
        ("i1", 0.2, ".cu8", ".ci8"),
        ("u1", 0.2, ".ci8", ".cu8"),
    ],
)
def test_integers_of_another_type_are_refused_too(rng, tmp_path, dtype, scale, wrong, right):
    samples = (np.rint(scale * counts(rng).view("f8")) + 128 * (dtype == "u1")).astype(dtype)
    for ending in (wrong, right):
        samples.tofile(tmp_path / f"x{ending}")
    with pytest.raises(testbed.InputError, match=f"end its name in {right}"):
        testbed.detect(tmp_path / f"x{wrong}", rate_hz=7.68e6)
    assert found(tmp_path / f"x{right}", rate_hz=7.68e6)[:3] == (321, 3036, 30)


@pytest.mark.parametrize(("header", "trailer"), [(64, 0), (6, 0), (3, 5)])
def test_sigmf_headers_are_not_read_as_samples(rng, tmp_path, header, trailer):
    """The sigmf package's own reader would take these headers for samples."""
    pairs = counts(rng).view("f8").astype("<i2").reshape(-1, 2)
    pairs.tofile(tmp_path / "clean.ci16")
    starts = (0, 2000, 3100)
    parts = [b"\xff" * header + part.tobytes() for part in np.split(pairs, starts[1:])]
    (tmp_path / "x.bin").write_bytes(b"".join(parts) + bytes(trailer))
    described = {
        "datatype": "ci16_le",
        "sample_rate": 7.68e6,
        "dataset": "x.bin",
        "trailing_bytes": trailer,
    }
    metadata = {
        "global": {f"core:{key}": value for key, value in described.items()},
        "captures": [{"core:sample_start": at, "core:header_bytes": header} for at in starts],
    }
    (tmp_path / "x.sigmf-meta").write_text(json.dumps(metadata))
    assert found(tmp_path / "x.sigmf-meta") == found(tmp_path / "clean.ci16", rate_hz=7.68e6)
    assert found(tmp_path / "x.sigmf-meta")[1] == 3036

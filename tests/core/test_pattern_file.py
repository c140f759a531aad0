"""Measured patterns, as people save them."""

import numpy as np
import pandas
import pytest

import testbed
from testbed.core.pattern_file import read_patterns
from tests.benches import bench_with

AZIMUTHS = [-30, -10, 10, 30]
GAINS = np.array([[0, -3.5, -12, -20], [-6.25, -1, np.nan, -9], [-22, -14, -4, -0.5]]) - 41
WIDE = pandas.DataFrame(GAINS.T, pandas.Index(AZIMUTHS, name="azimuth_deg"), ["b0", "b1", "b2"])
LONG = WIDE.melt(ignore_index=False, var_name="beam", value_name="gain_db").reset_index()
FORMS = {
    "wide": WIDE.to_csv(),
    "columns out of order": WIDE[["b2", "b0", "b1"]].to_csv(),
    "other columns": WIDE.assign(frequency_ghz=28, status="checked").to_csv(),
    "from 1": WIDE.set_axis([f"28 GHz beam {n} [dBi]" for n in (1, 2, 3)], axis=1).to_csv(),
    "named beams": WIDE.set_axis(["left", "middle", "right"], axis=1).to_csv(na_rep="N/A"),
    "named by angle": WIDE.set_axis(["-30", "-10", "20"], axis=1).to_csv(),
    "spreadsheet": "\ufeffAzimuth cut, 28 GHz;;;\r\n\r\n"
    + WIDE.rename_axis("Angle (°)").to_csv(sep=";", decimal=",", lineterminator="\r\n"),
    "numpy": "# " + WIDE.to_csv(na_rep="nan"),
    "radians": WIDE.set_axis(np.radians(AZIMUTHS)).rename_axis("pan_rad").to_csv(sep="\t"),
    "0 to 360": WIDE.set_axis(np.mod(AZIMUTHS, 360)).rename_axis("phi").to_csv(),
    "a row a beam": WIDE.T.rename_axis("Beam ID").to_csv(),
    "pandas's rows": WIDE.T.to_csv(),
    "long": LONG.to_csv(),
    "long and shuffled": LONG.dropna().sample(frac=1, random_state=1).to_csv(index=False),
    "long with repeats": pandas.concat([LONG, LONG]).assign(elevation_deg=0.1).to_csv(index=False),
}


@pytest.mark.parametrize("text", FORMS.values(), ids=FORMS)
def test_every_form_reads_alike(tmp_path, text):
    (tmp_path / "p.csv").write_text(text, newline="")
    patterns = read_patterns(tmp_path / "p.csv")
    assert patterns.elevations_deg == (0,)
    np.testing.assert_array_equal(patterns.gain_db[:, 0, np.multiply(AZIMUTHS, 2)], GAINS + 41)
    assert np.isfinite(patterns.gain_db).sum() == 11


def test_elevations_read_alike_from_csv_and_npz(tmp_path):
    upper = LONG.assign(gain_db=LONG.gain_db - 2, el=10)
    pandas.concat([upper, LONG.assign(el=-10)]).to_csv(tmp_path / "p.csv")
    gains = np.stack([GAINS, GAINS - 2], axis=1)
    np.savez(tmp_path / "p.npz", gain_db=gains, azimuth_deg=AZIMUTHS, elevation_deg=[-10, 10])
    one, other = (read_patterns(tmp_path / name) for name in ("p.csv", "p.npz"))
    assert (one.elevations_deg, one.base64) == ((-10, 10), other.base64)


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("-30,1,2\n0,2,3\n", "a header is missing"),
        ("azimuth,b0\n", "a gain is missing"),
        ("azimuth,b0\n0,-3\n10,oops\n", "line 3, column 2 is 'oops'"),
        ("azimuth,b0\n0,-3\n,-4\n", "the angle on line 3 is missing"),
        ("azimuth,b0\n0,-3\n10,-4\n400,-5\n", "an azimuth is 400"),
        ("azimuth,b0,b1\n0,-3,\n10,-4,\n20,-5,-1\n", "azimuths of beam 1 is 1"),
        ("azimuth,b0\n0,1\n10,0.5\n20,0.1\n", "look like ratios"),
        ("azimuth,b0\n0,4000\n10,50\n20,1\n", "give the gains in dB"),
        ("azimuth,b0\n" + "".join(f"{n / 4},-{n}\n" for n in range(9)), "may be in radians"),
        ("phi,theta,b0\n0,90,-3\n", "90 minus an angle"),
        ("beam,azimuth,gain\n0,0,-3\n2,0,-3\n", "beam 1 is missing"),
        ("beam,azimuth,phase\n0,0,-3\n", "a column of gains is missing"),
        ("azimuth," + ",".join(map("b{}".format, range(1025))) + "\n0,-3\n", "at most 1024"),
    ],
    ids=lambda each: each[:24],
)
def test_a_bad_table_is_refused_with_its_cause(tmp_path, text, words):
    (tmp_path / "p.csv").write_text(text)
    with pytest.raises(testbed.InputError, match=f"ms.array.patterns is .*p.csv: .*{words}"):
        bench_with({"ms.array.patterns": tmp_path / "p.csv"})


@pytest.mark.parametrize(
    ("arrays", "words"),
    [
        ({"gain_db": GAINS}, "azimuth_deg is missing"),
        ({"gain_db": GAINS.T, "azimuth_deg": AZIMUTHS}, r"shape of gain_db is \(4, 3\)"),
        ({"gain_db": 1j * GAINS, "azimuth_deg": AZIMUTHS}, "save real numbers"),
        ({"gain_db": GAINS.astype(object), "azimuth_deg": AZIMUTHS}, "cannot be read"),
    ],
)
def test_a_bad_npz_is_refused(tmp_path, arrays, words):
    np.savez(tmp_path / "p.npz", **arrays)
    with pytest.raises(testbed.InputError, match=words):
        read_patterns(tmp_path / "p.npz")


@pytest.mark.parametrize(
    ("value", "words"),
    [
        ("absent.csv", "No such file"),
        (3, "use directions, or name"),
        ({"file": "x", "beams": 1, "elevations_deg": [0], "base64": "AAAA"}, "use directions"),
    ],
)
def test_a_bad_setting_is_refused(value, words):
    with pytest.raises(testbed.InputError, match=words):
        bench_with({"ms.array.patterns": value})

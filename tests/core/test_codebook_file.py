import pickle

import numpy as np
import pytest
from scipy.io import savemat

import testbed
from testbed.core.array_config import Array
from tests.benches import bench_with

AZIMUTHS_DEG = [-40, 0, 25]
WEIGHTS = 2 * testbed.Geometry.of(Array(columns=4), 28e9).steer(AZIMUTHS_DEG).astype(complex)
PARTS = WEIGHTS.view(float)


def loaded(codebook, **changes):
    changes = {f"ms.array.{key}": value for key, value in changes.items()}
    return bench_with({"ms.array.columns": 4, "ms.array.codebook": codebook, **changes}).ms.array


def table(rows, form="{}", between=",", start=""):
    return "".join(start + between.join(map(form.format, row)) + "\n" for row in rows)


def matlab(between=",", space=""):
    text = table(WEIGHTS, "{0.real:.5g}_{0.imag:+.5g}i", between)
    return text.replace("_+", f"{space}+{space}").replace("_-", f"{space}-{space}")


def numbered(text):
    return "".join(f"{beam},{line}" for beam, line in enumerate(text.splitlines(keepends=True)))


TEXTS = {
    "python": table(WEIGHTS),
    "savetxt": "# my four beams here\n" + table(WEIGHTS, " ({0.real:.18e}{0.imag:+.18e}j)", " "),
    "matlab": matlab(),
    "matlab's display": matlab("   ", " "),
    "tabs": matlab("\t", " "),
    "german excel": "\ufeffStrahlen;;;\r\n;;;\r\n" + matlab(";").replace(".", ",") + ";;;\r\n",
    "quoted decimal commas": table(WEIGHTS, '"{}"').replace(".", ","),
    "title and header": "Beams, 28 GHz\n\nBeam,w0,w1,w2,w3\n" + numbered(matlab()),
    "pandas": ",0,1,2,3\n" + numbered(table(WEIGHTS)),
    "pandas without an index": "0,1,2,3\n" + table(WEIGHTS),
    "columns out of order": "w10,w2,w1,w0\n" + table(WEIGHTS[:, ::-1]),
    "named parts": "re0,im0,re1,im1,re2,im2,re3,im3\n" + table(PARTS),
    "named blocks": "# Q1,Q2,Q3,Q4,I1,I2,I3,I4\n" + table(np.hstack([WEIGHTS.imag, WEIGHTS.real])),
    "alternating parts": table(PARTS),
    "two blocks": table(np.hstack([WEIGHTS.real, WEIGHTS.imag])),
    "a weight a row": "element,beam,real,imag\n"
    + table((at + 1, beam + 1, w.real, w.imag) for (at, beam), w in np.ndenumerate(WEIGHTS.T)),
}


@pytest.mark.parametrize("style", TEXTS)
def test_csv_is_read_however_it_was_written(tmp_path, style):
    (file := tmp_path / "Beams.CSV").write_text(TEXTS[style], "utf-8")
    np.testing.assert_allclose(loaded(file).codebook.weights, WEIGHTS, atol=2e-5)


def test_excels_short_forms_of_complex_numbers(tmp_path):
    (file := tmp_path / "beams.csv").write_text("i,-i,1,-1\n1,i,-1,-i\n1+i,1-i,-1+i,-1-i\n")
    weights = loaded(file).codebook.weights
    assert weights[:2].tolist() == [[1j, -1j, 1, -1], [1, 1j, -1, -1j]]
    assert np.angle(weights[2], deg=True) == pytest.approx([45, -45, 135, -135])


def test_every_format_gives_one_codebook(tmp_path):
    np.save(tmp_path / "single.npy", np.asfortranarray(WEIGHTS, np.complex64))
    np.save(tmp_path / "scaled.npy", 1e-60 * WEIGHTS)
    savemat(tmp_path / "v4.mat", {"anything": WEIGHTS}, format="4")
    others = {"fc": 28e9, "n": np.arange(4), "title": "text", "settings": {"a": 1}}
    savemat(tmp_path / "workspace.mat", others | {"F": WEIGHTS}, do_compression=True)
    (tmp_path / "octave.mat").write_text(
        "# Created by Octave 10.3.0\n# name: W\n# type: complex matrix\n# rows: 3\n# columns: 4\n"
        + table(WEIGHTS, "({0.real},{0.imag})", " ", " ")
        + "\n\n# name: fc\n# type: scalar\n28000000000\n\n\n"
    )
    ids = {testbed.Codebook.of(loaded(each), 28e9).id for each in (*tmp_path.iterdir(), WEIGHTS)}
    assert len(ids) == 1


def test_directions_and_neighbours_may_be_given(tmp_path):
    savemat(tmp_path / "b.mat", {"W": WEIGHTS, "azimuth_deg": [1, 2, 3], "elevation_deg": 7})
    rows = [(beam + 1, 7, *row) for beam, row in enumerate(WEIGHTS)]
    (tmp_path / "b.csv").write_text("Azimuth (deg),el_deg,el0,el1,el2,el3\n" + table(rows))
    for array in (
        *map(loaded, tmp_path.iterdir()),
        loaded(WEIGHTS, azimuths_deg=[1, 2, 3], elevations_deg=[7, 7, 7]),
        loaded(WEIGHTS, azimuths_deg=[1, 2, 3], elevations_deg=[7]),
    ):
        assert testbed.Codebook.of(array, 28e9).directions_deg.tolist() == [[1, 7], [2, 7], [3, 7]]
    given = [[2], [], [0]]
    assert testbed.Codebook.of(loaded(WEIGHTS, neighbours=given), 28e9).neighbours == given


def with_one(value):
    weights = WEIGHTS.copy()
    weights[1, 2] = value
    return weights


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("b.npy", WEIGHTS.T, "is 4 x 3, .* looks transposed"),
        ("b.npy", WEIGHTS[:, :3], "is 3 x 3, and the array has 4 elements"),
        ("b.npy", with_one(np.nan), "beam 1, element 2 is .*nan"),
        ("b.npy", with_one(np.inf), "beam 1, element 2 is .*inf"),
        ("b.npy", WEIGHTS * [[1], [1], [0]], "every weight of beam 2 is 0"),
        ("b.npy", np.ones((1025, 4)), "at most 1024 beams"),
        ("b.npy", np.ones((3, 2, 2)), "one row for each beam"),
        ("b.npy", np.ones((0, 4)), "one row for each beam"),
        ("b.npy", np.angle(WEIGHTS, deg=True), "look like phases"),
        ("b.npy", WEIGHTS.astype(object), "pickles are never loaded"),
        ("b.npy", WEIGHTS.astype(str), "save complex numbers"),
        ("b.npy", pickle.dumps(WEIGHTS), "pickles are never loaded"),
        ("b.npy", b"", "cannot be read"),
        ("b.npy", None, "No such file"),
        ("b.xlsx", b"PK", "save it as .npy, .mat or .csv"),
        ("b.mat", b"MATLAB 7.3 MAT-file".ljust(512), r"v7\.3 .* save\('-v7'"),
        ("b.mat", b"nothing of the kind" * 9, r"cannot be read .* save\('-v7'"),
        ("b.mat", {"A": WEIGHTS, "B": WEIGHTS}, "name the codebook `weights`"),
        ("b.mat", {"W": np.ones((70_000, 4))}, "at most 1024 beams"),
        ("b.mat", {"W": WEIGHTS, "azimuth_deg": [1, 2]}, "for each of the 3 beams"),
        ("b.csv", b"", "a row of weights is missing"),
        ("b.csv", b"1,1,1,1j\n1,one,1,1\n", "line 2, column 2 is 'one'"),
        ("b.csv", b"1,x,y,1j\n1,1,1,1\n", "line 1, column 2 is 'x'"),
        ("b.csv", b"#NUM!,#NUM!,#NUM!,#NUM!\n1,1j,1,1\n", "line 1, column 1 is '#NUM!'"),
        ("b.csv", b"1,,,\n1,1j,1,1\n", "cells on line 2 is 4"),
        ("b.csv", b"1,1,1,1j\n1,1,1\n", "line 2, column 4 is missing"),
        ("b.csv", b"1,1,1,1j\n1,1,1,1,1\n", "cells on line 2 is 5"),
        ("b.csv", b"1,1,1,1j\n" * 1025, "at most 1024 beams"),
        ("b.csv", b"1,.2,.3,.4,.5,.6,.7,.8\n", "add a header"),
        ("b.csv", b"phase0,phase1,phase2,phase3\n0,1,0,1\n", "give complex weights"),
        ("b.csv", b"beam,element,re,im\n0,0,1,0\n0,1,1,0\n1,0,1,0\n", "one weight for each"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_file_is_refused_by_name(tmp_path, name, content, message):
    file = tmp_path / name
    if isinstance(content, bytes):
        file.write_bytes(content)
    elif isinstance(content, dict):
        savemat(file, content, do_compression=True)
    elif content is not None:
        np.save(file, content)
    with pytest.raises(testbed.InputError, match=rf"ms\.array\.codebook is .*{name}.*{message}"):
        loaded(file)


@pytest.mark.parametrize(
    ("array", "message"),
    [
        ({"codebook": "cascade"}, "did you mean cascaded"),
        ({"codebook": {"file": "b.npy"}}, "or name a .npy"),
        ({"codebook": WEIGHTS, "elements": 4, "beams": 8}, "has 3, so remove beams"),
        ({"codebook": WEIGHTS, "elements": 4, "azimuths_deg": [0, 1]}, "has 3 beams"),
        ({"azimuths_deg": [0, 9], "neighbours": [[1], [2]]}, r"neighbours\.1 is"),
        ({"azimuths_deg": [0, 9], "neighbours": [[1]]}, "each of 2 beams"),
        ({"azimuths_deg": [0, 360]}, "one direction twice"),
        ({"azimuths_deg": [0], "codebook": "cascaded"}, "no wide beams"),
        ({"azimuths_deg": list(range(40)), "elevations_deg": list(range(40))}, "1600 beams"),
        ({"elevations_deg": [0, 10]}, "azimuths_deg is missing"),
        ({"rows": 4, "columns": 4, "elements": 8}, "4 x 4, so remove elements"),
        ({"rows": 32, "columns": 32}, "over 256 elements"),
        ({"rows": "four"}, "rows is 'four'"),
        ({"spacing_m": 0.01}, "needs rows and columns"),
    ],
)
def test_settings_that_contradict_each_other_are_refused(array, message):
    with pytest.raises(testbed.InputError, match=message):
        bench_with({"ms.array": array})


def test_paths_start_at_the_bench_file_and_keep_their_case(tmp_path, monkeypatch):
    (lab := tmp_path / "Lab").mkdir()
    np.save(lab / "Mine.npy", WEIGHTS)
    np.save(lab / "mine.npy", WEIGHTS[:2])
    np.save(tmp_path / "here.npy", WEIGHTS[:1])
    (lab / "bench.toml").write_text('[MS.Array]\nColumns = 4\nCodebook = "Mine.npy"\n')
    monkeypatch.chdir(tmp_path)
    for change, beams in ((None, 3), ("mine.npy", 2), ("here.npy", 1), ("flat", 8)):
        bench = testbed.load_bench("Lab/bench.toml", {"ms.array.codebook": change})
        assert bench.grid.ms_beams == beams

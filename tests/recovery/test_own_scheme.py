"""Naming a scheme of one's own, and giving it options and models."""

import hashlib
import importlib
import json
import os
import sys
from pathlib import Path

import numpy as np
import pytest
from typer.testing import CliRunner

import testbed
from testbed.cli.main import app
from testbed.cli.scheme_options import parse_options
from testbed.recovery.registry import find_scheme
from tests.recovery.own import COUNTER, RASTER, outcome, quick_bench, quick_bench_file, scheme_file


@pytest.fixture(autouse=True)
def _in_own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))


def command(*words):
    done = CliRunner().invoke(app, [*map(str, words), "--json"], catch_exceptions=False)
    return json.loads(done.stdout)


def compare(schemes, bench=None, **given):
    return testbed.compare(bench or quick_bench(), schemes=schemes, **given)


def test_every_way_to_name_it_runs_the_same_code(tmp_path):
    file = scheme_file(tmp_path)
    (package := tmp_path / "site/lab_schemes").mkdir(parents=True)
    scheme_file(package, name="scan.py")
    (installed := tmp_path / "site/lab-1.0.dist-info").mkdir()
    (installed / "METADATA").write_text("Name: lab\nVersion: 1.0\n")
    (installed / "entry_points.txt").write_text("[testbed.schemes]\nScan = lab_schemes.scan:Raster")
    sys.path.append(str(tmp_path / "site"))
    notebook = {"__name__": "__main__"}
    exec(RASTER, notebook)
    result = compare(["Mine.py:Raster", "lab_schemes.scan:Raster", "SCAN", notebook["Raster"]])
    assert list(result["schemes"]) == ["Raster", "Raster#2", "scan", "Raster#3"]
    assert len({tuple(outcome(result, name)) for name in result["schemes"]}) == 1
    assert outcome(result, "scan")[0] > 0
    assert testbed.open_run(result["run"]).manifest.result["code"]["Raster"] == {
        "name": f"{file}:Raster",
        "sha256": hashlib.sha256(file.read_bytes()).hexdigest(),
        "options": {"Step": 1},
        "model": None,
    }


@pytest.mark.parametrize(
    ("name", "words"),
    [
        ("lsmt", "did you mean lstm"),
        ("Mine.py", "FILE.py:CLASS"),
        ("Mine.py:Rastr", "has no class Rastr; did you mean Raster"),
        ("absent.py:Raster", "absent.py: No such file"),
        ("absent.module:Raster", "no module absent.module is installed"),
        ("pathlib:Path", "give a subclass of testbed.Scheme"),
        (testbed.Scheme, "needs a method search"),
        (testbed.Scheme(), "without calling it"),
    ],
)
def test_a_wrong_name_is_refused_before_the_run(name, words, tmp_path):
    scheme_file(tmp_path)
    with pytest.raises(testbed.InputError, match=words):
        testbed.run(quick_bench(), schemes=name)
    assert not (tmp_path / "runs").exists()


def test_an_edit_to_the_file_or_to_one_beside_it_is_run_and_recorded(tmp_path):
    scheme_file(tmp_path, "from lab_steps import STEP\n" + RASTER.replace(": 1}", ": STEP}"))
    found = []
    for step in (1, 22):
        scheme_file(tmp_path, f"STEP = {step}", "lab_steps.py")
        found.append(find_scheme("Mine.py:Raster"))
    scheme_file(tmp_path, RASTER.replace(": 1}", ": 3}"))
    found.append(find_scheme("Mine.py:Raster"))
    assert [each.scheme.defaults["Step"] for each in found] == [1, 22, 3]
    assert len({each.sha256 for each in found}) == 3


@pytest.mark.parametrize(("package", "named"), [("lab_one", "lab_one"), ("lab_two", ".")])
def test_an_edit_to_a_module_of_the_same_package_is_run_and_recorded(tmp_path, package, named):
    sys.path.append(str(tmp_path))
    (folder := tmp_path / package).mkdir()
    (folder / "__init__.py").touch()
    text = f"from {named} import steps\n" + RASTER.replace(": 1}", ": steps.STEP}")
    scheme_file(folder, text, "scan.py")
    found = []
    for step in (1, 22):
        scheme_file(folder, f"STEP = {step}", "steps.py")
        found.append(find_scheme(f"{package}.scan:Raster"))
    assert [each.scheme.defaults["Step"] for each in found] == [1, 22]
    assert found[0].sha256 != found[1].sha256


def test_an_edit_to_a_file_in_a_subfolder_is_run_and_recorded(tmp_path):
    (folder := tmp_path / "lab_parts").mkdir()
    scheme_file(folder, "from .steps import STEP", "__init__.py")
    scheme_file(tmp_path, "from lab_parts import STEP\n" + RASTER.replace(": 1}", ": STEP}"))
    found = []
    for step in (1, 22):
        scheme_file(folder, f"STEP = {step}", "steps.py")
        found.append(find_scheme("Mine.py:Raster"))
    assert [each.scheme.defaults["Step"] for each in found] == [1, 22]
    assert found[0].sha256 != found[1].sha256


def test_a_notebooks_class_is_hashed_by_its_code_and_what_that_uses():
    def hash_of(text):
        cell = {"__name__": "__main__"}
        exec(text, cell)
        return find_scheme(cell["Raster"]).sha256

    text = "import types\nFIRST = types.SimpleNamespace(beam = 0)\ndef first(): return FIRST.beam\n"
    text += RASTER.replace("range(0", "range(first()")
    assert hash_of(text) == hash_of(f"\n# moved down\nunused = 1\n{text}")
    edits = [("= 0", "= 1"), ("return FIRST", "return -FIRST"), (": 1}", ": 2}"), (".ms)", ".bs)")]
    assert len({hash_of(text), *(hash_of(text.replace(*edit)) for edit in edits)}) == 5


def test_options_come_from_the_bench_file_and_the_command_line_wins(tmp_path):
    (lab := tmp_path / "lab").mkdir()
    scheme_file(lab, RASTER + "print('this is no JSON')")
    more = 'schemes = ["Mine.py:Raster", "Mine.py:Raster"]\noptions.raster.Step = 4\n'
    bench = quick_bench_file(lab, more)
    result = command("run", bench, "--option", "Raster#2.Step=2")
    assert [each["options"] for each in result["code"].values()] == [{"Step": 4}, {"Step": 2}]
    assert outcome(result, "Raster") != outcome(result, "Raster#2")
    assert list(compare("adjacent", bench)["code"]) == ["adjacent"]  # Raster's are passed over
    assert list(compare(None, bench)["code"])[-2:] == ["Raster", "Raster#2"]


def test_values_on_the_command_line():
    words = ["a=2", "b=.5", "c=True", "d=[1, 2]", "e=up wards", "f='3'", "g=a=b.c"]
    assert list(parse_options(words).values()) == [2, 0.5, True, [1, 2], "up wards", "3", "a=b.c"]
    with pytest.raises(testbed.InputError, match="KEY=VALUE"):
        parse_options(["step"])


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"Stpe": 2}, "Stpe is 2; no such option: did you mean Step"),
        ({"Rastr": {"Step": 2}}, "no scheme here is called Rastr"),
        ({"adjacent.Step": 2}, "adjacent can be given no options"),
        ({"Step": "two"}, "Raster takes a number here"),
    ],
)
def test_a_wrong_option_is_refused_wherever_it_is_given(options, words, tmp_path):
    scheme_file(tmp_path)
    with pytest.raises(testbed.InputError, match=words):
        compare("Mine.py:Raster,adjacent", options=options)
    with pytest.raises(testbed.InputError, match=rf"experiment\.options\..*{words}"):
        compare("Mine.py:Raster,adjacent", quick_bench({"experiment.options": options}))


@pytest.fixture(scope="module")
def recorded(tmp_path_factory):
    folder = tmp_path_factory.mktemp("recorded")
    name = f"{scheme_file(folder, COUNTER)}:Counter"
    return name, testbed.run(quick_bench(), schemes=[name, "table", "lstm"], out=folder / "run")


def test_each_model_is_saved_and_goes_back_to_the_scheme_that_made_it(recorded):
    name, first = recorded
    models = [each["model"] for each in first["code"].values()]
    assert list(map(os.path.basename, models)) == [
        f"model{each}.safetensors" for each in ("-Counter", "-table", "")
    ]
    fresh = compare([name, "table", "lstm"])
    again = compare(["lstm", name, "table"], model=fresh["run"])
    assert (again["examples"], again["code"]) == (0, fresh["code"])
    for each in fresh["code"]:
        assert outcome(again, each) == outcome(fresh, each)
    partly = compare([name, "table"], model=models[0])  # `table` is trained, and Counter is not
    assert partly["code"]["Counter"]["model"] == models[0]
    assert partly["code"]["table"]["model"].startswith(partly["run"])


def test_train_makes_the_model_that_the_run_made(recorded, tmp_path):
    name, first = recorded
    command("train", first["run"], "--scheme", name, "--out", "same")
    command("train", first["run"], "--scheme", name, "--out", "scaled", "--option", "scale=2")
    made = Path(first["code"]["Counter"]["model"]).read_bytes()
    assert made == (tmp_path / "same").read_bytes() != (tmp_path / "scaled").read_bytes()
    with pytest.raises(testbed.InputError, match="has no train method"):
        testbed.train(first["run"], "none", scheme="adjacent")


def test_a_model_of_another_scheme_or_other_beams_is_refused(recorded, tmp_path):
    name, first = recorded
    own = first["code"]["Counter"]["model"]
    with pytest.raises(testbed.InputError, match="scheme is 'Counter'; lstm cannot use it"):
        compare("lstm", model=own)
    with pytest.raises(testbed.InputError, match="scheme is 'Lstm'; Counter cannot use it"):
        compare(name, model=first["model"])
    with pytest.raises(testbed.InputError, match="bs_beams is 16"):
        compare(name, quick_bench({"bs.array.beams": 12}), model=own)
    assert not (tmp_path / "runs").exists()


def test_examples_go_straight_into_a_data_loader(recorded):
    from torch.utils.data import DataLoader

    run = recorded[1]["run"]
    examples = testbed.load_examples([run, run])
    (batch,) = DataLoader(examples, batch_size=len(examples))
    assert {name: (*each.shape[1:], str(each.dtype)) for name, each in batch.items()} == {
        "history": (5, 4, "torch.float32"),
        "failed": (2, "torch.int64"),
        "served": (60, 2, "torch.int64"),
        "levels_db": (16, 8, "torch.float32"),
        "usable": (16, 8, "torch.bool"),
        "best": ("torch.int64",),
    }
    triggers = [event.pair for event in testbed.open_run(run).events() if event.kind == "trigger"]
    assert len(examples) >= 2
    for example in examples:
        assert tuple(example["failed"]) == tuple(example["served"][-1]) in triggers
        assert example["usable"].flat[example["best"]]
        assert not example["usable"][tuple(example["failed"])]
    assert np.array_equal(batch["levels_db"], examples.levels_db)


def test_a_live_bench_holds_a_class_with_options_and_a_model(recorded, tmp_path):
    raster = find_scheme(f"{scheme_file(tmp_path)}:Raster").scheme
    name, first = recorded
    with testbed.open_bench(quick_bench({"experiment.hold_s": 9}), out="held") as live:
        for step in (1, 2, 1):
            assert live.hold(raster, seconds=1, options={"Step": step})["mean_se"] > 0
        live.hold(name, seconds=1, model=first["run"])
    result = testbed.open_run("held").manifest.result
    assert list(result["schemes"]) == list(result["code"]) == ["Raster", "Raster#2", "Counter"]


def test_a_class_keeps_its_hash_after_an_edit_but_its_name_finds_the_new_code(tmp_path):
    sys.path.append(str(tmp_path))
    scheme_file(tmp_path, name="lab_scan.py")
    imported = importlib.import_module("lab_scan").Raster
    before = find_scheme(imported).sha256
    scheme_file(tmp_path, RASTER.replace(": 1}", ": 22}"), "lab_scan.py")
    edited = find_scheme("lab_scan:Raster")
    assert find_scheme(imported).sha256 == before != edited.sha256
    assert edited.scheme.defaults == {"Step": 22}

import pytest

import testbed
from testbed.predictor.milan import read_activity
from testbed.recovery.registry import BUILT_IN

QUICK = {"paper_epochs": 3, "training_steps": 5, "learn_s": 60, "hold_s": 30}
SIXTEENS = {"bs.array.elements": 16, "ms.array.elements": 16}


def original(slots=100):
    """Two squares, and two countries a slot, one of them with empty fields."""
    return [
        row
        for square in (7, 8)
        for slot in range(slots)
        for time in [str(1383260400000 + 600_000 * slot)]
        for row in (
            [str(square), time, "0", "0.5", "", "", "", ""],
            [str(square), time, "39", "1", "1", "1", str(slot % 9 + square), "99"],
        )
    ]


def test_it_makes_all_four_figures_and_labels_a_synthetic_series(tmp_path):
    changes = {f"experiment.{key}": each for key, each in QUICK.items()}
    bench = testbed.load_bench(
        "paper", changes | {"bs.array.elements": 16, "ms.array.elements": 12}
    )
    result = testbed.paper(beams=[16], bench=bench, out=tmp_path)
    schemes, prediction = result["recovery"]["16"], result["prediction"]
    assert list(schemes) == list(BUILT_IN)
    assert schemes["oracle"]["time_s"] < 50 * result["claims"]["paper-lstm"]["time_s"]
    exhaustive = schemes["exhaustive"]
    assert exhaustive["time_s"] >= exhaustive["probes_per_trigger"] * 200e-6 > 0
    # The power of the bench's own 12 elements, not of the 16 that the profile is given.
    assert exhaustive["energy_j"] == pytest.approx(exhaustive["time_s"] * 1.3438)
    assert prediction["loss"][-1] < prediction["loss"][0]
    assert len(prediction["true"]) == len(prediction["predicted"]) == 104
    page = testbed.write_report(tmp_path).read_text()
    assert (page.count("<img"), "not Milan data" in page) == (2, True)


def test_mode_one_learns_from_blockages_that_end_long_before_a_sweep(tmp_path):
    bench, events = testbed.load_bench("paper", SIXTEENS | {"experiment.hold_s": 1}), []
    result = testbed.compare(bench, schemes="table", out=tmp_path, on_event=events.append)
    failures = [event for event in events if event.kind == "resolved"]
    assert max(each.probes for each in failures) < bench.grid.size / 2
    assert result["examples"] >= 0.75 * len(failures) > 6


@pytest.mark.parametrize(
    ("top", "delimiter"),
    [("", "\t"), ("\ufeffMilan\n\nSquare;Time;Country;SMS in;SMS out;Call in;Call out;Net\n", ";")],
)
def test_a_squares_calls_and_sms_are_summed_over_countries(top, delimiter, tmp_path):
    text = "\r\n".join(delimiter.join(row) for row in original())
    (file := tmp_path / "day.txt").write_text(top + (text.replace(".", ",") if top else text))
    label, activity = read_activity([file, file], None)
    assert ("square 7" in label, activity[:2].tolist()) == (True, [10.5, 11.5])
    assert read_activity([file], 8)[1][0] == 11.5


def test_the_published_files_are_read(data):
    lengths = [len(read_activity([file], None)[1]) for file in sorted(data.glob("milan/*"))]
    assert lengths == [144, 576]


@pytest.mark.parametrize(
    ("rows", "words"),
    [
        ([], "a row that starts with a square's number is missing"),
        (original(10), "the number of slots of square 7 is 10"),
        ([["1", "2", "39", "many"]], "sms_in on line 1 is 'many'"),
    ],
)
def test_a_file_that_cannot_be_used_is_refused_with_the_cause(rows, words, tmp_path):
    (tmp_path / "day.txt").write_text("\n".join("\t".join(row) for row in rows))
    with pytest.raises(testbed.InputError, match=f"day.txt: {words}"):
        testbed.paper(tmp_path / "day.txt", out=tmp_path / "out")
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize(
    ("last", "words"),
    [
        ('1\t1383260400000\t39\t"1,243.9"\n', "sms_in on line 101 is '1,243.9'"),
        ("1\t13832", "line 101 is .*cut short"),
        ("1\t1,38326E+12\t39\t1\n", "a spreadsheet has rounded"),
    ],
)
def test_a_milan_file_that_lost_digits_is_refused(tmp_path, last, words):
    rows = "".join(f"1\t{1383260400000 + 600000 * slot}\t39\t0.5\n" for slot in range(100))
    (tmp_path / "milan.txt").write_text(rows + last)
    with pytest.raises(testbed.InputError, match=words):
        read_activity([tmp_path / "milan.txt"], None)


def test_a_milan_files_columns_go_by_their_names_and_quotes_keep_a_cell_whole(tmp_path):
    rows = "".join(f'"0,5",7.0,{600000 * slot}\n' for slot in range(100))
    (tmp_path / "milan.csv").write_text(f"# Exported\nInternet,Square ID,Time (ms)\n{rows}")
    label, activity = read_activity([tmp_path / "milan.csv"], None)
    assert ("square 7 " in label, set(activity)) == (True, {0.5})

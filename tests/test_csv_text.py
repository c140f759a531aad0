from testbed.core.csv_text import rows_from_header
from testbed.predictor.milan import read_activity


def test_a_header_too_long_to_be_one_cell_is_found(tmp_path):
    names = [f"a_long_name_for_beam_{beam}" for beam in range(8000)]
    (tmp_path / "wide.csv").write_text("Title\n" + "\t".join(names) + "\n1\t2\n")
    header, row = rows_from_header(tmp_path / "wide.csv", "", lambda cells: len(cells) > 2, "")
    assert (header, row[0], row[1][:3]) == ((2, names), 3, ["1", "2", ""])


def test_a_header_typed_above_a_milan_file_may_have_another_delimiter(tmp_path):
    rows = "".join(f"{600000 * slot}\t7\t0,5\n" for slot in range(100))
    (tmp_path / "day.txt").write_text(f'"Milan, 2013, 11"\ntime,square,sms\n{rows}')
    label, activity = read_activity([tmp_path / "day.txt"], None)
    assert ("square 7 " in label, set(activity)) == (True, {0.5})

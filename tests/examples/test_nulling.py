import runpy
import sys

import testbed
from tests.benches import ROOT


def test_the_nulling_example_measures_a_null_and_keeps_the_main_lobe(tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "argv", ["nulling.py", "sim", str(tmp_path)])
    runpy.run_path(str(ROOT / "examples/nulling.py"))
    plain, nulling = (
        {row["azimuth_deg"]: row["before_db"] for row in testbed.open_run(run).rows("patterns")}
        for run in (tmp_path / "plain", tmp_path / "nulling")
    )
    assert plain[30] > -10
    assert nulling[30] < plain[30] - 12
    assert nulling[330] > -10
    assert nulling[0] > -0.5

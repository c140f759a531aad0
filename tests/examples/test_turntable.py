import runpy
import sys

import numpy as np
import pytest

import testbed
from tests.benches import ROOT


def test_the_turntable_example_measures_the_same_beam_on_both_backends(tmp_path, monkeypatch):
    losses_db = {}
    for backend in ("sim", "emulated"):
        monkeypatch.setattr(sys, "argv", ["turntable.py", backend, str(tmp_path / backend)])
        runpy.run_path(str(ROOT / "examples/turntable.py"))
        rows = testbed.open_run(tmp_path / backend).rows("records")
        losses_db[backend] = {row["angle_deg"]: row["loss_db"] for row in rows}
        assert "Recorded: turned" in (tmp_path / backend / "report.html").read_text()
    sim, emulated = losses_db.values()
    assert sim[0] == pytest.approx(0, abs=0.5)
    assert min(sim[-30], sim[30]) > 6
    assert np.abs([sim[at] - emulated[at] for at in range(-15, 16, 5)]).max() < 1

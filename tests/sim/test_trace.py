import numpy as np
import pytest

import testbed
from testbed.core.errors import InputError
from testbed.sim.trace import TraceScene
from tests.benches import trace_arrays, trace_bench


def test_episodes_play_back_to_back_even_if_their_clocks_restart(tmp_path):
    arrays = trace_arrays([1e-5] * 5, episodes=[4, 4, 4, 9, 9])
    np.savez(tmp_path / "t.npz", **arrays | {"time_s": [5, 5.1, 5.2, 0, 0.1]})
    scene = TraceScene(tmp_path / "t.npz")
    assert scene.duration_s == pytest.approx(0.5)
    assert list(scene.cuts_s(0, 1)) == pytest.approx([0.3])


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"gain": None}, "gain is missing"),
        ({"gain": np.ones(3)}, r"shape of gain is \(3,\)"),
        ({"delay_s": np.zeros((2, 1))}, r"shape of delay_s is \(2, 1\); make it \(3, 1\)"),
        ({"aoa_az_deg": [[0], [np.nan], [0]]}, r"aoa_az_deg\[1, 0\] is nan"),
        ({"gain": np.full((3, 1), -90.0)}, "not dB"),
        ({"delay_s": np.full((3, 1), 150.0)}, "in seconds"),
        ({"time_s": [0, 0.1, 0.1]}, r"time_s\[2\] is 0.1"),
        ({"episode": ["a", "b", "c"]}, "type of episode"),
        ({"episode": np.array([{}, {}, {}])}, "cannot be read"),
        ({"format_version": 2}, "format_version is 2"),
        ({"carrier_hz": 60e9}, "signal.carrier_hz is 28000000000.0"),
    ],
)
def test_a_wrong_trace_is_refused_before_anything_is_written(tmp_path, change, words):
    arrays = {k: v for k, v in (trace_arrays([1e-5] * 3) | change).items() if v is not None}
    with pytest.raises(InputError, match=words) as refusal:
        testbed.sweep(trace_bench(tmp_path, arrays), out=tmp_path / "run")
    assert "trace.npz" in str(refusal.value)
    assert not (tmp_path / "run").exists()


def test_a_run_longer_than_its_trace_is_refused(tmp_path):
    bench = trace_bench(tmp_path, trace_arrays([1e-5] * 10), {"experiment.hold_s": 5})
    with pytest.raises(InputError, match=r"experiment.hold_s is 5.0; .* trace's 1 s"):
        testbed.run(bench, out=tmp_path / "run")

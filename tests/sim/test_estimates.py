import numpy as np
import pytest

import testbed
from testbed.core.events import Probes
from testbed.core.readings import Pair
from testbed.phy.burst_meter import CAPTURE
from testbed.phy.tracking import Tracker
from testbed.sim.estimates import Estimator
from tests.benches import bench_with, path_gain, trace_arrays, trace_bench
from tests.signals import repeating


@pytest.mark.parametrize("true_db", [-40, -9, -7, -3, 7, 25])
def test_a_replayed_reading_is_spread_and_missed_as_one_from_samples_is(rng, true_db):
    bench = bench_with()
    tracker, estimator = Tracker(7, 12), Estimator(bench.ms.rx_gain_db, bench.seed, 0)
    tracker.measure(np.array([repeating(rng, CAPTURE, 7, 20, 3.3) for _ in range(63)]))
    rows = [[repeating(rng, CAPTURE, 7, true_db, 3.3) for _ in range(8)] for _ in range(40)]
    measured = [each for row in rows for each in tracker.measure(np.array(row))]
    replayed = [estimator.read(Pair(0, 0), 0, true_db) for _ in measured]
    real, modelled = (
        [each.snr_db for each in readings if each.snr_db is not None]
        for readings in (measured, replayed)
    )
    assert len(modelled) == pytest.approx(len(real), abs=0.15 * len(measured))
    if true_db > -7:
        assert np.mean(modelled) == pytest.approx(np.mean(real), abs=0.15)
        assert np.std(modelled) == pytest.approx(np.std(real), rel=0.25, abs=0.02)


def test_a_replay_reads_nothing_below_the_floor(tmp_path):
    bench, events = trace_bench(tmp_path, trace_arrays([path_gain(12)] * 40)), []
    testbed.compare(bench, schemes="adjacent", out=tmp_path / "run", on_event=events.append)
    rows = [event for event in events if isinstance(event, Probes)]
    swept = [each for row in rows if row.purpose == "sweep" for each in row.readings()]
    assert sum(each.status == "not_detected" for each in swept) > 100
    assert min(each.snr_db for each in swept if each.is_heard) >= -8
    served_db = [row.snr_db[0] for row in rows if row.purpose == "monitor"]
    assert 0.05 < np.std(served_db) < 0.2

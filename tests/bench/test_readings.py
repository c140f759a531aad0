"""Readings through IQ and ZMQ stay right, and trouble with the bench is not taken for blockage."""

import re
from collections import Counter

import numpy as np
import pytest

import testbed
from testbed.bench.backends import backend_of
from testbed.core.events import Established, Fault, Probes, Resolved, Triggered
from testbed.core.readings import Pair
from testbed.nodes.power_meter import PowerMeter
from testbed.predictor.examples import examples_in
from tests.benches import (
    cli_here,
    path_gain,
    small_bench_file,
    trace_arrays,
    trace_bench,
)
from tests.spoiling import Room, spoilt

MODE_ONE = {"experiment.learn_s": 2, "experiment.hold_s": 0}


@pytest.fixture(scope="module")
def room(tmp_path_factory):
    return Room(tmp_path_factory.mktemp("truth"))


class Held:
    def __init__(self, bench, out):
        self.events = []
        self.result = testbed.run(bench, schemes="adjacent", out=out, on_event=self.events.append)
        self.examples = examples_in(self.events, bench.grid)
        self.readings = [each for row in self.of(Probes) for each in row.readings()]
        self.statuses = Counter(reading.status for reading in self.readings)
        self.faults = " ".join(fault.message for fault in self.of(Fault))

    def of(self, kind):
        return [event for event in self.events if isinstance(event, kind)]


@pytest.mark.parametrize(
    ("snr_db", "kinds"),
    [(60, ()), *((snr_db, ("loss", "tone")) for snr_db in (15, 30, 46, 75))],
)
def test_the_best_pair_and_no_trigger_up_to_a_link_that_clips(room, tmp_path, snr_db, kinds):
    with spoilt(*kinds, seed=snr_db):
        held = Held(room.bench(snr_db), tmp_path)
    (link,) = held.of(Established)
    assert room.below_best_db[link.pair] < 1
    assert link.snr_db == pytest.approx(snr_db, abs=1)
    assert (held.of(Triggered), held.result["schemes"]["adjacent"]["outage"]) == ([], 0)
    assert bool(held.statuses["clipped"]) == (snr_db > 45)
    served = [each for each in held.readings[-20:] if each.status == "detected"]
    assert [each.power_dbfs for each in served] == pytest.approx([snr_db - 53] * len(served), abs=1)


def test_lost_samples_are_a_fault_and_teach_nothing(room, tmp_path):
    with spoilt("loss"):
        held = Held(room.bench(20, MODE_ONE | {"experiment.monitor_s": 0.005}), tmp_path)
    assert (held.of(Triggered), held.examples) == ([], [])
    assert held.statuses["damaged"] > 10
    assert "a capture lacked samples" in held.faults
    assert held.result["faults"] == 1


def test_a_tone_is_not_blockage(room, tmp_path):
    with spoilt("tone", between_s=(1, 2)):
        held = Held(room.bench(18), tmp_path)
    assert not held.of(Triggered)
    assert min(each.snr_db for each in held.readings if each.time_s > 0.5) > 17.3


@pytest.mark.parametrize(
    ("kind", "status", "words"),
    [
        ("noise", "interference", "interference has raised the MS's noise by 1[456] dB"),
        ("other_cell", "other_cell", "cell 4 is on the air, and signal.cell_id is 1"),
        ("dead_feed", "dead_feed", "noise has fallen by 1[567] dB and it hears no PSS"),
    ],
)
def test_trouble_is_named_and_costs_outage_but_is_not_blockage(room, tmp_path, kind, status, words):
    with spoilt(kind, between_s=(0.975, 1.475)):
        held = Held(room.bench(18, MODE_ONE), tmp_path)
    assert (held.of(Triggered), held.examples) == ([], [])
    assert held.statuses[status] >= 10
    assert re.search(words, held.faults)
    assert held.result["learning"]["outage"] == pytest.approx(0.5 / 1.95, abs=0.03)
    assert held.readings[-1].snr_db == pytest.approx(18, abs=1)


def test_interference_that_clips_is_not_blockage(room, tmp_path):
    with spoilt("noise", between_s=(1, 1.5), noise_db=45):
        held = Held(room.bench(30), tmp_path)
    assert (held.of(Triggered), "interference has raised" in held.faults) == ([], True)


@pytest.mark.parametrize(
    ("snr_db", "between_s"), [(35, (1, 1.207)), (35, (0, 0.5)), (35, (0.004, 0.04)), (60, (1, 2))]
)
def test_after_a_dead_feed_the_link_is_as_strong_as_ever(room, tmp_path, snr_db, between_s):
    with spoilt("dead_feed", between_s=between_s):
        held = Held(room.bench(snr_db, {"sim.room.bs_heading_deg": 180}), tmp_path)
    assert (held.of(Triggered), held.statuses["interference"]) == ([], 0)
    assert held.of(Established)[-1].pair == (8, 8)
    later = [each for each in held.readings if each.time_s > 2.1 and each.status == "detected"]
    assert [each.snr_db for each in later] == pytest.approx([snr_db] * len(later), abs=1.5)


def test_a_failure_with_no_way_out_or_with_interference_in_its_sweep_teaches_nothing(tmp_path):
    timing = MODE_ONE | {"trigger.drop_db": 6}
    fading = trace_arrays([path_gain(25), path_gain(17)] * 5, step_s=0.2)
    held = Held(trace_bench(tmp_path, fading, timing), tmp_path / "fading")
    assert (len(held.of(Triggered)), held.examples) == (3, [])
    paths = path_gain(20) * np.array([[1, 0.01], [0.01, 1]] * 2)
    bench = trace_bench(tmp_path, trace_arrays(paths, (90, 270), (180, 45), step_s=0.5), timing)
    with spoilt("noise", between_s=(1.02, 1.026)):
        held = Held(bench, tmp_path / "jammed")
    assert (len(held.of(Triggered)), len(held.examples)) == (3, 2)


def test_a_sweep_waits_for_a_dead_feed_and_fails_if_it_stays_dead(room, tmp_path):
    bench = room.bench(30, {"sim.room.bs_heading_deg": 180, "link.rejoin_s": 1})
    with spoilt("dead_feed", between_s=(0.01, 0.5)):
        best = testbed.sweep(bench, out=tmp_path / "back")["best"]
    assert (best["bs"], best["ms"]) == (8, 8)
    with (
        spoilt("dead_feed", between_s=(0.01, 99)),
        pytest.raises(testbed.TestbedError, match="cable"),
    ):
        testbed.sweep(bench, out=tmp_path / "dead")


@pytest.mark.parametrize("dropout_s", [0.01, 0.06])
@pytest.mark.parametrize("timing", [MODE_ONE, {"experiment.hold_s": 2}], ids=["I", "II"])
def test_after_a_dropout_the_link_is_back_in_a_few_probes_and_nothing_is_learnt(
    room, tmp_path, dropout_s, timing
):
    with spoilt("dropout", between_s=(1, 1 + dropout_s)):
        held = Held(room.bench(20, timing), tmp_path)
    (resolved,) = held.of(Resolved)
    assert (resolved.outcome, held.examples) == ("cleared", [])
    assert sum(1 + dropout_s <= each.time_s < resolved.time_s for each in held.readings) <= 9
    assert resolved.time_s - (1 + dropout_s) < 0.01


def test_a_moment_when_nothing_is_usable_costs_no_whole_sweep(tmp_path):
    levels_db = [20] * 10 + [2] * 2 + [20] * 8
    arrays = trace_arrays([path_gain(each, 256) for each in levels_db])
    rings = {"bs.array.elements": 16, "ms.array.elements": 16, "experiment.learn_s": 0}
    (resolved,) = Held(trace_bench(tmp_path, arrays, rings), tmp_path / "run").of(Resolved)
    assert resolved.outcome == "cleared"
    assert resolved.probes < 0.65 * 32 * 32
    assert resolved.time_s == pytest.approx(1.2, abs=0.03)


def test_another_cell_alone_holds_no_link_and_is_named(room, tmp_path):
    bench = room.bench(19, {"experiment.hold_s": 0.1, "bs.array.beams": 4})
    with spoilt("other_cell"):
        with pytest.raises(testbed.TestbedError, match=r"heard no PSS .* cell 4 is on the air"):
            Held(bench, tmp_path / "run")
        swept = testbed.sweep(bench, out=tmp_path / "sweep")
    assert (swept["best"], swept["detected"], "cell 4" in swept["remedy"]) == (None, 0, True)


def test_a_run_that_never_hears_a_pss_fails(tmp_path):
    file = small_bench_file(tmp_path, "[sim]\nfull_power_dbm = -60\n[experiment]\nlearn_s = 1")
    done = cli_here("run", file, "--scheme", "adjacent", "--out", tmp_path / "run")
    assert (done.returncode, "heard no PSS from the BS" in done.stderr) == (1, True)
    assert testbed.open_run(tmp_path / "run").status() == "failed"


def test_the_power_meter_and_the_mobile_agree_on_the_gain(room, tmp_path):
    bench = room.bench(44)
    with testbed.open_bench(bench, out=tmp_path) as live:
        session = live.session
        (before,) = session.mobile.probe([Pair(0, 8)], "monitor")
        PowerMeter("bench", "ms", bench.ms.array, bench.signal, session.mobile).aim(
            np.random.default_rng(0), 0
        )
        assert session.mobile.sampler.radio._settings.gain_db < 40
        (after,) = session.mobile.probe([Pair(0, 8)], "monitor")
    assert after.power_dbfs == pytest.approx(before.power_dbfs, abs=0.1)


def test_calibration_readings_survive_lost_samples_and_a_tone(room, tmp_path):
    bench, weights = room.bench(30), np.exp(2j * np.pi * np.random.default_rng(0).random((60, 8)))
    with testbed.LiveBench(backend_of(bench, still=True), "calibrate", tmp_path) as live:
        session = live.session
        meter = PowerMeter("bench", "ms", bench.ms.array, bench.signal, session.mobile)
        _, clean = meter.powers(weights)
        with spoilt("loss", "tone"):
            _, power = meter.powers(weights)
    strong = clean > 0.02 * clean.max()
    assert np.abs(10 * np.log10(power / clean))[strong].max() < 1

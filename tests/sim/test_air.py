"""The simulator's samples, checked by arithmetic that shares no code with it."""

from contextlib import ExitStack
from types import SimpleNamespace

import numpy as np
import pytest

from testbed.bench.backends.sim import SimBackend
from testbed.link.messages import Start
from testbed.nodes.shared_settings import radio_settings, shared_settings
from testbed.phy import ssb
from testbed.phy.acquisition import find_pss
from tests.benches import bench_with, path_gain, trace_arrays, trace_bench
from tests.signals import UNIT_SNR_NOISE

LONE_ELEMENTS = {"bs.array.elements": 1, "ms.array.elements": 1}


def mobile_of(bench):
    rig = SimBackend(bench).open_rig(ExitStack())
    return SimpleNamespace(radio=rig.radio, array=rig.array, air=rig.hear.__self__)


def listening(folder, snr_db, changes=None, delay_s=0.0):
    arrays = trace_arrays([path_gain(snr_db, 1)] * 2, delay_s=delay_s)
    bench = trace_bench(folder, arrays, LONE_ELEMENTS | (changes or {}))
    station, emission = SimBackend(bench).base_station()
    station.handle("ms", Start(terms=shared_settings(bench)))
    ms = mobile_of(bench)
    ms.air.hear(emission())
    ms.array.apply(np.ones(1, complex))
    ms.radio.configure(radio_settings(bench, bench.ms.rx_gain_db))
    return ms


def test_samples_are_the_burst_on_the_bss_own_clock(tmp_path):
    ms = listening(tmp_path, 0, {"sim.bs_clock_ppm": 25, "sim.ms_clock_ppm": -25}, delay_s=1e-7)
    settings, start_s = radio_settings(bench_with(), 0), 0.0123
    samples = ms.air.receive(settings, ms.array.weights, start_s, 4000)
    time_s = start_s + np.arange(4000) / (30.72e6 * (1 - 25e-6))
    sent_at = (time_s - 1e-7) * 30.72e6 * (1 + 25e-6)
    turns = np.exp(2j * np.pi * np.outer(sent_at, np.fft.fftfreq(ssb.PERIOD)))
    expected = turns @ np.fft.fft(ssb.burst(1)) / ssb.PERIOD / np.sqrt(UNIT_SNR_NOISE)
    expected *= np.exp(2j * np.pi * 28e9 * 50e-6 * time_s)
    phase = np.exp(1j * np.angle(np.vdot(expected, samples)))
    assert np.linalg.norm(samples - expected * phase) < 0.003 * np.linalg.norm(expected)


def test_clock_error_moves_frequency_and_timing_together(tmp_path):
    samples = listening(tmp_path, 20).radio.capture(200 * ssb.PERIOD)
    peaks = sorted(find_pss(samples, 12), key=lambda peak: peak.start)
    assert np.mean([peak.cfo_subcarriers for peak in peaks]) * 120e3 == pytest.approx(
        532e3, rel=2e-3
    )
    period = (peaks[-1].start - peaks[0].start) / (len(peaks) - 1)
    assert (ssb.PERIOD / period - 1) * 1e6 == pytest.approx(19, abs=1)


def test_samples_are_twelve_bit_and_clip(tmp_path):
    counts = listening(tmp_path, 60).radio.capture(3000).view(np.float32) * 2048
    assert np.array_equal(counts, counts.round())
    assert (counts.min(), counts.max()) == (-2048, 2047)


def test_a_silent_bs_leaves_only_noise(tmp_path):
    ms = listening(tmp_path, 40)
    ms.air.hear(b"")
    power_dbfs = 10 * np.log10(np.mean(np.abs(ms.radio.capture(20_000)) ** 2))
    assert power_dbfs == pytest.approx(-50, abs=0.2)


def test_element_errors_have_the_size_asked_for(tmp_path):
    changes = {"ms.array.elements": 256, "sim.gain_error_db": 2, "sim.phase_error_deg": 20}
    bench = trace_bench(tmp_path, trace_arrays([1e-5] * 2), changes)
    errors = mobile_of(bench).air.errors["ms"].diagonal()
    assert np.std(20 * np.log10(np.abs(errors))) == pytest.approx(2, rel=0.15)
    assert np.std(np.angle(errors, deg=True)) == pytest.approx(20, rel=0.15)

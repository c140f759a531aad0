"""The PSS search: speed beside its peers, sensitivity, false alarms and SNR accuracy."""

import numpy as np
import py3gpp
from scipy.signal import oaconvolve

from testbed.phy import ssb
from testbed.phy.acquisition import find_pss
from testbed.phy.tracking import CAPTURE, Tracker
from tests.benchmarks.timing import interleaved_medians_s, print_table
from tests.signals import INTERFERENCE, detection_rate, noise, one_block, repeating


def search_speed(rng, count, rounds):
    inputs = [one_block(rng, count, 5 + each, 1000.3, 10) for each in range(8)]
    grids = np.zeros((3, 240, 1), complex)
    for n_id_2, grid in enumerate(grids):
        grid[py3gpp.nrPSSIndices(), 0] = py3gpp.nrPSS(n_id_2)
    filters = [ssb.symbol(ssb.pss(n_id_2))[::-1].conj() for n_id_2 in range(3)]
    ofdm = {"scs": 30, "initialNSlot": 0, "SampleRate": 7.68e6, "Nfft": 256}
    times_s = interleaved_medians_s(
        {
            "ours": lambda at: find_pss(inputs[at % 8]),
            "py3gpp": lambda at: [
                py3gpp.nrTimingEstimate(waveform=inputs[at % 8], refGrid=grid, **ofdm)
                for grid in grids
            ],
            "oaconvolve": lambda at: [
                np.abs(oaconvolve(inputs[at % 8], taps, "valid")).argmax() for taps in filters
            ],
        },
        rounds,
    )
    ours_s = times_s.pop("ours")
    peers = [f"{count / each / 1e6:.1f} ({each / ours_s:.1f}x)" for each in times_s.values()]
    return [f"{count:,}", f"{count / ours_s / 1e6:.1f}", *peers]


def snr_error_db(rng, snr_db):
    tracker = Tracker(7, 12)
    captures = (repeating(rng, CAPTURE, 7, snr_db, rng.normal(5.3, 1e-3)) for _ in range(500))
    return np.array([tracker.measure(capture[None])[0][1] for capture in captures]) - snr_db


def main(rng):
    print_table(
        "Search speed: 3 sequences, 256-point symbols, MS/s on one core",
        ["Samples", "Ours", "py3gpp", "scipy oaconvolve"],
        [search_speed(rng, *size) for size in ((38_400, 60), (153_600, 30), (2_000_000, 7))],
    )
    levels_db = (-6.5, -6, -5.5, -5)
    print_table(
        "Detection: 5 ms, 3 sequences, 9 frequencies, off-grid, Pfa 0.001, 1000 trials each",
        ["SNR a subcarrier (dB)", *levels_db],
        [["Detected", *(f"{detection_rate(rng, snr, 1000):.1%}" for snr in levels_db)]],
    )
    alarms = [
        sum(
            bool(find_pss(spoil(rng, noise(rng, 38_400)), 2, false_alarm=0.01)) for _ in range(1000)
        )
        for spoil in INTERFERENCE.values()
    ]
    print_table(
        "False alarms in 1000 such windows, with 10 asked for", list(INTERFERENCE), [alarms]
    )
    errors = {snr_db: snr_error_db(rng, snr_db) for snr_db in (-3, 0, 10, 20, 30)}
    print_table(
        "SNR estimate: 500 captures each",
        ["True SNR (dB)", *errors],
        [
            ["Mean error (dB)", *(f"{each.mean():+.2f}" for each in errors.values())],
            ["Standard deviation (dB)", *(f"{each.std():.2f}" for each in errors.values())],
        ],
    )

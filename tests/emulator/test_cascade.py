"""The emulated receiver's noise, against Friis's formula worked by hand."""

from contextlib import closing

import numpy as np
import pytest

from testbed.bench import hardware
from testbed.nodes.contrast import noise_powers
from testbed.nodes.shared_settings import radio_settings


@pytest.mark.parametrize(
    ("settings", "gain_db", "contrast_db"),
    [
        ({"amplifier_gain_db": 0}, 40, 3.0),  # (63.1 / 6.31 + 0.84 + 8.94) / 9.94
        ({"amplifier_gain_db": 0}, 70, 7.7),
        ({"amplifier_gain_db": 0, "mixer_loss_db": 14}, 70, 3.5),
        ({}, 40, 11.2),
        ({}, 0, 0),
    ],
)
def test_the_contrast_follows_the_cascade(emulate, settings, gain_db, contrast_db):
    bench = emulate("uca8", {"emulator": settings}).bench
    with (
        closing(hardware.radio_of(bench, "ms")) as radio,
        closing(hardware.array_of(bench, "ms")) as array,
    ):
        radio.configure(radio_settings(bench, gain_db))
        array.load(np.ones((1, 8)))
        on, off = noise_powers(radio, array)
    assert 10 * np.log10(on / off) == pytest.approx(contrast_db, abs=0.35)
    assert off > 1 / 2048**2  # the converter's own noise is there at any gain

"""The radios' range, and how far the MS's array lifts the noise at each gain."""

from contextlib import suppress

import numpy as np
import pytest
from scipy.optimize import least_squares

import testbed
from hil.nodes import open_phy
from testbed.core.board_config import NODES
from testbed.core.emulator_config import Emulator
from testbed.emulator.cascade import Cascade
from testbed.nodes.shared_settings import radio_settings
from testbed.phy.noise import QUANTISATION

_STOCK_LOWEST_HZ = 325e6
_GAINS_DB = (20, 30, 40, 50, 60, 70)
_SAMPLES = 2**16  # enough to know a power within 0.02 dB
_LOUDEST = 10 ** (-15 / 10)  # louder noise clips
_LEAST_CONTRAST_DB, _WORST_FIT_DB = 0.5, 1.5
_AS_GOOD_DB = 0.1  # an amplifier must fit better than none by this much


def test_radio_range(bench, figures):
    """Each radio can tune to the frequency that the bench needs."""
    ranges = []
    for node in NODES:
        with open_phy(bench, node) as phy:
            available = phy.find_channel("altvoltage0", True).attrs["frequency_available"].value
        low_hz, _, high_hz = map(float, available.strip("[] \n").split())
        ranges.append("stock" if low_hz >= _STOCK_LOWEST_HZ else "unlocked")
        figures.add(f"{node.upper()}'s radio, MHz", f"{low_hz / 1e6:g} to {high_hz / 1e6:g}")
        converter = bench.station(node).converter
        tuned_hz = converter.if_hz if converter else bench.signal.carrier_hz
        assert low_hz <= tuned_hz <= high_hz, f"the {node.upper()}'s radio must be unlocked"
    figures.add_emulator_setting("radio_range", "stock" if "stock" in ranges else "unlocked")


def test_noise_contrast(nodes, figures):
    """The array's noise shows at the radio, and the emulator's receiver can be fitted to it."""
    if not nodes.bench.ms.has_board:
        pytest.skip("the MS has no array to switch off")
    contrasts_db = {}
    with suppress(testbed.InputError):  # the radio's highest gain depends on its frequency
        for gain_db in _GAINS_DB:
            nodes.radios["ms"].configure(radio_settings(nodes.bench, gain_db))
            on, off = _noise_powers(nodes)
            if on > _LOUDEST:
                break
            contrasts_db[gain_db] = float(10 * np.log10(on / off))
    for gain_db, contrast_db in contrasts_db.items():
        assumed_db = float(_contrast_db(Emulator(), gain_db))
        figures.add(f"noise contrast at {gain_db} dB of gain, dB", contrast_db, assumed_db)
    assert len(contrasts_db) > 1, "the noise clips even at low gain: use a smaller amplifier"
    assert max(contrasts_db.values()) > _LEAST_CONTRAST_DB, (
        "the array's noise does not reach the radio: check the cable, the mixer and its LO"
    )
    fitted, misfit_db = _fit_cascade(contrasts_db, nodes.bench.emulator)
    for key in ("array_noise_db", "amplifier_gain_db", "amplifier_noise_db", "mixer_loss_db"):
        figures.add_emulator_setting(key, round(getattr(fitted, key), 1))
    figures.add("that cascade's worst error, dB", misfit_db, 0)
    assert misfit_db < _WORST_FIT_DB, "no cascade fits, so the emulator's noise will not be yours"


def _noise_powers(nodes):
    """With every element at full gain and with the array off, less the converter's rounding."""
    radio, array, station = nodes.radios["ms"], nodes.arrays["ms"], nodes.bench.ms
    rounding = QUANTISATION / len(station.radio.channels)
    array.apply(np.ones(station.array.elements))
    on = np.var(radio.capture(_SAMPLES))
    array.go_safe()
    off = np.var(radio.capture(_SAMPLES))
    return max(on - rounding, rounding), max(off - rounding, rounding)


def _contrast_db(settings, gain_db):
    cascade = Cascade(settings)
    return 10 * np.log10(cascade.noise(1, gain_db) / cascade.noise(0, gain_db))


def _fit_cascade(contrasts_db, given):
    """The settings that best give these contrasts at these gains, and their worst error in dB.

    Contrasts fix one number without an amplifier, and two with one. The rest stay as `given`.
    """
    gains_db, wanted_db = np.array(list(contrasts_db.items())).T

    def fit(fixed, **bounds):
        def settings(values):
            return given.model_copy(update=fixed | dict(zip(bounds, values.tolist(), strict=True)))

        low, high = np.array(list(bounds.values())).T
        found = least_squares(
            lambda values: _contrast_db(settings(values), gains_db) - wanted_db,
            low + (high - low) / 4,
            bounds=(low, high),
        )
        return settings(found.x), float(np.abs(found.fun).max())

    passive = fit({"amplifier_gain_db": 0.0}, mixer_loss_db=(0, 60))
    amplified = fit({}, array_noise_db=(0, 80), amplifier_gain_db=(0.1, 60))
    return passive if passive[1] < amplified[1] + _AS_GOOD_DB else amplified

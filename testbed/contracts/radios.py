"""Contract tests for a radio's driver, to run with pytest. See docs/own-driver.md.

A transmitter is only ever set to its lowest gain, and each test ends by muting the radio.
"""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, suppress
from dataclasses import replace
from typing import Any

import numpy as np
import pytest

from testbed.bench import hardware
from testbed.contracts.devices import DeviceContract, require_fault_is_noticed
from testbed.core.bench_file import change_bench
from testbed.core.config import Bench
from testbed.core.devices import Radio, RadioSettings, Receiver, Transmitter
from testbed.core.interfaces import Complex
from testbed.drivers.base import RadioDriver
from testbed.nodes.shared_settings import radio_settings
from testbed.phy import ssb
from testbed.phy.burst_meter import CAPTURE

_GAIN_TOLERANCE_DB = 1
_TUNING_TOLERANCE = 1e-5
_LEAST_RISE_DB = 6  # of the noise, from the lowest gain to the highest
_QUEUED_CAPTURES = 8  # more than a radio is likely to have queued
Observer = Callable[[], bool]


class RadioContract(DeviceContract):
    """What transmitters and receivers must both do."""

    @pytest.fixture
    def make_radio(self, claimed_bench: Bench) -> Callable[[], Radio]:
        """Give a function that makes the radio, with its converter, as a command does."""
        bench, driver = claimed_bench, self._driver(claimed_bench)
        self._require_valid_settings(bench, "radio", driver)
        if self.node == "bs":  # with the cap this low, a radio that reads back more is muted
            least_db = _least_tx_gain_db(driver)
            bench = change_bench(bench, {"bs.tx_gain_db": least_db, "bs.max_tx_gain_db": least_db})
        return lambda: hardware.radio_of(bench, self.node, driver)

    @pytest.fixture
    def device(self, make_radio: Callable[[], Radio]) -> Iterator[Radio]:
        """Give the radio under test, and mute it at the end whatever the test did."""
        with ExitStack() as afterwards:
            afterwards.callback(_mute_anew, make_radio)
            radio = make_radio()
            afterwards.callback(radio.close)
            afterwards.callback(_mute_if_open, radio)
            yield radio

    @pytest.fixture
    def settings(self, bench: Bench) -> RadioSettings:
        """Give the bench's tuning, with the lowest TX gain at the BS."""
        if self.node == "bs":
            return radio_settings(bench, _least_tx_gain_db(self._driver(bench)))
        return radio_settings(bench, bench.ms.rx_gain_db)

    def test_it_reads_back_its_settings(self, device: Radio, settings: RadioSettings) -> None:
        """Every command starts by muting a radio that has not been configured, and tuning it."""
        device.mute()
        _require_close(device.configure(settings), settings)

    def _driver(self, bench: Bench) -> type[RadioDriver]:
        return self.driver or hardware.radio_driver_of(bench, self.node)


class TransmitterContract(RadioContract):
    """Subclass this to test the radio in the bench's `[bs.radio]`."""

    node = "bs"

    @pytest.fixture
    def is_transmitting(self) -> Observer:
        """Override this to give a function that tells whether the radio is on the air."""
        pytest.skip("define an `is_transmitting` fixture to test that it falls silent")

    @pytest.fixture
    def burst(self, bench: Bench) -> Complex:
        """Give the BS's burst, once for each channel."""
        return np.tile(ssb.burst(bench.signal.cell_id), (len(bench.bs.radio.channels), 1))

    def test_it_passes_its_check_while_transmitting(
        self, device: Transmitter, settings: RadioSettings, burst: Complex
    ) -> None:
        """The BS mutes between commands, and a digital BS replaces its samples for each beam."""
        given = burst.copy()
        _start(device, settings, given)
        device.check()
        device.transmit(given / 2)
        device.check()
        device.mute()
        device.transmit(given)
        device.check()
        assert np.array_equal(given, burst), "transmit() must not change the samples it is given"

    def test_it_is_silent_until_it_transmits(
        self, is_transmitting: Observer, device: Transmitter, settings: RadioSettings
    ) -> None:
        """`doctor` reads a radio's identity, and a BS is tuned long before an MS joins."""
        device.mute()
        device.identity()
        assert not is_transmitting(), "it is on the air after mute() and identity()"
        device.configure(settings)
        assert not is_transmitting(), "configure() must not start the transmitter"

    def test_it_transmits_until_it_is_muted(
        self,
        is_transmitting: Observer,
        device: Transmitter,
        settings: RadioSettings,
        burst: Complex,
    ) -> None:
        """It must also start again after a mute, without being configured again."""
        _start(device, settings, burst)
        for _ in range(2):
            device.transmit(burst)
            device.identity()
            assert is_transmitting(), "it is not on the air after transmit() and identity()"
            device.mute()
            assert not is_transmitting(), "it is still on the air after mute()"

    def test_a_new_object_mutes_what_another_left_on(
        self,
        is_transmitting: Observer,
        make_radio: Callable[[], Radio],
        device: Transmitter,
        settings: RadioSettings,
        burst: Complex,
    ) -> None:
        """That is how `testbed off` and the watchdog silence the radio of a BS that was killed."""
        _start(device, settings, burst)
        device.close()
        _mute_anew(make_radio)
        assert not is_transmitting(), "mute() must work on a radio that another object started"

    def test_it_notices_a_restart_and_recovers(
        self,
        restart: Callable[[], None],
        device: Transmitter,
        settings: RadioSettings,
        burst: Complex,
    ) -> None:
        """Otherwise a restart would be scored as blockage, or would end the run."""
        _start(device, settings, burst)
        restart()
        require_fault_is_noticed(device)
        device.mute()
        device.transmit(burst)
        device.check()


class ReceiverContract(RadioContract):
    """Subclass this to test the radio in the bench's `[ms.radio]`. It needs no signal."""

    node = "ms"

    def test_it_captures_what_is_asked(self, device: Receiver, settings: RadioSettings) -> None:
        """Probes, timed lists and scripts ask for different lengths."""
        device.configure(settings)
        for count in (CAPTURE, 64, 5000, CAPTURE):
            samples = device.capture(count)
            assert samples.shape == (count,), f"capture({count}) gave {samples.shape}"
            peak = np.abs(samples.view(np.float32)).max()
            assert peak <= 1, f"I and Q must be scaled to a full scale of 1, but reach {peak:g}"
        device.check()

    def test_each_capture_is_new(self, device: Receiver, settings: RadioSettings) -> None:
        """The MS keeps a capture while it takes the next."""
        device.configure(replace(settings, gain_db=device.rx_gain_range_db[1]))
        first = device.capture(CAPTURE)
        kept = first.copy()
        second = device.capture(CAPTURE)
        assert np.array_equal(first, kept), "a capture overwrote the one before; return a copy"
        assert not np.array_equal(first, second), "two captures are the same"
        assert second.imag.any(), "the samples must be complex"

    def test_its_gain_spans_its_range(self, device: Receiver, settings: RadioSettings) -> None:
        """A capture that clips is taken again at less gain."""
        low_dbfs, high_dbfs = (
            _noise_dbfs(device, replace(settings, gain_db=gain_db))[-1]
            for gain_db in device.rx_gain_range_db
        )
        assert high_dbfs > low_dbfs + _LEAST_RISE_DB, "its noise does not rise with its gain"

    def test_no_samples_predate_the_call(self, device: Receiver, settings: RadioSettings) -> None:
        """Queued samples would be filed under the wrong beam. A change of gain shows them."""
        low, high = (replace(settings, gain_db=gain_db) for gain_db in device.rx_gain_range_db)
        _noise_dbfs(device, low)
        levels_dbfs = _noise_dbfs(device, high)
        is_stale = levels_dbfs[0] < levels_dbfs[-1] - _LEAST_RISE_DB
        assert not is_stale, "a capture held samples from before the call; drop what is queued"

    def test_it_notices_a_restart_and_recovers(
        self, restart: Callable[[], None], device: Receiver, settings: RadioSettings
    ) -> None:
        """After a fault the MS only captures again, and counts on its last settings."""
        loudest = replace(settings, gain_db=device.rx_gain_range_db[1])
        before_dbfs = _noise_dbfs(device, loudest)[-1]
        restart()
        require_fault_is_noticed(device)
        after_dbfs = _level_dbfs(device.capture(CAPTURE))
        assert abs(after_dbfs - before_dbfs) < 3, "its gain was not restored after the restart"
        device.check()


def _least_tx_gain_db(driver: type[RadioDriver]) -> float:
    assert driver.tx_gain_range_db, "a transmitter's driver must state its tx_gain_range_db"
    return driver.tx_gain_range_db[0] - driver.tx_gain_range_db[1]


def _mute_if_open(radio: Radio) -> None:
    """Only the object that started a radio may be able to stop it, if the driver is faulty."""
    with suppress(Exception):  # the test may have closed it
        radio.mute()


def _mute_anew(make_radio: Callable[[], Radio]) -> None:
    radio = make_radio()
    try:
        radio.mute()
    finally:
        radio.close()


def _start(radio: Transmitter, settings: RadioSettings, burst: Complex) -> None:
    """Transmit, but only if the radio says that it is at its lowest gain."""
    radio.mute()
    _require_close(radio.configure(settings), settings)
    radio.transmit(burst)


def _require_close(made: Any, asked: RadioSettings) -> None:
    assert isinstance(made, RadioSettings), "configure() must return a RadioSettings"
    for field, tolerance in (
        ("carrier_hz", _TUNING_TOLERANCE * asked.carrier_hz),
        ("sample_rate_hz", _TUNING_TOLERANCE * asked.sample_rate_hz),
        ("gain_db", _GAIN_TOLERANCE_DB),
    ):
        got, wanted = getattr(made, field), getattr(asked, field)
        assert abs(got - wanted) <= tolerance, f"{field} was set to {wanted}, but reads {got}"


def _noise_dbfs(radio: Receiver, settings: RadioSettings) -> list[float]:
    """Tune the radio, and give the level of each of the captures that follow."""
    _require_close(radio.configure(settings), settings)
    return [_level_dbfs(radio.capture(CAPTURE)) for _ in range(_QUEUED_CAPTURES)]


def _level_dbfs(samples: Complex) -> float:
    return float(10 * np.log10(np.var(samples) + 1e-20))

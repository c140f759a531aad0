"""The AD936x driver on emulated boards. Docstrings name the public report behind a test."""

import time
from contextlib import closing
from dataclasses import replace

import adi
import iio
import numpy as np
import pytest

from testbed.bench import hardware
from testbed.core.bench_file import change_bench
from testbed.core.devices import RadioSettings
from testbed.core.errors import BusyError, DeviceError, InputError, TestbedError
from testbed.drivers import libiio
from testbed.nodes.shared_settings import radio_settings
from testbed.phy import ssb
from tests.boards import QUICK, STILL, USB, open_pair

DIRECT = RadioSettings(2.4e9, 7.68e6, 30)


def bare_radio(boards, node="ms", changes=None):
    bench = change_bench(boards.bench, changes or {})
    station = bench.station(node).model_copy(update={"converter": None})
    return closing(hardware.radio_of(bench.model_copy(update={node: station}), node))


def test_a_capture_never_predates_a_beam_change(emulate):
    """pyadi-iio 97: a board queues four buffers unless it is told not to."""
    with open_pair(emulate("uca8", STILL)) as pair:
        levels_db = [pair.snr_db(beam) for beam in (8, 12, 12, 8, 12, 8, 8)]
    assert [level_db > 15 for level_db in levels_db] == [1, 0, 0, 1, 0, 1, 1]


def test_a_new_capture_length_takes_effect(emulated_boards):
    """pyadi-iio 466."""
    with bare_radio(emulated_boards) as radio:
        radio.configure(DIRECT)
        assert [len(radio.capture(count)) for count in (1280, 5000, 64)] == [1280, 5000, 64]
        emulated_boards.inject("ms_radio", "short_buffer")
        with pytest.raises(DeviceError, match="gave 32 of 64 samples"):
            radio.capture(64)


def test_mute_stops_a_tone_that_another_program_left(emulated_boards):
    """pyadi-iio 151."""
    adi.Pluto(emulated_boards.uris["bs_radio"]).dds_single_tone(1_000_000, 0.9)
    emulated = emulated_boards.nodes["bs"].radio
    assert np.abs(emulated.at_antenna_ports()).max() > 0.1
    with bare_radio(emulated_boards, "bs") as radio:
        radio.mute()
    assert "bs_radio" not in emulated_boards.transmitting
    assert (emulated.chips[0].tx_gain_db, emulated.tx.tones_on) == ([-89.75], False)


def test_mismatched_libraries_are_both_named(mocker):
    """pyadi-iio 486."""
    failure = AttributeError("undefined symbol: iio_get_backends_count")
    mocker.patch.object(libiio, "import_module", side_effect=failure)
    with pytest.raises(
        TestbedError, match=r"pylibiio 0\.25 .*\(libiio\.so\.0\).*apt install libiio0"
    ):
        libiio.versions()


def test_the_signal_leaves_by_the_channel_asked_for_and_no_other(emulate):
    """pyadi-iio 569."""
    boards = emulate("uca8", STILL | {"bs.radio.channels": [1], "ms.radio.channels": [1]})
    phy = iio.Context(boards.uris["ms_radio"]).find_device("ad9361-phy")
    phy.debug_attrs["adi,rx-rf-port-input-select-lock-enable"].value = "0"
    phy.find_channel("voltage0").attrs["rf_port_select"].value = "B_BALANCED"
    with open_pair(boards) as pair:
        assert pair.snr_db(8) > 15
        assert boards.nodes["bs"].radio.chips[0].tx_gain_db == [-89.75, -20]


def test_a_second_channel_that_is_locked_is_refused(emulated_boards):
    with (
        bare_radio(emulated_boards, changes={"ms.radio.channels": [0, 1]}) as radio,
        pytest.raises(InputError, match=r"channels is \[0, 1\]; this radio has 1"),
    ):
        radio.identity()


def test_a_radio_is_found_by_serial_number_whatever_its_usb_address(emulated_boards, mocker):
    """strf 29."""
    serial, uris = emulated_boards.nodes["ms"].serial, emulated_boards.uris
    attached = {uris["bs_radio"]: "PlutoSDR, serial=other", uris["ms_radio"]: f"x, serial={serial}"}
    mocker.patch.object(libiio, "usb_contexts", return_value=attached)
    with bare_radio(emulated_boards, changes={"ms.radio.uri": "usb:9.9.5"}) as radio:
        assert radio.identity()["uri"] == uris["ms_radio"]
        radio.close()
        del attached[uris["ms_radio"]]
        with pytest.raises(DeviceError, match="attached: PlutoSDR, serial=other"):
            radio.identity()


def test_a_radio_with_another_serial_number_is_refused(emulated_boards):
    with (
        bare_radio(emulated_boards, changes={"ms.radio.serial": "1044"}) as radio,
        pytest.raises(InputError, match=r"serial is '1044'; the radio at .* is emulated"),
    ):
        radio.identity()


def test_a_read_from_a_stalled_board_times_out_and_the_next_works(emulate):
    boards = emulate("uca8", STILL | QUICK)
    with open_pair(boards) as pair:
        pair.snr_db(8)
        boards.inject("ms_radio", "stall", seconds=2)
        with pytest.raises(DeviceError, match=r"ms\.radio"):
            pair.snr_db()
        time.sleep(2)
        assert pair.snr_db() > 15
    assert boards.fired["stall"] == 1


def test_a_read_that_escapes_libiios_timeout_ends_at_our_own(emulate):
    """libiio 1359."""
    boards = emulate("uca8", STILL | QUICK)
    with open_pair(boards) as pair:
        pair.snr_db(8)
        boards.inject("ms_radio", "hang", seconds=30)
        with pytest.raises(DeviceError, match="did not come within device_timeout_s"):
            pair.snr_db()
        assert pair.snr_db() > 15
    assert boards.fired["hang"] == 1


def test_a_radio_on_usb_takes_one_client(emulate):
    boards = emulate("uca8", USB)
    with bare_radio(boards) as first, bare_radio(boards) as second:
        first.identity()
        with pytest.raises(BusyError, match="another program has it open"):
            second.identity()
        first.close()
        assert second.identity()["serial"] == boards.nodes["ms"].serial


def test_a_mute_that_timed_out_is_retried_on_usb(emulate):
    boards = emulate("uca8", USB | QUICK)
    with open_pair(boards) as pair:
        boards.inject("bs_radio", "late_reply", seconds=0.6)
        pair.tx.mute()
        assert (boards.fired["late_reply"], boards.transmitting) == (1, [])


def test_a_late_reply_never_answers_a_later_request(emulate):
    boards = emulate("uca8", QUICK)
    with bare_radio(boards) as radio:
        radio.configure(DIRECT)
        boards.inject("ms_radio", "late_reply", seconds=0.6)
        with pytest.raises(DeviceError):
            radio.configure(replace(DIRECT, gain_db=10))
        assert radio.configure(replace(DIRECT, gain_db=20)) == replace(DIRECT, gain_db=20)
    assert boards.fired["late_reply"] == 1


def test_samples_that_vanish_between_buffers_change_nothing(emulate):
    """libiio 888."""
    boards = emulate("uca8", STILL)
    with open_pair(boards) as pair:
        before_db = pair.snr_db(8)
        for gap_s in (0.00013, 0.0007, 0.0031):
            boards.inject("ms_radio", "drop_samples", gap_s)
            assert pair.snr_db() == pytest.approx(before_db, abs=1)
    assert boards.fired["drop_samples"] == 3


def test_gain_is_manual_is_read_back_and_is_checked_against_the_tuned_range(emulate):
    """SDRPlusPlus 1804."""
    boards = emulate("phaser")
    with bare_radio(boards) as radio:
        assert radio.configure(replace(DIRECT, gain_db=70.4)).gain_db == 70
        assert boards.nodes["ms"].radio.chips[0].gain_mode == ["manual"] * 2
        with pytest.raises(InputError, match="rx_gain_db is 70; this radio allows -10 to 62"):
            radio.configure(RadioSettings(5.8e9, 7.68e6, 70))


def test_a_setting_that_reads_back_differently_is_a_fault(emulated_boards):
    phy = emulated_boards.ports["ms_radio"].devices["ad9361-phy"]
    phy.channels[0].attributes["frequency"].write = lambda text: None
    with bare_radio(emulated_boards) as radio, pytest.raises(DeviceError, match="but reads 24"):
        radio.configure(replace(DIRECT, carrier_hz=1e9))


@pytest.mark.parametrize(
    ("change", "words"),
    [
        (
            {"carrier_hz": 5.8e9},
            r"frequency is 5800000000.0; this radio allows 3.25e\+08 to 3.8e\+09",
        ),
        ({"sample_rate_hz": 2e5}, "the sample rate is 200000.0; this radio allows 521000 to"),
    ],
)
def test_what_the_radio_cannot_do_stops_before_anything_is_set(emulated_boards, change, words):
    """urh 696 and sdrsharp-plutosdr 1."""
    with bare_radio(emulated_boards) as radio, pytest.raises(InputError, match=words):
        radio.configure(replace(DIRECT, **change))
    assert emulated_boards.nodes["ms"].radio.chips[0].rate_hz == 30_720_000


def test_a_rate_that_needs_the_fir_filter_gets_it(emulated_boards):
    """sdrsharp-plutosdr 1."""
    with bare_radio(emulated_boards) as radio:
        assert radio.configure(replace(DIRECT, sample_rate_hz=1e6)).sample_rate_hz == 1e6


@pytest.mark.parametrize("ppm", [25, -25])
def test_it_locks_with_the_worst_crystals_and_follows_them_as_they_warm(emulate, ppm):
    """SoapyPlutoSDR 51 and sdrsharp-plutosdr 2."""
    boards = emulate("uca8", STILL | {"sim.bs_clock_ppm": ppm, "sim.ms_clock_ppm": -ppm})
    with open_pair(boards) as pair:
        levels_db = []
        for drift_ppm in np.linspace(0, -ppm / 12, 100):
            boards.nodes["bs"].drift_ppm = drift_ppm
            levels_db.append(pair.snr_db(8))
        assert pair.tracker.cfo_subcarriers * 30e3 == pytest.approx(
            1e4 * (2 * ppm + drift_ppm), abs=1500
        )
    assert pair.tracker.acquisitions == 1
    assert min(levels_db) > 17


def test_a_measured_crystal_takes_its_error_away(emulate):
    crystals = {"bs.radio.crystal_hz": 40_000_320, "ms.radio.crystal_hz": 39_999_560}
    with open_pair(emulate("uca8", STILL | crystals)) as pair:
        pair.snr_db(8)
    # Only the external LOs' 19 ppm is left.
    assert pair.tracker.cfo_subcarriers * 30e3 == pytest.approx(19e-6 * 7.8e9, abs=500)


@pytest.mark.parametrize("profile", ["uca8", "phaser"])
def test_full_scale_is_2048_counts_and_clipping_is_flagged(emulate, profile):
    """SoapyPlutoSDR 14."""
    boards = emulate(profile, STILL | {"sim.full_power_dbm": 30, "ms.rx_gain_db": 50})
    with open_pair(boards) as pair:
        pair.ms_array.select(7)
        samples = pair.rx.capture(1280)
        assert np.abs(samples.view(np.float32)).max() == 1
        assert pair.tracker.measure(samples[None])[0][0] == "clipped"


def test_the_burst_reaches_the_converter_at_its_scale(emulated_boards):
    with open_pair(emulated_boards):
        sent = emulated_boards.nodes["bs"].radio.tx.samples(7.68e6)[0]
        np.testing.assert_allclose(sent, ssb.burst(1), atol=1e-3)


def test_the_transmitter_is_silent_until_it_transmits_and_keeps_to_its_cap(emulated_boards):
    bench, emulated = emulated_boards.bench, emulated_boards.nodes["bs"].radio
    with closing(hardware.radio_of(bench, "bs")) as radio:
        with pytest.raises(InputError, match=r"tx_gain_db is -9; allowed .* max_tx_gain_db"):
            radio.configure(radio_settings(bench, -9))
        assert radio.configure(radio_settings(bench, -10.1)).gain_db == -10.25
        assert (emulated.is_transmitting, emulated.chips[0].tx_gain_db) == (False, [-89.75])
        with pytest.raises(ValueError, match="full scale"):
            radio.transmit(np.full((1, 64), 1.01 + 0j))


def test_mute_works_on_a_connection_that_died_unnoticed(emulated_boards):
    with open_pair(emulated_boards) as pair:
        emulated_boards.inject("bs_radio", "disconnect")
        pair.tx.mute()
        assert emulated_boards.transmitting == []

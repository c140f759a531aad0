"""What other people's Pluto and Phaser scripts need of the emulator, through pyadi-iio."""

import adi
import iio
import numpy as np
import pytest

from testbed.emulator import adc_core, dac_core, used
from tests.emulator.clients import pyadi_radios

STATUS = 0x80000088
RATE_HZ = 4_096_000


@pytest.fixture
def connect(emulate):
    with pyadi_radios() as connect:
        yield connect


@pytest.fixture
def desk(emulate, connect):
    """A Pluto whose receiver is tuned to its own transmitter."""

    def start(changes=None):
        radio = connect(emulate("uca8", changes).uris["ms_radio"])
        radio.sample_rate, radio.rx_lo, radio.tx_lo = float(RATE_HZ), 10**9, 10**9
        radio.gain_control_mode_chan0 = "manual"
        radio.rx_hardwaregain_chan0, radio.rx_buffer_size = 40, 4096
        return radio

    return start


@pytest.fixture
def wall(mocker):
    """The wall clock of the FPGA's cores, which stands still until it is set."""
    clock = mocker.Mock(**{"monotonic.return_value": 0.0})
    for module in (adc_core, dac_core):
        mocker.patch.object(module, "time", clock)
    return clock.monotonic


def spectrum_dbfs(samples):
    window = np.hanning(len(samples))
    return 20 * np.log10(np.abs(np.fft.fft(samples * window)) / (2048 * window.sum()) + 1e-12)


def peak(radio, rate_hz=RATE_HZ):
    """The strongest line's frequency and level, in a new buffer."""
    radio.rx_destroy_buffer()
    levels_dbfs = spectrum_dbfs(np.atleast_2d(radio.rx()).sum(axis=0))
    return np.fft.fftfreq(len(levels_dbfs), 1 / rate_hz)[levels_dbfs.argmax()], levels_dbfs.max()


def wave(cycles_per_sample, count=4096):
    return 2**14 * np.exp(2j * np.pi * cycles_per_sample * np.arange(count))


@pytest.mark.parametrize("loss_db", [40, 60])
def test_a_radio_hears_its_own_tone_through_the_stated_loss(desk, loss_db):
    radio = desk({"emulator.own_tx_loss_db": loss_db})
    radio.dds_single_tone(500_000, 0.5)
    assert peak(radio) == pytest.approx((500e3, -6 - 10 - loss_db + 40), abs=0.2)
    assert np.sort(spectrum_dbfs(radio.rx()))[-40] < -75  # no spur, and nothing at DC
    radio.tx_lo += 200_000
    assert peak(radio)[0] == 700e3


def test_the_agc_holds_a_tone_between_its_thresholds(desk):
    radio = desk()
    radio.gain_control_mode_chan0 = "slow_attack"
    radio.dds_single_tone(500_000, 1)
    for radio.tx_hardwaregain_chan0 in (-30, -10):
        assert -12 < peak(radio)[1] < -10


def test_the_analog_filter_weakens_a_tone_beyond_its_bandwidth_and_does_not_remove_it(desk):
    radio = desk()
    radio.dds_single_tone(1_400_000, 0.5)
    levels_dbfs = []
    for radio.rx_rf_bandwidth in (18_000_000, 2_000_000, 1_000_000):
        levels_dbfs.append(peak(radio)[1])
    assert levels_dbfs == pytest.approx([-16, -19, -34], abs=0.3)


def test_the_fpga_divides_each_rate_by_eight(desk):
    radio = desk()
    radio.tx_cyclic_buffer = radio.tx_int8_filter_en = True
    radio.tx(wave(1 / 4))
    assert peak(radio)[0] == RATE_HZ / 32
    radio.rx_dec8_filter_en = True
    assert peak(radio, RATE_HZ / 8)[0] == RATE_HZ / 32
    radio.sample_rate = 2 * RATE_HZ
    assert (radio.rx_dec8_filter_en, radio.tx_int8_filter_en) == (True, True)
    with pytest.raises(OSError, match="Invalid argument"):
        radio._rxadc.find_channel("voltage0").attrs["sampling_frequency"].value = str(RATE_HZ)


def test_tones_come_back_when_a_buffer_is_freed(desk):
    radio = desk()
    radio.dds_single_tone(500_000, 0.5)
    radio.tx_cyclic_buffer = True
    radio.tx(wave(-1 / 16))
    assert peak(radio)[0] == -RATE_HZ / 16
    radio.tx_destroy_buffer()
    assert (peak(radio)[0], radio.dds_enabled[0]) == (500e3, "0")
    radio.disable_dds()
    assert peak(radio)[1] < -60


def test_blocks_that_play_once_are_heard_until_they_run_out(desk, wall):
    radio = desk()
    for _ in range(2):
        radio.tx(wave(1 / 8))
    wall.return_value = 0.0019
    assert (peak(radio)[0], radio._txdac.reg_read(STATUS)) == (RATE_HZ / 8, 0)
    wall.return_value = 0.0021
    assert (peak(radio)[1] < -60, radio._txdac.reg_read(STATUS)) == (True, 1)


def test_it_overflows_only_when_its_client_stays_away_for_longer_than_the_queue(desk, wall):
    radio, flags = desk(), []
    for wall.return_value in (0, 0.002, 0.004, 0.008):
        radio.rx()
        flags.append(radio._rxadc.reg_read(STATUS))
    radio._rxadc.reg_write(STATUS, 4)
    assert [*flags, radio._rxadc.reg_read(STATUS)] == [0, 0, 0, 4, 0]


def test_rssi_falls_as_the_input_rises(desk):
    radio = desk()
    radio.dds_single_tone(500_000, 0.5)
    rssi, readings = radio._ctrl.find_channel("voltage0").attrs["rssi"], []
    for radio.tx_hardwaregain_chan0 in (-30, -10):
        readings.append(rssi.value)
    assert readings == ["76.00 dB", "56.00 dB"]


def test_there_is_noise_at_the_lowest_gain_and_a_buffer_may_pass_32_mb(desk):
    radio = desk()
    radio.rx_hardwaregain_chan0 = -1
    assert np.count_nonzero(radio.rx()) > 2048
    radio.rx_destroy_buffer()
    radio.loopback = 1  # which is quick to emulate
    radio._rxadc.set_kernel_buffers_count(1)
    assert len(iio.Buffer(radio._rxadc, 9_000_000)) == 36_000_000


def test_a_filters_file_brings_its_rate_and_bandwidth_and_initialize_undoes_them(desk, tmp_path):
    radio, file = desk(), tmp_path / "filter.ftr"
    clocks = " ".join(str(15_360_000 * times) for times in (64, 16, 8, 4, 2, 1))
    header = f"TX 3 GAIN 0 INT 2\nRX 3 GAIN 0 DEC 2\nRTX {clocks}\nRRX {clocks}\nBWRX 9000000\n"
    file.write_text(header + "-7,7\n" * 32)
    radio.filter = str(file)
    assert (radio.sample_rate, radio.rx_rf_bandwidth) == (15_360_000, 9_000_000)
    assert radio._ctrl.attrs["filter_fir_config"].value == "FIR Rx: 32,2 Tx: 32,2"
    radio._ctrl.debug_attrs["initialize"].value = "1"
    assert (radio.sample_rate, radio.rx_lo) == (30_720_000, 2_400_000_000)


def test_a_tdd_engine_that_is_only_disabled_still_holds_the_receiver_up(emulated_boards, connect):
    radio = connect(emulated_boards.uris["ms_radio"])
    writes = [*used.ON_A_PLUTO["tdd"], ("iio-axi-tdd-0", "enable", "0")]
    used.apply_writes(emulated_boards.ports["ms_radio"].context, writes)
    with pytest.raises(TimeoutError):
        radio.rx()


def test_a_phaser_finds_an_hb100_at_its_frequency_and_angle(emulate, connect, mocker):
    mocker.patch("adi.cn0566.sleep")
    boards = emulate("phaser", {"emulator.hb100_hz": 10.525e9, "emulator.hb100_azimuth_deg": 20})
    radio = connect(boards.uris["ms_radio"], adi.ad9361)
    phaser = adi.CN0566(boards.uris["ms_array"], radio)
    phaser.configure("rx")
    phaser.set_all_gain(127)
    radio.sample_rate, radio.rx_lo = RATE_HZ, 2_200_000_000
    radio.gain_control_mode_chan0 = radio.gain_control_mode_chan1 = "manual"
    phaser.set_rx_hardwaregain(0)
    phaser.lo = 10.525e9 + 2.2e9 + 1e6
    found = {}
    for step_deg in range(-150, 180, 30):
        phaser.set_beam_phase_diff(step_deg)
        found[step_deg] = peak(radio)
    # 14 mm is 177 degrees at this frequency, and the radio's crystal is 11 ppm slow.
    assert max(found, key=lambda step_deg: found[step_deg][1]) == -60
    assert found[-60][0] == pytest.approx(1e6 - 11e-6 * 10.525e9, abs=4e3)
    assert -20 < found[-60][1] < -10

    phaser.set_beam_phase_diff(-60)
    phaser._gpios.gpio_vctrl_2 = 0  # only the transmit path's LO
    assert peak(radio)[1] == pytest.approx(found[-60][1], abs=0.5)
    phaser._gpios.gpio_vctrl_1 = 0
    assert peak(radio)[1] < -60

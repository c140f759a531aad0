"""The AD936x driver on stock and unlocked radios, and on those that other programs have used."""

import iio
import numpy as np
import pytest

import testbed
from testbed.core.bench_file import change_bench
from testbed.core.errors import DeviceError
from testbed.emulator import used
from testbed.emulator.iio import refuse
from tests.boards import STILL, open_pair

USED = {"emulator.start": "used"}
PHY = "ad9361-phy"
LEFTOVERS = {name: [*used.ON_A_RADIO["fir"], *writes] for name, writes in used.ON_A_PLUTO.items()}
LEFTOVERS |= used.ON_A_RADIO | {
    "asleep": used.ASLEEP,
    "pin_control": [(PHY, "ensm_mode", "pinctrl")],
    "test_noise": [(PHY, "DEBUG bist_prbs", "2")],
    "external_lo": [(PHY, f"OUTPUT altvoltage{number} external", "1") for number in (0, 1)],
}


def settings_of(radio):
    return {name: value for name, value in vars(radio.chips[0]).items() if name != "changes"}


@pytest.mark.parametrize(("radio_range", "bandwidth_hz"), [("stock", 20e6), ("unlocked", 30.72e6)])
def test_120_khz_works_whatever_bandwidth_the_chip_allows(emulate, radio_range, bandwidth_hz):
    boards = emulate("uca8", STILL | {"signal.scs_khz": 120, "emulator.radio_range": radio_range})
    with open_pair(boards) as pair:
        assert pair.snr_db(8) > 15
    assert boards.nodes["ms"].radio.chips[0].rx_bandwidth_hz == bandwidth_hz
    assert boards.nodes["bs"].radio.chips[0].tx_bandwidth_hz == bandwidth_hz


@pytest.mark.parametrize("leftover", LEFTOVERS)
def test_each_leftover_is_undone(emulate, leftover):
    boards = emulate("uca8", STILL | {"emulator.radio_range": "unlocked"})
    for name in ("bs_radio", "ms_radio"):
        used.apply_writes(boards.ports[name].context, LEFTOVERS[leftover])
    with open_pair(boards) as pair:
        assert pair.snr_db(8) > 17
        assert abs(pair.rx.capture(12_800).mean()) < 1e-3
    chip = boards.nodes["ms"].radio.chips[0]
    assert (chip.calibration, chip.crystal_hz, chip.tracks_quadrature) == ("auto", 40e6, True)


@pytest.mark.parametrize(("profile", "beam"), [("uca8", 8), ("phaser", 7)])
def test_used_boards_read_as_fresh_ones_do(emulate, profile, beam):
    levels_db = []
    for start in ("fresh", "used"):
        with open_pair(emulate(profile, STILL | {"emulator.start": start})) as pair:
            levels_db.append(np.mean([pair.snr_db(beam) for _ in range(5)]))
    assert levels_db[0] > 15
    assert levels_db[1] == pytest.approx(levels_db[0], abs=1)


def test_a_used_pluto_refuses_even_the_port_that_it_has(emulate):
    """libiio 894."""
    phy = iio.Context(emulate("uca8", USED).uris["bs_radio"]).find_device(PHY)
    port = phy.find_channel("voltage0").attrs["rf_port_select"]
    with pytest.raises(OSError, match="Invalid argument"):
        port.value = port.value


def test_off_silences_used_radios_though_one_is_asleep(emulate):
    boards = emulate("uca8", USED)
    assert np.abs(boards.nodes["bs"].radio.at_antenna_ports()).max() > 0.1
    assert boards.nodes["ms"].radio.chips[0].state == "sleep"
    assert testbed.off(boards.bench)["ok"]
    assert boards.transmitting == []
    assert boards.nodes["ms"].radio.chips[0].tx_gain_db == [-89.75]


def test_a_bs_that_loses_its_buffer_does_not_send_an_old_tone(emulate):
    boards = emulate("uca8", USED)
    radio = boards.nodes["bs"].radio
    with open_pair(boards) as pair:
        pair.tx.close()  # as a crash does
        assert (radio.tx.is_open, radio.is_transmitting) == (False, True)
        assert not radio.at_converters().any()


def test_a_mute_takes_five_requests_and_lowers_the_gain_with_the_first(emulated_boards, mocker):
    port, chip = emulated_boards.ports["ms_radio"], emulated_boards.nodes["ms"].radio.chips[0]
    with open_pair(emulated_boards) as pair:
        chip.tx_gain_db, gains_db = [0], []
        mocker.patch.object(port, "before_request", lambda: gains_db.append(chip.tx_gain_db[0]))
        pair.rx.mute()
        assert gains_db == [0] + [-89.75] * 4


@pytest.mark.parametrize("name", ["rf_bandwidth", "sampling_frequency", "gain_control_mode"])
def test_a_refusal_names_its_attribute(emulated_boards, name):
    def write(text):
        raise refuse()

    emulated_boards.ports["ms_radio"].devices[PHY].find(["INPUT", "voltage0", name]).write = write
    with (
        pytest.raises(DeviceError, match=rf"ms\.radio: .*{name}.*Invalid argument"),
        open_pair(emulated_boards),
    ):
        pass


def test_doctor_changes_nothing_on_a_used_radio(emulate):
    boards = emulate("uca8", USED)
    before = [settings_of(node.radio) for node in boards.nodes.values()]
    assert testbed.doctor(boards.bench)["ok"]
    assert [settings_of(node.radio) for node in boards.nodes.values()] == before


def test_doctor_finds_a_half_duplex_radio_and_a_crystal_out_of_reach(emulated_boards):
    half_duplex = [
        (PHY, "DEBUG adi,frequency-division-duplex-mode-enable", "0"),
        (PHY, "DEBUG initialize", "1"),
    ]
    used.apply_writes(emulated_boards.ports["bs_radio"].context, half_duplex)
    limits = emulated_boards.ports["ms_radio"].devices[PHY].attributes["xo_correction_available"]
    limits.read = lambda: "[39992159 1 40008159]"  # they are centred on each unit's own crystal
    bench = change_bench(emulated_boards.bench, {"ms.radio.crystal_hz": 39_992_000})
    failures = [each["detail"] for each in testbed.doctor(bench)["checks"] if not each["ok"]]
    assert len(failures) == 2
    assert "ensm_mode offers no fdd" in failures[0]
    assert "crystal_hz is 39992000; this radio allows 39992159 to 40008159" in failures[1]


def test_a_used_fmcomms5_sends_on_all_four_channels(emulate):
    digital = {"bs.beamforming": "digital", "bs.array": {"elements": 4}, "bs.board": {}}
    boards = emulate("uca8", STILL | USED | digital | {"bs.radio.channels": [0, 1, 2, 3]})
    with open_pair(boards) as pair:
        assert pair.snr_db(8) > 10
        assert np.abs(boards.nodes["bs"].radio.at_antenna_ports()).max(axis=1).min() > 0.01
    assert boards.transmitting == []

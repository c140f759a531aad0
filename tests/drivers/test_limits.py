"""What our drivers refuse whenever a bench is read, whatever its backend."""

import subprocess
import sys

import pytest

from testbed.core.errors import InputError
from tests.benches import bench_with


def chips(*changes):
    wired = ({"label": f"c{at}", "elements": [at], "address": at} for at in range(len(changes)))
    listed = [chip | change for chip, change in zip(wired, changes, strict=True)]
    return {"ms.array.elements": len(changes), "ms.board.chips": listed}


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"bs.max_tx_gain_db": -90}, "bs.max_tx_gain_db is -90; allowed -89.75 to 0"),
        ({"ms.rx_gain_db": 74}, "ms.rx_gain_db is 74; allowed -10 to 73"),
        ({"ms.rx_gain_db": float("inf")}, "ms.rx_gain_db is inf; allowed -10 to 73"),
        ({"ms.radio.channels": [0, 4]}, "ms.radio.channels.1 is 4; allowed 0 to 3"),
        ({"ms.radio.channels": [-1]}, "ms.radio.channels.0 is -1; allowed 0 to 3"),
        ({"ms.radio.crystal_hz": 40}, "crystal_hz is 40; allowed 39992000 to 40008000"),
        ({"ms.radio.uri": "serial:/dev/x"}, "ms.radio.uri is 'serial:/dev/x'; write it as"),
        ({"ms.radio.options.agc": True}, "agc is True; no such option: this driver has none"),
        ({"ms.converter.if_hz": 2.2}, "ms.converter.if_hz is 2.2; allowed 47000000 to 6000000000"),
        ({"ms.converter.synthesiser": "adf4195"}, "'adf4195'; did you mean adf4159?"),
        ({"ms.board.uri": "ip: "}, "ip:192.168.2.1 or serial:/dev/ttyACM0"),
        ({"ms.board.amplifiers.pa_off_v": -1}, "pa_off_v is -1; allowed -4.8 to -2"),
        ({"ms.board.amplifiers.lna_on_v": 1}, "lna_on_v is 1; allowed -4.8 to 0"),
        ({"ms.board": {"driver": "mine", "amplifiers": {"pa_on_v": 0}}}, "pa_on_v is 0; allowed"),
        ({"ms.board": {"pins": {"P": 1}, "amplifiers": {"supply_pin": "p"}}}, "remove p: only"),
        (chips({"select": 64}), "ms.board.chips.0.select is 64; allowed 0 to 63"),
        (chips({}, {"address": 4}), "ms.board.chips.1.address is 4; allowed 0 to 3"),
        (chips({"radio_channel": 4}), "ms.board.chips.0.radio_channel is 4; allowed 0 to 3"),
        (chips({"elements": [0, -1, -1, -1, -1]}), "a chip has 4 channels"),
        (chips({}, {"label": "C0"}), "give each chip its own label"),
        (chips({}, {"select": 1}), "select line 1 needs a chip at address 0"),
        ({"bs.radio.driver": "mine", "bs.max_tx_gain_db": 70}, "counts down from the radio's full"),
    ],
)
def test_a_setting_beyond_a_chips_limits_is_refused(changes, words):
    with pytest.raises(InputError) as refusal:
        bench_with(changes)
    assert words in str(refusal.value)


def test_another_radio_is_not_held_to_the_ad936xs_limits():
    radio = {"driver": "mine", "uri": "type=x410", "channels": [5], "options": {"any": 1}}
    bench = bench_with({"ms.radio": radio, "ms.rx_gain_db": 89, "ms.converter.if_hz": 7e9})
    assert (bench.ms.rx_gain_db, bench.ms.radio.uri) == (89, "type=x410")


def test_reading_a_bench_imports_no_code_that_talks_to_boards():
    script = "import sys, testbed; testbed.load_bench('phaser'); print(*sys.modules)"
    imported = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert "testbed.drivers.limits" in imported
    assert {"serial", "iio", "testbed.drivers.libiio"}.isdisjoint(imported)

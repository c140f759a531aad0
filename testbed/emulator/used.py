"""The settings that other programs leave behind on a radio and on a Phaser's host."""

from collections.abc import Iterable

from testbed.emulator.iio import IioContext
from testbed.emulator.radio import EmulatedRadio

# A device, a place on it in iiod's words, and what is written there.
Write = tuple[str, str, str]
_PHY = "ad9361-phy"
_DAC = "cf-ad9361-dds-core-lpc"
_TDD = "iio-axi-tdd-0"

ON_A_RADIO: dict[str, list[Write]] = {
    "fir": [
        (_PHY, "filter_fir_config", "RX 3 GAIN -6 DEC 4\nTX 3 GAIN 0 INT 4\n" + "9,9\n" * 128),
        (_PHY, "INPUT out voltage_filter_fir_en", "1"),
        (_PHY, "INPUT voltage0 sampling_frequency", "1000000"),
        (_PHY, "INPUT voltage0 rf_bandwidth", "200000"),
    ],
    "tones": [
        (_DAC, f"OUTPUT altvoltage{tone} {name}", value)
        for tone, phase in ((0, "90000"), (2, "0"))
        for name, value in (("frequency", "100000"), ("phase", phase), ("scale", "0.9"))
    ],
    "tracking": [
        (_PHY, f"INPUT voltage0 {kind}_tracking_en", "0")
        for kind in ("quadrature", "rf_dc_offset", "bb_dc_offset")
    ],
    "calibration": [(_PHY, "calib_mode", "manual")],
    "rx_lo": [(_PHY, "OUTPUT altvoltage0 powerdown", "1")],
    "loopback": [(_PHY, "DEBUG loopback", "1")],
    "test_tone": [(_PHY, "DEBUG bist_tone", "2 0 0 0")],
}
ON_A_PLUTO: dict[str, list[Write]] = {
    "crystal": [(_PHY, "xo_correction", "40007000")],
    "decimator": [("cf-ad9361-lpc", "INPUT voltage0 sampling_frequency", "125000")],
    "interpolator": [(_DAC, "OUTPUT voltage0 sampling_frequency", "125000")],
    "tdd": [
        (_TDD, "OUTPUT channel1 polarity", "0"),
        (_TDD, "OUTPUT channel2 polarity", "1"),
        (_TDD, "enable", "1"),
    ],
}
ASLEEP: list[Write] = [(_PHY, "ensm_mode", "sleep")]
ON_A_PHASER: list[Write] = [
    ("adf4159", "OUTPUT altvoltage0 ramp_mode", "continuous_triangular"),
    ("adf4159", "OUTPUT altvoltage0 powerdown", "1"),
    ("one-bit-adc-dac", "OUTPUT voltage6 raw", "1"),
    ("one-bit-adc-dac", "OUTPUT voltage7 raw", "1"),
]


def apply_writes(context: IioContext, writes: Iterable[Write]) -> None:
    """Write attributes directly, as an earlier client would have."""
    devices = {device.name: device for device in context.devices}
    for device, place, text in writes:
        write = devices[device].find(place.split()).write
        assert write
        write(text)


def use_radio(radio: EmulatedRadio, asleep: bool) -> None:
    """Leave every awkward setting on a radio at once, and perhaps put it to sleep."""
    context = radio.context()
    for writes in (ON_A_RADIO | (ON_A_PLUTO if radio.is_pluto else {})).values():
        apply_writes(context, writes)
    apply_writes(context, ASLEEP if asleep else [])
    radio.chips[0].refuses_present_port = True

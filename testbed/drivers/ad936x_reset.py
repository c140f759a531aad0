"""Undoes what other programs leave set on an AD936x radio. See docs/radios.md.

The kernel's own `initialize` would do some of this, but it puts the transmitter on the air.
"""

from typing import Any

from testbed.drivers.attributes import Attributes

_TRACKING = ("rf_dc_offset_tracking_en", "bb_dc_offset_tracking_en", "quadrature_tracking_en")
# A Pluto's TDD channels at power-on: its pin is low, RX may start, and TX is not held in reset.
_TDD_POLARITIES = {"channel0": 0, "channel1": 1, "channel2": 0}


def reset_transceiver(io: Attributes, phy: Any) -> None:
    """Return the chip's mode, self-tests, LOs, tracking loops and ports to their defaults."""
    io.restore(phy.attrs, "calib_mode", "auto")
    for name in ("loopback", "bist_prbs"):
        io.restore(phy.debug_attrs, name, 0)
    if "bist_tone" in phy.debug_attrs:
        io.write(phy.debug_attrs, "bist_tone", "0 0 0 0")
    rx_lo, tx_lo = (phy.find_channel(f"altvoltage{number}", True) for number in range(2))
    io.restore(rx_lo.attrs, "powerdown", 0)
    for lo in (rx_lo, tx_lo):
        io.restore(lo.attrs, "external", 0)
    io.set(phy.attrs, "ensm_mode", "fdd")  # it also reads fdd while pins control it
    for name in _TRACKING:
        io.restore(phy.find_channel("voltage0").attrs, name, 1)
    for side, port in (("rx", "A_BALANCED"), ("tx", "A")):
        # A board that locks its port is wired to that one, and may refuse any write.
        lock = f"adi,{side}-rf-port-input-select-lock-enable"
        if not (lock in phy.debug_attrs and io.number(phy.debug_attrs, lock)):
            io.restore(phy.find_channel("voltage0", side == "tx").attrs, "rf_port_select", port)


def reset_tdd_engine(io: Attributes, context: Any) -> None:
    """Turn off a Pluto's TDD engine, which can hold captures or the burst up.

    Disabling it is not enough. Its channels keep their polarity until it is next enabled.
    """
    tdd = context.find_device("iio-axi-tdd-0")
    if tdd is None or {channel.id for channel in tdd.channels} != set(_TDD_POLARITIES):
        return
    io.write(tdd.attrs, "enable", 0)
    for channel in tdd.channels:
        io.restore(channel.attrs, "enable", 0)
        io.restore(channel.attrs, "polarity", _TDD_POLARITIES[channel.id])
    io.write(tdd.attrs, "enable", 1)
    io.set(tdd.attrs, "enable", 0)


def zero_tones(io: Attributes, context: Any) -> None:
    """Set the tone generators' amplitudes to 0.

    Switching them off is not enough. They come back when a buffer is freed, as in a crash.
    """
    for device in context.devices:
        if (device.name or "").startswith("cf-ad9361-dds-core"):
            for channel in device.channels:
                if channel.id.startswith("altvoltage"):
                    io.write(channel.attrs, "scale", 0)


def bypass_fpga_filter(io: Attributes, data: Any, output: bool, rate_hz: float) -> None:
    """Turn off a Pluto's divide-by-8 filter, which stays on through changes of the rate."""
    attrs = data.find_channel("voltage0", output).attrs
    if "sampling_frequency" in attrs and io.number(attrs, "sampling_frequency") < rate_hz / 2:
        io.set(attrs, "sampling_frequency", round(rate_hz), tolerance=5)

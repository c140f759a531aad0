"""An AD936x radio: its transceivers and its FPGA's cores, as one IIO context."""

import math
from collections.abc import Callable
from functools import partial

import numpy as np

from testbed.core.interfaces import Complex
from testbed.emulator.ad9361 import Transceiver
from testbed.emulator.adc_core import AdcCore, Render
from testbed.emulator.dac_core import DacCore
from testbed.emulator.iio import (
    Attribute,
    Attributes,
    IioChannel,
    IioContext,
    IioDevice,
    parse_decimal,
    refuse,
)
from testbed.emulator.tdd import TddEngine
from testbed.sim.devices import FULL_SCALE

_LO_LEAKAGE = 1e-3  # of full scale
_RSSI_SAMPLES = 256


class EmulatedRadio:
    """A Pluto, with one or two signal paths, or an FMCOMMS5, with four.

    With more than one path, the chip is always unlocked.
    """

    def __init__(self, serial: str, paths: int, unlocked: bool, render: Render) -> None:
        self.paths = paths
        self._serial = serial
        self._render = render
        self.is_pluto = paths <= 2
        self._unlocked = unlocked or paths > 1
        per_chip = min(paths, 2)
        self.chips = [
            Transceiver(per_chip, self._unlocked, locks_ports=self.is_pluto)
            for _ in range(paths // per_chip)
        ]
        self._tdd = TddEngine()
        self.tx = DacCore(paths, self._chip_rate_hz)
        self._rx = AdcCore(render, self._chip_rate_hz, lambda: self._tdd.lets_rx_start)

    @property
    def changes(self) -> int:
        """A count that rises whenever a setting or the transmitted signal changes."""
        return self.tx.changes + self._tdd.changes + sum(chip.changes for chip in self.chips)

    @property
    def rate_hz(self) -> float:
        """The rate of the samples that a client receives."""
        return self._rx.rate_hz

    @property
    def is_transmitting(self) -> bool:
        """Whether any transmitter is on, even if it sends only its LO."""
        return any(chip.transmits for chip in self.chips)

    def at_converters(self) -> Complex:
        """Return one period of the digital signal, as paths x time at `tx.rate_hz`."""
        return self.tx.samples(self._tdd.lets_tx_run)

    def at_antenna_ports(self) -> Complex:
        """Return the same period after the TX gain. Even with nothing to send, the LO leaks."""
        gains = [
            10 ** (gain_db / 20) * (chip.transmits and chip.tx_port == "A")
            for chip in self.chips
            for gain_db in chip.tx_gain_db
        ]
        sent = self.at_converters() + np.float32(_LO_LEAKAGE)
        return sent * np.array(gains, np.float32)[:, None]

    def context(self) -> IioContext:
        """Build the IIO context that the radio serves."""
        lanes = range(2 * self.paths)
        rx = self._rx
        tx = self.tx
        rx_rate = self._filtered_rate(lambda: rx.decimation, rx.set_decimation)
        tx_rate = self._filtered_rate(lambda: tx.interpolation, tx.set_interpolation)
        inputs = [
            IioChannel(f"voltage{n}", False, rx_rate, lane=(n, "le:S12/16>>0")) for n in lanes
        ]
        outputs = [
            IioChannel(f"voltage{n}", True, tx_rate, lane=(n, "le:S16/16>>0")) for n in lanes
        ]
        tones = tx.tone_channels()
        rx_debug, tx_debug = ({"direct_reg_access": core.registers()} for core in (rx, tx))
        rx_name = "cf-ad9361-lpc" if self.is_pluto else "cf-ad9361-A"
        devices = [
            self.chips[0].device("ad9361-phy", partial(self._rssi_db, 0)),
            IioDevice("cf-ad9361-dds-core-lpc", outputs + tones[:8], {}, tx_debug, stream=tx),
            IioDevice(rx_name, inputs, {}, rx_debug, stream=rx),
        ]
        facts = {"hw_serial": self._serial, "fw_version": "v0.39"}
        if self.is_pluto:
            devices.append(self._tdd.device())
            chip = "AD9361" if self.paths > 1 else "AD9364" if self._unlocked else "AD9363A"
            facts["hw_model"] = f"Emulated PlutoSDR Rev.C ({chip})"
            facts["ad9361-phy,xo_correction"] = str(self.chips[0].crystal_hz)
        else:
            for number, tone in enumerate(tones[8:]):
                tone.id = f"altvoltage{number}"
            devices.append(self.chips[1].device("ad9361-phy-B", partial(self._rssi_db, 1)))
            devices += [IioDevice("cf-ad9361-dds-core-B", tones[8:]), IioDevice("cf-ad9361-B", [])]
            facts["hw_model"] = "Emulated FMCOMMS5"
        return IioContext(facts, devices)

    def _chip_rate_hz(self) -> int:
        return self.chips[0].rate_hz

    def _filtered_rate(
        self, factor: Callable[[], int], set_factor: Callable[[int], None]
    ) -> Attributes:
        """Make a core's sample rate attributes. A Pluto's FPGA can divide the chip's rate by 8."""
        if not self.is_pluto:
            return {"sampling_frequency": Attribute(self._chip_rate_hz)}

        def choose(text: str) -> None:
            rate_hz = int(parse_decimal(text))
            if rate_hz <= 0 or (chosen := round(self._chip_rate_hz() / rate_hz)) not in (1, 8):
                raise refuse()
            set_factor(chosen)

        return {
            "sampling_frequency": Attribute(lambda: self._chip_rate_hz() // factor(), choose),
            "sampling_frequency_available": Attribute(
                lambda: f"{self._chip_rate_hz()} {self._chip_rate_hz() // 8} "
            ),
        }

    def _rssi_db(self, chip: int, path: int) -> float:
        """Return how far the input is below what would reach full scale at 0 dB of gain."""
        counts = self._render([2 * chip + path], _RSSI_SAMPLES)
        power = max(2 * float(np.mean(counts**2)), 1) / FULL_SCALE**2
        return max(self.chips[chip].rx_gain_db[path] - 10 * math.log10(power), 0)

"""One node's boards, and the ports by which they are reached."""

import secrets
from pathlib import Path

import numpy as np

from testbed.core.board_config import Node
from testbed.core.config import Station
from testbed.core.emulator_config import Emulator
from testbed.core.interfaces import Complex
from testbed.core.sim_config import Sim
from testbed.emulator import used
from testbed.emulator.adar1000 import ChipSide
from testbed.emulator.adc_core import Render
from testbed.emulator.adf4159 import EmulatedSynthesiser
from testbed.emulator.array_board import ArrayBoard, Live
from testbed.emulator.array_host import ArrayHost
from testbed.emulator.bridge import BridgeFirmware
from testbed.emulator.iio import IioContext
from testbed.emulator.iiod import Iiod
from testbed.emulator.port import SharedTime
from testbed.emulator.radio import EmulatedRadio
from testbed.emulator.serial_port import SerialPort
from testbed.phy.phaser import lo_range_hz
from testbed.sim.imperfections import through_gain_stage


class EmulatedNode:
    """The radio, array and synthesiser of one node. `ports` holds their servers by name."""

    def __init__(
        self,
        node: Node,
        station: Station,
        settings: Emulator,
        sim: Sim,
        carrier_hz: float,
        render: Render,
        shared: SharedTime,
        links: Path,
    ) -> None:
        self.station = station
        self.serial = f"emulated{secrets.token_hex(12)}"
        self.drift_ppm = 0.0
        self._render = render
        self._carrier_hz = carrier_hz
        self._sim = sim
        self._node = node
        self._shared = shared
        self._is_unlocked = settings.radio_range == "unlocked"
        plan = station.converter
        self._pll_plan = plan if plan and plan.synthesiser == "adf4159" else None
        self.board: ArrayBoard | None = None
        if station.has_board:
            self.board = ArrayBoard(f"{node}_array", station, settings, shared.lock)
        self._host = ArrayHost(None, None)
        radio = station.radio
        is_on_usb = radio.uri.startswith("usb:") if radio.uri else bool(radio.serial)
        self.ports: dict[str, Iiod | SerialPort] = {
            f"{node}_radio": Iiod(self._power_radio, shared, settings, one_client=is_on_usb)
        }
        self.bridge: BridgeFirmware | None = None
        self._bridge_port: SerialPort | None = None
        if self.board and station.board.serial_port is not None:
            self.bridge = BridgeFirmware(self.board, shared.clock, settings)
            link = links / f"{node}_array"
            self._bridge_port = SerialPort(self.bridge, link, shared, settings)
            # A list is run at once, but must not be reported done before its capture is made.
            self._bridge_port.hold_replies(self._has_list, self._forget_list)
            self.ports[f"{node}_array"] = self._bridge_port
        elif self.board or self._pll_plan:
            self.ports[f"{node}_array"] = Iiod(self._power_host, shared, settings)
        if settings.start == "used":
            self._leave_used()

    @property
    def synthesiser(self) -> EmulatedSynthesiser | None:
        """The PLL that makes the mixer's LO, if the node has one."""
        return self._host.synthesiser

    @property
    def tx_path_is_on(self) -> bool:
        """Whether a Phaser's LO reaches its transmit mixer. Other mixers have no such switch."""
        return self._host.tx_path_is_on

    @property
    def inverts(self) -> bool:
        """Whether the mixer mirrors the spectrum, as it does with its LO above the carrier."""
        return bool(self.station.converter and self.station.converter.lo_side == "high")

    @property
    def clock_factor(self) -> float:
        """The radio's clock rate over its nominal rate, from its crystal setting and its drift.

        The simulator's own clock error comes on top of this.
        """
        return 40e6 / self.radio.chips[0].crystal_hz * (1 + 1e-6 * self.drift_ppm)

    @property
    def sample_rate_hz(self) -> float:
        """The rate at which the radio really samples."""
        return self.radio.rate_hz * self.clock_factor

    def take_timeline(self) -> list[tuple[float, Live]]:
        """Return and clear the chips' changes over time, if the bridge just ran a timed list."""
        if self._bridge_port is None or self.board is None:
            return []
        self._bridge_port.catch_up()
        with self._shared.lock:  # a list that came late may be running now
            timeline = self.board.timeline
            self.board.timeline = []
        return timeline

    def end_list(self) -> None:
        """Let the bridge report that its list is done, now that the capture has been made."""
        if self._bridge_port:
            self._bridge_port.release_replies()

    def _has_list(self) -> bool:
        return bool(self.board and self.board.timeline)

    def _forget_list(self) -> None:
        if self.board:
            self.board.timeline = []

    def at_antenna_hz(self, radio_hz: float) -> float:
        """Convert a frequency at the radio to the frequency on the air, through any mixer."""
        radio_hz *= self.clock_factor
        if (plan := self.station.converter) is None:
            return radio_hz
        lo_hz = plan.lo_hz(self._carrier_hz)
        if self.synthesiser:
            lo_hz = self.synthesiser.steady_hz * plan.lo_divider
        return lo_hz * (1 + 1e-6 * self.drift_ppm) + (-radio_hz if self.inverts else radio_hz)

    def weights(self, side: ChipSide, path: int, live: Live | None = None) -> Complex:
        """Return the gain between one radio path and each element, with the splitter's loss."""
        count = self.station.array.elements
        channels = self.station.radio.channels
        if self.board:
            used = {chip.radio_channel for chip in self.board.wiring}
            # Chips that name no channel of their own are on the one that the radio uses.
            wired = path - channels[0] if used == {0} else path
            made = through_gain_stage(self.board.weights(side, wired, live), self._sim)
            return made * np.float32((count / len(used)) ** -0.5)
        return np.array([channel == path for channel in channels[:count]], np.complex64)

    def _power_radio(self) -> IioContext:
        highest = max(self.station.radio.channels)
        paths = 1 if highest == 0 else 2 if highest == 1 else 4
        self.radio = EmulatedRadio(self.serial, paths, self._is_unlocked, self._render)
        return self.radio.context()

    def _power_host(self) -> IioContext:
        synthesiser = None
        if plan := self._pll_plan:
            low_hz, high_hz = lo_range_hz(plan, self.station.board)
            synthesiser = EmulatedSynthesiser(
                (low_hz / plan.lo_divider, high_hz / plan.lo_divider),
                lambda: self.ports[f"{self._node}_array"].faults,
                self._shared,
            )
        if self.board:
            self.board.power_on()
        self._host = ArrayHost(self.board, synthesiser)
        return self._host.context()

    def _leave_used(self) -> None:
        """Leave the BS's radio on the air, or the MS's asleep. A restart clears it all."""
        used.use_radio(self.radio, asleep=self._node == "ms")
        if self.board:
            self.board.leave_used()
        if self.synthesiser:
            used.apply_writes(self._host.context(), used.ON_A_PHASER)

"""The Linux host of an array: its ADAR1000s, its pins, and the Phaser's synthesiser and monitor."""

from testbed.emulator.adar1000_kernel import KernelDriver
from testbed.emulator.adf4159 import EmulatedSynthesiser
from testbed.emulator.array_board import ArrayBoard
from testbed.emulator.iio import (
    Attribute,
    IioChannel,
    IioContext,
    IioDevice,
    constant,
    parse_integer,
)
from testbed.phy.phaser import PHASER_TX_PIN

_PHASER_PINS = "DIV_S0 RX_LOAD TR DIV_S1 DIV_S2 DIV_MR VCTRL_1 VCTRL_2 TX_SW BURST"


class ArrayHost:
    """The IIO devices of an array's host. One with a synthesiser also has the Phaser's pins."""

    def __init__(self, board: ArrayBoard | None, synthesiser: EmulatedSynthesiser | None) -> None:
        self._board = board
        self.synthesiser = synthesiser
        self._pins_without_board: dict[str, int] = {}

    @property
    def tx_path_is_on(self) -> bool:
        """Whether the LO reaches the Phaser's transmit mixer."""
        return bool(self._levels().get(PHASER_TX_PIN.lower()))

    def context(self) -> IioContext:
        """Build the IIO context that the host serves."""
        board = self._board
        devices = []
        labels = _PHASER_PINS.split() if self.synthesiser else []
        if self.synthesiser:
            devices += [self.synthesiser.device(), _monitor()]
        if board:
            # On real hosts too, the order of devices says nothing about the order of chips.
            for chip in reversed(board.wiring):
                driver = KernelDriver(board.lines[chip.select], chip.address)
                devices.append(driver.device(chip.label))
            labels += [name.upper() for name in board.pins if name.upper() not in labels]
        devices += [self._pins(labels)] if labels else []
        return IioContext({"hw_carrier": "Emulated array host"}, devices)

    def _levels(self) -> dict[str, int]:
        return self._board.pins if self._board else self._pins_without_board

    def _pins(self, labels: list[str]) -> IioDevice:
        set_pin = self._board.set_pin if self._board else self._pins_without_board.__setitem__

        def pin(label: str) -> dict[str, Attribute]:
            name = label.lower()
            raw = Attribute(
                lambda: self._levels().get(name, 0),
                lambda text: set_pin(name, parse_integer(text, 0, 1)),
            )
            return {"label": constant(label), "raw": raw}

        channels = [IioChannel(f"voltage{at}", True, pin(label)) for at, label in enumerate(labels)]
        if self.synthesiser:
            muxout = {"label": constant("MUXOUT"), "raw": Attribute(self.synthesiser.muxout)}
            channels.append(IioChannel("voltage0", False, muxout))
        return IioDevice("one-bit-adc-dac", channels, label="gpios")


def _monitor() -> IioDevice:
    reading = {"raw": constant(1475), "scale": constant(0.610351562)}
    channels = [IioChannel(f"voltage{number}", False, reading) for number in range(8)]
    temperature = {"raw": constant(140), "mean_raw": constant(140), "scale": constant(250)}
    return IioDevice("ad7291", [*channels, IioChannel("temp0", False, temperature)])

"""The Linux host of an array: its ADAR1000s, its pins, and the Phaser's synthesiser and monitor."""

from collections.abc import Callable
from functools import partial

from testbed.emulator.adar1000_kernel import KernelDriver
from testbed.emulator.array_board import ArrayBoard
from testbed.emulator.iio import (
    Attribute,
    Channel,
    Context,
    Device,
    constant,
    one_of,
    stored,
    switch,
    whole,
)

_PHASER_PINS = "DIV_S0 RX_LOAD TR DIV_S1 DIV_S2 DIV_MR VCTRL_1 VCTRL_2 TX_SW BURST"
_RAMP_MODES = "disabled continuous_sawtooth continuous_triangular single_sawtooth_burst"
_RAMP_SETTINGS = (
    "phase txdata-trigger-delay-enable single-full-triangle-enable txdata-trigger-enable "
    "ramp-delay-enable delay-clk-sel-pfd-x-clk1-enable delay-start-enable delay-start-word "
    "clk-div-mode ramp-enable clk1-div clk2-timer-div muxout-select"
)


class Synthesiser:
    """An ADF4159. Its ramps are not emulated: while one is on, there is no usable LO."""

    def __init__(self) -> None:
        self.frequency_hz, self.is_off, self.ramp = 3_000_000_000, 0, "disabled"

    @property
    def steady_hz(self) -> int:
        return 0 if self.is_off or self.ramp != "disabled" else self.frequency_hz

    def device(self) -> Device:
        def setting(field: str, parse: Callable[[str], object]) -> Attribute:
            return Attribute(
                lambda: getattr(self, field), lambda text: setattr(self, field, parse(text))
            )

        attributes = {
            "frequency": setting("frequency_hz", partial(whole, low=0.5e9, high=13e9)),
            "powerdown": setting("is_off", lambda text: int(switch(text))),
            "ramp_mode": setting("ramp", partial(one_of, choices=_RAMP_MODES)),
            "ramp_mode_available": constant(_RAMP_MODES),
            **{
                f"frequency_deviation_{name}": stored(0, whole)
                for name in ("range", "step", "time")
            },
        }
        debug = {f"adi,{name}": stored(0) for name in _RAMP_SETTINGS.split()}
        return Device("adf4159", [Channel("altvoltage0", True, attributes)], {}, debug, "pll0")


def host_context(board: ArrayBoard | None, synthesiser: Synthesiser | None) -> Context:
    devices = []
    if synthesiser:
        devices += [synthesiser.device(), _monitor()]
    if board:
        # On real hosts too, the order of devices says nothing about the order of chips.
        for chip in reversed(board.wiring):
            devices.append(KernelDriver(board.lines[chip.select], chip.address).device(chip.label))
        pins = _PHASER_PINS.split() if synthesiser else []
        pins += [name.upper() for name in board.pins if name.upper() not in pins]
        devices += [_pins(board, pins)] if pins else []
    return Context({"hw_carrier": "Emulated array host"}, devices)


def _pins(board: ArrayBoard, labels: list[str]) -> Device:
    def pin(name: str) -> Attribute:
        return Attribute(
            lambda: board.pins.get(name, 0), lambda text: board.set_pin(name, whole(text, 0, 1))
        )

    channels = [
        Channel(f"voltage{number}", True, {"label": constant(label), "raw": pin(label.lower())})
        for number, label in enumerate(labels)
    ]
    channels.append(Channel("voltage0", False, {"label": constant("MUXOUT"), "raw": constant(1)}))
    return Device("one-bit-adc-dac", channels, label="gpios")


def _monitor() -> Device:
    reading = {"raw": constant(1475), "scale": constant(0.610351562)}
    channels = [Channel(f"voltage{number}", False, reading) for number in range(8)]
    temperature = {"raw": constant(140), "mean_raw": constant(140), "scale": constant(250)}
    return Device("ad7291", [*channels, Channel("temp0", False, temperature)])

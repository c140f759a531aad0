"""The tables of a bench file that describe boards. See docs/bench-file.md."""

from typing import Annotated, Literal, Self

from pydantic import Field, field_validator, model_validator

from testbed.core.section import AnyCase, Section, between, refuse

Node = Literal["bs", "ms"]
NODES: tuple[Node, Node] = ("bs", "ms")
PHASER_TX_PIN = "VCTRL_2"  # sends the LO to the transmit mixer
_ADF4159_RANGE_HZ = (0.5e9, 13e9)
# The Phaser's VCO is rated to 12.7 GHz, and ADI's own examples run it a little above that.
_PHASER_LO_RANGE_HZ = (10.5e9, 12.8e9)


def _check_uri(uri: str | None, *schemes: str) -> str | None:
    # Without a host, libiio would search the network and take whatever it found.
    if uri is not None:
        scheme, _, place = uri.partition(":")
        if scheme not in schemes or not (uri.isascii() and (place.strip() or scheme == "local")):
            examples = "ip:192.168.2.1" + (" or serial:/dev/ttyACM0" if "serial" in schemes else "")
            raise ValueError(f"write it as, for example, {examples}")
    return uri


class RadioConfig(Section):
    uri: str | None = None
    serial: str | None = Field(None, min_length=4)
    channels: tuple[Annotated[int, Field(ge=0, le=3)], ...] = Field((0,), min_length=1)
    crystal_hz: int | None = between(None, 39_992_000, 40_008_000)

    @field_validator("uri")
    @classmethod
    def _is_iio(cls, uri: str | None) -> str | None:
        return _check_uri(uri, "ip", "usb", "local")

    @field_validator("channels")
    @classmethod
    def _rise(cls, channels: tuple[int, ...]) -> tuple[int, ...]:
        if list(channels) != sorted(set(channels)):
            raise ValueError("list each channel once, in rising order")
        return channels


class Converter(Section):
    """A mixer between the radio and the array. An LO above the carrier inverts the spectrum."""

    if_hz: float = between(2.2e9, 47e6, 6e9)
    lo_side: Annotated[Literal["low", "high"], AnyCase] = "low"
    synthesiser: Annotated[Literal["manual", "adf4159"], AnyCase] = "manual"
    lo_divider: int = between(1, 1, 64)
    vco_range_hz: tuple[float, float] | None = None

    @field_validator("vco_range_hz")
    @classmethod
    def _rises(cls, range_hz: tuple[float, float] | None) -> tuple[float, float] | None:
        if range_hz and not 0 < range_hz[0] < range_hz[1]:
            raise ValueError("give the lowest LO and then the highest, such as [10.5e9, 12.8e9]")
        return range_hz

    def lo_range_hz(self, board: "Board") -> tuple[float, float]:
        """Where an ADF4159 can lock. A Phaser is known by its chips' labels."""
        low_hz, high_hz = (self.lo_divider * each for each in _ADF4159_RANGE_HZ)
        is_phaser = {chip.label.upper() for chip in board.chips or ()} == {"BEAM0", "BEAM1"}
        vco_hz = self.vco_range_hz or (_PHASER_LO_RANGE_HZ if is_phaser else (low_hz, high_hz))
        return max(low_hz, vco_hz[0]), min(high_hz, vco_hz[1])

    def lo_hz(self, carrier_hz: float) -> float:
        return carrier_hz + (self.if_hz if self.lo_side == "high" else -self.if_hz)


class ChipWiring(Section):
    """`elements` are those on its channels 0 to 3, and -1 marks an unused channel."""

    label: str
    elements: tuple[Annotated[int, Field(ge=-1, le=255)], ...] = Field(min_length=1, max_length=4)
    select: int = between(0, 0, 63)
    address: int = between(0, 0, 3)
    radio_channel: int = between(0, 0, 3)


class Amplifiers(Section):
    """External amplifiers whose gates the chips bias. 0 V on a powered gate destroys them."""

    pa_on_v: float = between(-1.1, -4.8, -0.6)
    pa_off_v: float = between(-2.5, -4.8, -2)
    lna_on_v: float | None = between(None, -4.8, 0)
    lna_off_v: float = between(-2, -4.8, 0)
    supply_pin: str | None = None


class Board(Section):
    driver: Annotated[str, AnyCase] = "adar1000"
    uri: str | None = None
    serial: str | None = None
    chips: tuple[ChipWiring, ...] | None = Field(None, min_length=1, max_length=256)
    phase_sign: Literal[1, -1] = 1
    beams_from: Annotated[Literal["ram", "registers"], AnyCase] = "ram"
    stepping: Annotated[Literal["timed", "single"], AnyCase] = "timed"
    pins: dict[str, Literal[0, 1]] = Field(default_factory=dict)
    amplifiers: Amplifiers | None = None
    options: dict[str, str | int | float | bool] = Field(default_factory=dict)

    def wiring(self, elements: int) -> tuple[ChipWiring, ...]:
        """By default the elements fill chips in order, and chips fill select lines."""
        return self.chips or tuple(
            ChipWiring(
                label=f"csb{first // 16 + 1}_chip{first // 4 % 4 + 1}",
                elements=tuple(range(first, min(first + 4, elements))),
                select=first // 16,
                address=first // 4 % 4,
            )
            for first in range(0, elements, 4)
        )

    @property
    def serial_port(self) -> str | None:
        return self.uri[7:] if self.uri and self.uri.startswith("serial:") else None

    @model_validator(mode="after")
    def _is_consistent(self) -> Self:
        if self.driver == "adar1000":
            try:
                _check_uri(self.uri, "ip", "usb", "local", "serial")
            except ValueError as error:
                raise refuse("uri", self.uri, str(error)) from None
        places = [(chip.select, chip.address) for chip in self.chips or ()]
        labels = [chip.label.lower() for chip in self.chips or ()]
        if len(set(places)) < len(places) or len(set(labels)) < len(labels):
            raise refuse("chips", labels, "give each chip its own label, and select or address")
        for select, _ in places:
            if (select, 0) not in places:
                remedy = f"select line {select} needs a chip at address 0, which addresses them all"
                raise refuse("chips", labels, remedy)
        supply = self.amplifiers and self.amplifiers.supply_pin
        if supply and supply.lower() in map(str.lower, self.pins):
            raise refuse("pins", self.pins, f"remove {supply}: only the bias sequence may drive it")
        return self

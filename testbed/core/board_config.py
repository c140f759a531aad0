"""The tables of a bench file that describe radios, mixers and arrays. See docs/bench-file.md.

This module gives their keys and types. What a chip can do is checked by its driver.
"""

from typing import Annotated, Literal

from pydantic import Field, field_validator

from testbed.core.section import AnyCase, Section, between

Node = Literal["bs", "ms"]
NODES: tuple[Node, Node] = ("bs", "ms")
Option = str | int | float | bool


class RadioConfig(Section):
    """`[bs.radio]` or `[ms.radio]`: the radio's driver, its address and the channels in use."""

    driver: Annotated[str, AnyCase] = "ad936x"
    uri: str | None = None
    serial: str | None = Field(None, min_length=4)
    channels: tuple[int, ...] = Field((0,), min_length=1, max_length=256)
    crystal_hz: int | None = None
    options: dict[str, Option] = Field(default_factory=dict)

    @field_validator("channels")
    @classmethod
    def _rise(cls, channels: tuple[int, ...]) -> tuple[int, ...]:
        if list(channels) != sorted(set(channels)):
            raise ValueError("list each channel once, in rising order")
        return channels


class Converter(Section):
    """A mixer between the radio and the array. An LO above the carrier inverts the spectrum."""

    if_hz: float = 2.2e9
    lo_side: Annotated[Literal["low", "high"], AnyCase] = "low"
    synthesiser: Annotated[str, AnyCase] = "manual"
    lo_divider: int = between(1, 1, 64)
    vco_range_hz: tuple[float, float] | None = None

    @field_validator("vco_range_hz")
    @classmethod
    def _rises(cls, range_hz: tuple[float, float] | None) -> tuple[float, float] | None:
        if range_hz and not 0 < range_hz[0] < range_hz[1]:
            raise ValueError("give the lowest LO and then the highest, such as [10.5e9, 12.8e9]")
        return range_hz

    def lo_hz(self, carrier_hz: float) -> float:
        """Return the frequency of the local oscillator (LO) that puts the IF at this carrier."""
        return carrier_hz + (self.if_hz if self.lo_side == "high" else -self.if_hz)


class ChipWiring(Section):
    """One chip of an array. `elements` are those on its channels, with -1 for an unused channel."""

    label: str
    elements: tuple[Annotated[int, Field(ge=-1, le=255)], ...] = Field(min_length=1, max_length=256)
    select: int = 0
    address: int = 0
    radio_channel: int = 0


class Amplifiers(Section):
    """External amplifiers whose gates the chips bias. 0 V on a powered gate destroys them."""

    pa_on_v: float = -1.1
    pa_off_v: float = -2.5
    lna_on_v: float | None = None
    lna_off_v: float = -2
    supply_pin: str | None = None


class Board(Section):
    """`[bs.board]` or `[ms.board]`: the array's driver, its address and its wiring."""

    driver: Annotated[str, AnyCase] = "adar1000"
    uri: str | None = None
    serial: str | None = None
    chips: tuple[ChipWiring, ...] | None = Field(None, min_length=1, max_length=256)
    phase_sign: Literal[1, -1] = 1
    beams_from: Annotated[Literal["ram", "registers"], AnyCase] = "ram"
    stepping: Annotated[Literal["timed", "single"], AnyCase] = "timed"
    pins: dict[str, Literal[0, 1]] = Field(default_factory=dict)
    amplifiers: Amplifiers | None = None
    options: dict[str, Option] = Field(default_factory=dict)

    def wiring(self, elements: int) -> tuple[ChipWiring, ...]:
        """Return `chips`, or its default: elements fill chips in order, and chips select lines."""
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
        """The port in a `serial:PORT` address, or None for any other address."""
        return self.uri[7:] if self.uri and self.uri.startswith("serial:") else None

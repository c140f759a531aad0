"""The `adar1000` array driver's limits and checks. adar1000.py talks to the chips."""

from collections.abc import Iterator, Sequence
from importlib import import_module

from typing_extensions import override

from testbed.core.board_config import Board, ChipWiring
from testbed.core.config import Station
from testbed.drivers.base import Driver, Problem, outside
from testbed.drivers.iio_address import uri_problems

_BAND_HZ = (8e9, 16e9)
_CHANNELS = 4
_CHIP_RANGES = {"select": (0, 63), "address": (0, 3), "radio_channel": (0, 3)}
# The bias converters reach -4.8 V. A power amplifier is destroyed by a gate near 0 V.
_GATE_RANGES_V = {
    "pa_on_v": (-4.8, -0.6),
    "pa_off_v": (-4.8, -2),
    "lna_on_v": (-4.8, 0),
    "lna_off_v": (-4.8, 0),
}


class Adar1000Driver(Driver):
    """Any number of ADAR1000s, behind a Linux host or the serial bridge.

    Reading any bench imports this module, so the code that talks to the chips is imported later.
    """

    default_options = None

    @classmethod
    @override
    def create(cls, name: str, station: Station, transmits: bool, timeout_s: float) -> object:
        from testbed.drivers.adar1000 import Adar1000Array
        from testbed.drivers.adar1000_fast import BridgedArray, HostedArray

        kind: type[Adar1000Array] = HostedArray
        if station.board.beams_from == "registers":  # staging and timed lists both fetch from RAM
            kind = Adar1000Array
        elif station.board.serial_port is not None:
            is_timed = station.board.stepping == "timed" and not transmits
            kind = BridgedArray if is_timed else Adar1000Array
        return kind(name, station, transmits, timeout_s)

    @classmethod
    @override
    def problems(cls, station: Station, transmits: bool, carrier_hz: float) -> Iterator[Problem]:
        if not _BAND_HZ[0] <= carrier_hz <= _BAND_HZ[1]:
            yield Problem("signal.carrier_hz", carrier_hz, "the ADAR1000 works from 8e9 to 16e9")

    @classmethod
    @override
    def address_problems(cls, station: Station) -> Iterator[Problem]:
        if not station.board.uri:
            remedy = "give the array's host (ip:HOST) or bridge (serial:PORT)"
            yield Problem("board.uri", None, remedy)

    @classmethod
    @override
    def libraries(cls) -> dict[str, str]:
        from testbed.drivers import libiio

        import_module("testbed.drivers.adar1000_fast")
        return libiio.versions()


def setting_problems(board: Board) -> Iterator[Problem]:
    """Check the address. `chips` and `amplifiers` describe ADAR1000s, whichever driver is named."""
    if board.driver == "adar1000":
        yield from uri_problems("board.uri", board.uri, or_serial=True)
    yield from _chip_problems(board.chips or ())
    if amplifiers := board.amplifiers:
        for gate, allowed_v in _GATE_RANGES_V.items():
            yield from outside(f"board.amplifiers.{gate}", getattr(amplifiers, gate), allowed_v)
        supply = amplifiers.supply_pin
        if supply and supply.lower() in map(str.lower, board.pins):
            remedy = f"remove {supply}: only the bias sequence may drive it"
            yield Problem("board.pins", board.pins, remedy)


def _chip_problems(chips: Sequence[ChipWiring]) -> Iterator[Problem]:
    for at, chip in enumerate(chips):
        for key, allowed in _CHIP_RANGES.items():
            yield from outside(f"board.chips.{at}.{key}", getattr(chip, key), allowed)
        if len(chip.elements) > _CHANNELS:
            remedy = f"a chip has {_CHANNELS} channels, so list at most that many"
            yield Problem(f"board.chips.{at}.elements", list(chip.elements), remedy)
    places = [(chip.select, chip.address) for chip in chips]
    labels = [chip.label.lower() for chip in chips]
    if len(set(places)) < len(places) or len(set(labels)) < len(labels):
        yield Problem("board.chips", labels, "give each chip its own label, and select or address")
    for select in sorted({select for select, _ in places if (select, 0) not in places}):
        remedy = f"select line {select} needs a chip at address 0, which addresses them all"
        yield Problem("board.chips", labels, remedy)

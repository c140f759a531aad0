"""The `adf4159` synthesiser driver's checks. adf4159.py talks to the chip."""

from collections.abc import Iterator
from importlib import import_module

from typing_extensions import override

from testbed.core.config import Station
from testbed.drivers.base import Driver, Problem
from testbed.phy.phaser import lo_range_hz


class Adf4159Driver(Driver):
    """An ADF4159 on the Linux host at `board.uri`, as on ADI's Phaser."""

    @classmethod
    @override
    def create(cls, name: str, station: Station, transmits: bool, timeout_s: float) -> object:
        from testbed.drivers.adf4159 import Adf4159

        return Adf4159(name, station.board.uri or "", timeout_s)

    @classmethod
    @override
    def problems(cls, station: Station, transmits: bool, carrier_hz: float) -> Iterator[Problem]:
        plan = station.converter
        assert plan, "a synthesiser is part of a converter"
        lo_hz = plan.lo_hz(carrier_hz)
        low_hz, high_hz = lo_range_hz(plan, station.board)
        if plan.if_hz < carrier_hz and not low_hz <= lo_hz <= high_hz:
            remedy = (
                f"that needs an LO of {lo_hz / 1e9:g} GHz, and the ADF4159 and its VCO lock from "
                f"{low_hz / 1e9:g} to {high_hz / 1e9:g} GHz; change it or the carrier, or correct "
                "lo_side, lo_divider or vco_range_hz"
            )
            yield Problem("converter.if_hz", plan.if_hz, remedy)
        if station.board.serial_port is not None:
            remedy = "the serial bridge cannot reach one, so use manual"
            yield Problem("converter.synthesiser", plan.synthesiser, remedy)

    @classmethod
    @override
    def address_problems(cls, station: Station) -> Iterator[Problem]:
        if not station.board.uri:
            yield Problem("board.uri", None, "give the address of the ADF4159's host (ip:HOST)")

    @classmethod
    @override
    def libraries(cls) -> dict[str, str]:
        from testbed.drivers import libiio

        import_module("testbed.drivers.adf4159")
        return libiio.versions()

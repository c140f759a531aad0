"""Wires the `sim` backend's devices into a BS."""

from collections.abc import Callable

from testbed.bench.calibration_tables import calibrated
from testbed.core.config import Bench
from testbed.nodes.base_station import BaseStation
from testbed.nodes.digital import DigitalArray
from testbed.phy import ssb
from testbed.sim.devices import SimArray, SimTransmitter


def base_station(bench: Bench) -> tuple[BaseStation, Callable[[], bytes]]:
    """The BS, and what it has on the air, which its replies carry to the MS's simulator."""
    if bench.bs.is_digital:
        radio = SimTransmitter(None)
        digital = DigitalArray(radio, bench.bs.array.elements)
        return BaseStation(bench, digital, calibrated(bench, "bs", radio, digital)), radio.emission
    array = SimArray(bench.bs.array, bench.sim)
    radio = SimTransmitter(array, ssb.burst(bench.signal.cell_id))
    return BaseStation(bench, radio, calibrated(bench, "bs", radio, array)), radio.emission

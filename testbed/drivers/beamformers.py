"""Finds the driver that `board.driver` names: one of ours, or another package's."""

from collections.abc import Callable
from importlib.metadata import entry_points

import numpy as np

from testbed.core import config
from testbed.core.devices import Beamformer, Identity
from testbed.core.errors import bad_value, choices_remedy
from testbed.core.interfaces import Complex
from testbed.drivers.adar1000 import Adar1000Array
from testbed.drivers.adar1000_fast import BridgedArray, HostedArray

ENTRY_POINTS = "testbed.beamformers"
# Called with a name for messages, the node's settings, whether it transmits, and a timeout.
Driver = Callable[[str, config.Station, bool, float], Beamformer]


class Antenna:
    """One antenna, with nothing to steer."""

    def __init__(self, *_: object) -> None:
        pass

    def identity(self) -> Identity:
        return {}

    def apply(self, weights: Complex) -> Complex:
        return np.ones(1, np.complex64)

    def _nothing(self, *_: object) -> None:
        pass

    load = select = go_safe = check = close = _nothing


def _adar1000(name: str, station: config.Station, transmits: bool, timeout_s: float) -> Beamformer:
    kind: type[Adar1000Array] = HostedArray
    if station.board.beams_from == "registers":  # staging and timed lists both fetch from RAM
        kind = Adar1000Array
    elif station.board.serial_port is not None:
        is_timed = station.board.stepping == "timed" and not transmits
        kind = BridgedArray if is_timed else Adar1000Array
    return kind(name, station, transmits, timeout_s)


def find_driver(name: str, driver: str) -> Driver:
    ours: dict[str, Driver] = {"adar1000": _adar1000, "none": Antenna}
    if driver in ours:
        return ours[driver]
    others = {point.name.lower(): point for point in entry_points(group=ENTRY_POINTS)}
    if driver not in others:
        raise bad_value(name, "driver", driver, choices_remedy(driver, [*ours, *others]))
    return others[driver].load()

"""The `none` array driver: one antenna."""

import numpy as np
from typing_extensions import override

from testbed.core.devices import Identity
from testbed.core.interfaces import Complex
from testbed.drivers.base import Driver


class Antenna(Driver):
    """A `Beamformer` of one element, which has nothing to steer or to switch off."""

    default_options = None

    @override
    def identity(self) -> Identity:
        return {}

    def apply(self, weights: Complex) -> Complex:
        """Return the only weight that an antenna has."""
        return np.ones(1, np.complex64)

    def _nothing(self, *_: object) -> None:
        pass

    load = select = go_safe = _nothing

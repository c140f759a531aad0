"""Keeps each node on what a script chose for it: a stored beam, an angle or weights."""

import numpy as np

from testbed.bench.session import Session
from testbed.core.board_config import NODES, Node
from testbed.core.devices import takes_weights
from testbed.core.errors import bad_value
from testbed.core.events import Steered
from testbed.core.interfaces import Complex, CorrectionAim
from testbed.core.readings import NO_BEAM, Pair
from testbed.link.messages import to_weights
from testbed.phy.arrays import Geometry, peak_norm
from testbed.phy.codebook import codebooks_of


class Steering:
    """`pair` is what `measure` and `capture` use. The BS must have been joined."""

    def __init__(self, session: Session) -> None:
        bench = session.backend.bench
        arrays = {node: bench.station(node).array for node in NODES}
        carrier_hz = bench.signal.carrier_hz
        self.pair = Pair(0, 0)
        self.codebooks = codebooks_of(bench)
        self._geometries = {node: Geometry.of(arrays[node], carrier_hz) for node in NODES}
        self._session = session

    def choose_beam(self, node: Node, beam: int) -> None:
        """Use a stored beam."""
        self.pair = self.pair._replace(**{node: beam})

    def choose_angle(self, node: Node, azimuth_deg: float, elevation_deg: float) -> None:
        """Point exactly there if the array takes weights, and otherwise use the nearest beam."""
        made = None
        if self._takes_weights(node):
            weights = peak_norm(self._geometries[node].steer(azimuth_deg, elevation_deg))
            made = self._apply(node, weights, "gain")
        else:
            self.choose_beam(node, self.codebooks[node].nearest(azimuth_deg, elevation_deg))
        self._journal(node, made, azimuth_deg, elevation_deg)

    def choose_weights(self, node: Node, weights: Complex, calibrated: bool) -> Complex:
        """Use these weights, and return them as the array made them."""
        if self._session.mobile and not self._takes_weights(node):
            bench = self._session.backend.bench
            remedy = "that array can only select its stored beams, so use steer"
            driver = bench.station(node).board.driver
            raise bad_value(bench.source, f"{node}.board.driver", driver, remedy)
        made = self._apply(node, weights, "shape" if calibrated else None)
        self._journal(node, made)
        return made

    def _takes_weights(self, node: Node) -> bool:
        if not self._session.backend.has_radios:
            return False
        mobile = self._session.mobile
        if node == "ms":
            return takes_weights(mobile.array)
        return mobile.devices["bs_array"].get("takes_weights") != "no"

    def _apply(self, node: Node, weights: Complex, aim: CorrectionAim | None) -> Complex:
        made = self._session.mobile.set_weights(node, weights, aim)
        self.choose_beam(node, NO_BEAM)
        return made.astype(np.complex64)

    def _journal(
        self,
        node: Node,
        made: Complex | None,
        azimuth_deg: float | None = None,
        elevation_deg: float | None = None,
    ) -> None:
        self._session.emit(
            Steered(
                time_s=self._session.backend.clock.now_s(),
                node=node,
                weights=None if made is None else to_weights(made),
                azimuth_deg=azimuth_deg,
                elevation_deg=elevation_deg,
            )
        )

"""Reads received power while one node tries arbitrary weights and the other holds a beam."""

from dataclasses import replace

import numpy as np

from testbed.core.board_config import Node
from testbed.core.config import Bench
from testbed.core.errors import TestbedError
from testbed.core.interfaces import Beamformer, Complex, Real, Receiver
from testbed.core.readings import Status
from testbed.nodes.mobile import Mobile
from testbed.nodes.remote_bs import RemoteBs
from testbed.nodes.terms import radio_settings
from testbed.phy.tracking import CAPTURE, Tracker

_GAIN_STEP_DB = 10
# While aiming, random phases must stay below this, to leave room for all elements adding up.
_AIMING_LIMIT = 10 ** (-30 / 10)
_AIMING_PATTERNS = 6


class PowerMeter:
    """Powers are against full scale at the bench's `rx_gain_db`, whatever the gain used."""

    def __init__(
        self,
        bench: Bench,
        node: Node,
        mobile: Mobile,
        radio: Receiver,
        array: Beamformer,
        bs: RemoteBs,
    ) -> None:
        self.probe_beam = 0
        self._bench, self._node, self._mobile = bench, node, mobile
        self._radio, self._array, self._bs = radio, array, bs
        self._nominal = self._settings = radio_settings(bench, bench.ms.rx_gain_db)
        self._tracker = Tracker(bench.signal.cell_id, bench.signal.max_cfo_subcarriers)
        self._heard = False

    def aim(self, rng: np.random.Generator, beam: int | None = None) -> int:
        """Settle the gain, and unless it is given find the other node's beam that is heard best."""
        bench, node = self._bench, self._node
        patterns = np.exp(
            2j * np.pi * rng.random((_AIMING_PATTERNS, bench.station(node).array.elements))
        )
        beams = range(bench.grid.bs_beams if node == "ms" else bench.grid.ms_beams)
        heard = {}
        for self.probe_beam in beams if beam is None else [beam]:
            heard[self.probe_beam] = self.powers(patterns, _AIMING_LIMIT)[1].mean()
        if not self._heard:
            raise TestbedError(
                "no PSS is heard on any beam; check the LOs and cables, or raise the gains"
            )
        self.probe_beam = max(heard, key=lambda each: heard[each])
        return self.probe_beam

    def powers(self, weights: Complex, limit: float = 1) -> tuple[Complex, Real]:
        while True:
            made, power, statuses = self._mobile.despite_faults(lambda: self._capture(weights))
            is_clipped, gain_db = "clipped" in statuses, self._settings.gain_db
            if gain_db <= 0 and is_clipped:
                raise TestbedError("the receiver clips even at 0 dB of gain; lower bs.tx_gain_db")
            if gain_db <= 0 or not (is_clipped or power.mean() > limit):
                self._heard = self._heard or "detected" in statuses
                return made, power * 10 ** ((self._nominal.gain_db - gain_db) / 10)
            self._settings = replace(self._settings, gain_db=max(gain_db - _GAIN_STEP_DB, 0))

    def _capture(self, weights: Complex) -> tuple[Complex, Real, list[Status]]:
        self._radio.configure(self._settings)
        made, captures = [], []
        for row in weights:
            if self._node == "ms":
                self._bs.select(self.probe_beam)
                made.append(self._array.apply(row))
            else:
                self._array.select(self.probe_beam)
                made.append(self._bs.apply(row))
            captures.append(self._radio.capture(CAPTURE))
        # A board that failed meanwhile would have its silence fitted as the array's.
        self._bs.confirm(self.probe_beam if self._node == "ms" else 0, verify=True)
        self._radio.check()
        self._array.check()
        return np.array(made), *self._tracker.powers(np.array(captures))

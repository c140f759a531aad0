"""Reads received power while one node tries arbitrary weights and the other holds a beam."""

from dataclasses import replace

import numpy as np

from testbed.core.board_config import Node
from testbed.core.config import Bench
from testbed.core.errors import TestbedError
from testbed.core.interfaces import Complex, Real
from testbed.core.readings import Status
from testbed.nodes.mobile import Mobile
from testbed.nodes.sampler import LONGEST_ROW
from testbed.nodes.terms import radio_settings
from testbed.phy.tracking import Tracker

_GAIN_STEP_DB = 10
# While aiming, random phases must stay below this, to leave room for all elements adding up.
_AIMING_LIMIT = 10 ** (-30 / 10)
_AIMING_PATTERNS = 6


class PowerMeter:
    """Powers are against full scale at the bench's `rx_gain_db`, whatever the gain used."""

    def __init__(self, bench: Bench, node: Node, mobile: Mobile) -> None:
        self.probe_beam = 0
        self._bench, self._node, self._mobile = bench, node, mobile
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
        sampler, bs = self._mobile.sampler, self._mobile.bs
        sampler.radio.configure(self._settings)
        if self._node == "ms":
            parts, together = [], LONGEST_ROW if sampler.has_lists else 1
            for first in range(0, len(weights), together):
                bs.ask(self.probe_beam)  # also keeps the BS from muting
                bs.wait()
                parts.append(sampler.on_patterns(weights[first : first + together]))
        else:
            sampler.array.select(self.probe_beam)
            parts = [(bs.apply(row)[None], sampler.capture()[None]) for row in weights]
        # A board that failed meanwhile would have its silence fitted as the array's.
        self._mobile.verify(self.probe_beam if self._node == "ms" else 0)
        made, captures = map(np.concatenate, zip(*parts, strict=True))
        return made, *self._tracker.powers(captures)

"""Reads received power while one node tries arbitrary weights and the other holds a beam."""

from functools import partial

import numpy as np

from testbed.core.array_config import Array
from testbed.core.board_config import Node
from testbed.core.config import Signal
from testbed.core.devices import takes_weights
from testbed.core.errors import TestbedError
from testbed.core.interfaces import Complex, Real
from testbed.core.readings import Status
from testbed.nodes.diagnosis import DAMAGED, silence_remedy
from testbed.nodes.mobile import Mobile
from testbed.nodes.retakes import RETAKES
from testbed.nodes.sampler import LONGEST_ROW
from testbed.nodes.stored_beams import no_weights_error
from testbed.phy.tracking import Measurement, Tracker

MEASURING = "calibrating it or measuring its patterns"
_GAIN_STEP_DB = 10
# While aiming, random phases must stay below this, to leave room for all elements adding up.
_AIMING_LIMIT = 10 ** (-30 / 10)
_AIMING_PATTERNS = 6


class PowerMeter:
    """Measures the power on weights that are given to `node`'s array.

    The other node is the probe, and stays on `probe_beam`. Powers are against full scale at the
    bench's `rx_gain_db`, whatever gain was used. `source` names the bench in errors.
    """

    def __init__(
        self, source: str, node: Node, array: Array, signal: Signal, mobile: Mobile
    ) -> None:
        if node == "ms" and not takes_weights(mobile.array):
            raise no_weights_error(source, node, MEASURING)
        self.probe_beam = 0
        self._source = source
        self._node = node
        self._mobile = mobile
        self._cell_id = signal.cell_id
        self._elements = array.elements
        self._backoff_db = 0.0
        self._tracker = Tracker(signal.cell_id, signal.max_cfo_subcarriers)
        self._heard = False
        self._other_cell_id: int | None = None

    def aim(self, rng: np.random.Generator, beam: int | None = None) -> int:
        """Choose the gain and return the probe's beam: `beam`, or else the one heard best."""
        patterns = np.exp(2j * np.pi * rng.random((_AIMING_PATTERNS, self._elements)))
        grid = self._mobile.grid
        beams = range(grid.bs_beams if self._node == "ms" else grid.ms_beams)
        heard = {}
        for self.probe_beam in beams if beam is None else [beam]:
            heard[self.probe_beam] = self.powers(patterns, _AIMING_LIMIT)[1].mean()
        if not self._heard:
            remedy = silence_remedy(self._cell_id, self._other_cell_id)
            raise TestbedError(f"no PSS is heard on any beam; {remedy}")
        self.probe_beam = max(heard, key=lambda each: heard[each])
        return self.probe_beam

    def powers(self, weights: Complex, limit: float = 1) -> tuple[Complex, Real]:
        """Return the rows of `weights` as quantised, and the power that was received on each.

        The gain is lowered until nothing clips and the mean power, as a share of full scale, is
        within `limit`. It is never raised again, so that a calibration changes it seldom.
        """
        gain = self._mobile.gain
        for backoff_db in gain.backoffs_db(_GAIN_STEP_DB, self._backoff_db):
            self._backoff_db = backoff_db
            made, measured = self._undamaged(weights)
            power = np.array([each.power for each in measured])
            statuses = _statuses(measured)
            is_loud = power.mean() > limit * 10 ** (backoff_db / 10)
            if "clipped" not in statuses and not is_loud:
                break
        if "clipped" in statuses:
            raise TestbedError(
                f"the receiver clips even at {gain.now_db:g} dB of gain; lower bs.tx_gain_db"
            )
        self._heard = self._heard or "detected" in statuses
        return made, power

    def _undamaged(self, weights: Complex) -> tuple[Complex, list[Measurement]]:
        despite_faults = self._mobile.despite_faults
        made, measured = despite_faults(partial(self._capture, weights))
        for _ in range(RETAKES):
            if not (again := [at for at, each in enumerate(measured) if each.status == "damaged"]):
                return made, measured
            _, retaken = despite_faults(partial(self._capture, weights[again]))
            for at, each in zip(again, retaken, strict=True):
                measured[at] = each
        if "damaged" in _statuses(measured):
            raise TestbedError(f"{RETAKES + 1} times in a row, {DAMAGED}")
        return made, measured

    def _capture(self, weights: Complex) -> tuple[Complex, list[Measurement]]:
        sampler, bs = self._mobile.sampler, self._mobile.bs
        backoff_db = self._mobile.gain.back_off(self._backoff_db)
        if self._node == "ms":
            parts, together = [], LONGEST_ROW if sampler.has_lists else 1
            for first in range(0, len(weights), together):
                bs.ask(self.probe_beam)  # also keeps the BS from muting
                bs.wait()
                parts.append(sampler.on_patterns(weights[first : first + together]))
        elif self._mobile.devices["bs_array"].get("takes_weights") == "no":
            raise no_weights_error(self._source, "bs", MEASURING)
        else:
            sampler.array.select(self.probe_beam)
            parts = [(bs.apply(row)[None], sampler.capture()[None]) for row in weights]
        # A board that failed meanwhile would have its silence fitted as the array's.
        self._mobile.verify(self.probe_beam if self._node == "ms" else 0)
        made, captures = map(np.concatenate, zip(*parts, strict=True))
        measured = self._tracker.measure(captures, backoff_db)
        others = (each.other_cell_id for each in measured if each.status == "other_cell")
        self._other_cell_id = next(others, self._other_cell_id)
        return made, measured


def _statuses(measured: list[Measurement]) -> set[Status]:
    return {each.status for each in measured}

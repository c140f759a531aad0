"""When a radio's block of samples is taken, what it loses, and how long it takes to arrive."""

import numpy as np

from testbed.core.emulator_config import Emulator
from testbed.core.interfaces import Real
from testbed.emulator.ether import Ether
from testbed.emulator.node import EmulatedNode
from testbed.emulator.port import Faults, SharedTime
from testbed.sim.clock import SimClock

_BYTES_A_SAMPLE = 4


class Captures:
    """Times a radio's captures.

    Half of a buffer's latency comes before its samples. The other half comes after them, with the
    time that their transfer takes.
    """

    def __init__(
        self, settings: Emulator, switch_s: float, seed: int, ether: Ether, shared: SharedTime
    ) -> None:
        self._settings = settings
        self._switch_s = switch_s
        self._ether = ether
        self._shared = shared
        self._rng = np.random.default_rng(seed)

    def take(
        self, bs: EmulatedNode, node: EmulatedNode, faults: Faults, paths: list[int], count: int
    ) -> Real:
        """Capture `count` samples at `node`, with its latency and any injected loss of samples."""
        shared = self._shared
        rate_hz = node.radio.rate_hz
        air_s = count / rate_hz
        half_s = self._settings.buffer_s / 2
        before_s = (faults.due("drop_samples") or 0) + half_s
        asked = shared.mark()
        start_s = shared.clock.now_s() + before_s
        shared.delay(before_s, asked)
        lost = round((faults.due("lose_samples") or 0) * rate_hz)
        timeline = node.take_timeline()
        with shared.lock:
            # A timeline is played from the time that was due. Otherwise it is the arrays as they
            # are now, however late that is, and what follows the samples is not cut short for it.
            taken = (asked[0] + before_s, start_s) if timeline else shared.mark()
            if isinstance(shared.clock, SimClock):
                shared.clock.wait_until(start_s + self._ether.air.probe_s(count, rate_hz))
                start_s += self._switch_s
            block = self._ether.counts(bs, node, faults, paths, start_s, count + lost, timeline)
        if lost:
            first = 2 * self._rng.integers(count // 4, 3 * count // 4 + 1)
            block = np.delete(block, slice(first, first + 2 * lost), axis=1)
        is_real_time = not isinstance(shared.clock, SimClock)
        if timeline:
            if is_real_time:
                shared.clock.wait_until(timeline[-1][0])
            node.end_list()
        bytes_per_s = self._settings.radio_bytes_per_s or np.inf
        after_s = half_s + _BYTES_A_SAMPLE * len(paths) * count / bytes_per_s
        if after_s or (timeline and is_real_time):
            shared.delay(air_s + after_s, taken)
        return block

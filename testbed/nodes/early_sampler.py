"""Switches to the next beam while the last one's samples are still on their way.

A capture returns some time after its last sample was taken, and a switch takes time to reach the
array. How early a switch may be sent is measured on the bench: the array is turned from a strong
beam to a weak one ever earlier, until the samples show it. Only part of that time is then used.
Every capture is checked against it once it has returned, and is taken again if it came late.
"""

import math
import time
from collections import deque
from collections.abc import Sequence
from functools import partial
from statistics import median
from typing import NamedTuple

import numpy as np
from typing_extensions import override

from testbed.core.devices import Receiver, Stager
from testbed.core.interfaces import Clock, Complex
from testbed.nodes.gain import Gain
from testbed.nodes.sampler import LONGEST_ROW, Sampler, Taken
from testbed.phy.burst_meter import CAPTURE
from testbed.phy.snr import energy
from testbed.phy.ssb import PERIOD

_TRUSTED = 0.65  # of the earliest time at which switches did no harm
_LEAST_GAIN_S = 0.3e-3  # a shorter overlap does not pay for its retakes
_SHORTEST_ROW = 8
_STRONG = 4.0  # times a weak beam's energy
_UNTOUCHED = 0.85  # of the strong beam's energy
_HALVINGS, _TRIALS = 4, 5  # of the time to search, and at each
_WAKE_S = 0.15e-3  # by which a sleep overruns
_RECENT = 32  # captures and switches, whose times are kept


class _Switched(NamedTuple):
    """A capture taken during a switch, and how long before it returned the switch was sent."""

    samples: Complex
    sent_s: float


class EarlySampler(Sampler):
    """A sampler that overlaps each change of beam with the end of the capture before.

    `overlap_s` is how long before a capture returns a switch may be sent. It is None until that has
    been measured, and 0 if it is too short to be worth using.
    """

    def __init__(self, radio: Receiver, array: Stager, gain: Gain, clock: Clock) -> None:
        super().__init__(radio, array, gain, clock)
        self.overlap_s: float | None = None
        self._stage = array.stage
        self._captures_s: deque[float] = deque(maxlen=_RECENT)
        self._returned_s = 0.0
        self._switches_s: deque[float] = deque(maxlen=_RECENT)

    @property
    @override
    def rows_to_a_block(self) -> int:
        return 4 if self.overlap_s else 1

    @override
    def capture(self, count: int = CAPTURE) -> Complex:
        asked_s = time.perf_counter()
        samples = super().capture(count)
        self._returned_s = time.perf_counter()
        self._captures_s.append(self._returned_s - asked_s)
        return samples

    def _one_by_one(self, beams: Sequence[int]) -> Taken:
        if self.overlap_s:
            return self._overlapping(beams, self.overlap_s)
        captures, times_s = super()._one_by_one(beams)
        # The first beams are surely in the chips' RAM, and so are the quickest to switch to.
        can_show = len(beams) >= _SHORTEST_ROW and max(beams) < LONGEST_ROW
        if self.overlap_s is None and self.is_sweeping and can_show:
            energies = energy(captures[:, :PERIOD])
            if energies.max() > _STRONG * energies.min():
                self._find_overlap(beams[int(energies.argmax())], beams[int(energies.argmin())])
        return captures, times_s

    def _overlapping(self, beams: Sequence[int], overlap_s: float) -> Taken:
        captures, times_s = np.empty((len(beams), CAPTURE), np.complex64), [0.0] * len(beams)
        # Late enough for nearly every capture to pass, and no earlier than gains anything.
        usual_s, slow_s = np.quantile(self._captures_s, [0.5, 0.9]).tolist()
        after_s = max(slow_s - overlap_s, usual_s - median(self._switches_s) - _WAKE_S)
        for at, beam in enumerate(beams):
            self.array.select(beam)
            times_s[at] = self._clock.now_s()
            if at + 1 < len(beams):
                captures[at], sent_s = self._switching(beams[at + 1], after_s)
                if sent_s <= overlap_s:
                    continue
                self.array.select(beam)
                times_s[at] = self._clock.now_s()
            captures[at] = self.capture()
        return captures, times_s

    def _switching(self, beam: int, after_s: float) -> _Switched:
        def switch(due_s: float) -> tuple[float, float]:
            self._stage(beam)
            time.sleep(max(due_s - time.perf_counter(), 0))
            sent_s = time.perf_counter()
            self.array.select(beam)
            return sent_s, time.perf_counter()

        due_s = time.perf_counter() + after_s
        samples, (sent_s, done_s) = self._capture_beside(partial(switch, due_s))
        self._switches_s.append(done_s - sent_s)
        return _Switched(samples, self._returned_s - sent_s)

    def _find_overlap(self, strong: int, weak: int) -> None:
        """Measure `overlap_s`. It stays unknown if the link changes meanwhile."""
        capture_s = median(self._captures_s)
        unseen_s = (CAPTURE - PERIOD) / self.gain.nominal.sample_rate_hz
        if capture_s < 3 * _LEAST_GAIN_S:
            self.overlap_s = 0
            return
        self.array.select(strong)
        least = _UNTOUCHED * _energy(self.capture())
        sent_s = self._earliest_harmless_s(strong, weak, least, capture_s) - unseen_s
        self.array.select(strong)
        is_steady = math.isclose(_UNTOUCHED * _energy(self.capture()), least, rel_tol=0.15)
        self.array.select(weak)
        if is_steady and _energy(self.capture()) < least / 2:
            # A switch that is slow on its way harmed nothing here, but a later one may be quick.
            overlap_s = min(_TRUSTED * sent_s, sent_s - median(self._switches_s) / 2)
            self.overlap_s = overlap_s if overlap_s > _LEAST_GAIN_S else 0

    def _earliest_harmless_s(self, strong: int, weak: int, least: float, capture_s: float) -> float:
        """Find by bisection how early a switch can be sent, and leave a capture `least` energy."""
        early_s, late_s, harmless_s, harmful_s = 0.0, capture_s, 0.0, math.inf
        for _ in range(_HALVINGS):
            after_s = (early_s + late_s) / 2
            trials = [self._trial(strong, weak, after_s) for _ in range(_TRIALS)]
            if touched := [each.sent_s for each in trials if _energy(each.samples) < least]:
                early_s, harmful_s = after_s, min(harmful_s, *touched)
            else:
                late_s, harmless_s = after_s, min(each.sent_s for each in trials)
        return min(harmless_s, harmful_s)

    def _trial(self, strong: int, weak: int, after_s: float) -> _Switched:
        self.array.select(strong)
        self._stage(weak)
        return self._switching(weak, after_s)


def _energy(capture: Complex) -> float:
    """Return the energy of one period, which holds the same burst wherever it starts."""
    return float(energy(capture[None, :PERIOD])[0])

"""Takes one capture on each of some MS beams or patterns, setting each from this computer."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from functools import partial
from typing import TypeVar

import numpy as np

from testbed.core.devices import Receiver, Stager, SteerableArray, takes_weights
from testbed.core.interfaces import Clock, Complex
from testbed.nodes.gain import Gain
from testbed.phy.burst_meter import CAPTURE

LONGEST_ROW = 32  # captures between two words with the BS
T = TypeVar("T")
Taken = tuple[Complex, list[float]]  # captures, and when each was taken


class Sampler:
    """Sets a beam, waits for a capture, and repeats. Its subclasses are faster ways to do so.

    A row is a list of MS beams that are captured while the BS stays on one beam.
    """

    def __init__(self, radio: Receiver, array: SteerableArray, gain: Gain, clock: Clock) -> None:
        self.radio = radio
        self.array = array
        self.gain = gain
        self._clock = clock
        self.contrast_db: float | None = None  # of the array's noise, where it was measured
        self._stager = array if isinstance(array, Stager) else None
        self._beside = ThreadPoolExecutor(1, "beside a capture")
        self.retakes = 0
        self.is_sweeping = False  # so that there is time to learn how to go faster

    @property
    def has_lists(self) -> bool:
        """Whether it can capture a whole row at once, for little more than one beam costs."""
        return False

    @property
    def rows_to_a_block(self) -> int:
        """How many rows to take between checks of the boards. Quick rows share one check."""
        return 1

    def finish_work(self) -> None:
        """Wait for work that Ctrl-C has left running, which may be using the array or the link."""
        self._beside.submit(lambda: None).result()

    def close(self) -> None:
        """Wait for any work that is still running, and stop the helper thread."""
        self._beside.shutdown()

    def prepare(self, beams: Sequence[int]) -> None:
        """Do what can be done for a row while the BS is still switching."""
        self.array.select(beams[0])

    def on_beams(self, beams: Sequence[int], meanwhile: Callable[[], None]) -> Taken | None:
        """Capture on each beam of a row, and call `meanwhile` as soon as the BS may switch.

        It returns None if the row failed, and must be set up and taken again.
        """
        taken = self._one_by_one(beams)
        meanwhile()
        return taken

    def _one_by_one(self, beams: Sequence[int]) -> Taken:
        captures, times_s = np.empty((len(beams), CAPTURE), np.complex64), []
        for at, beam in enumerate(beams):
            self.array.select(beam)
            times_s.append(self._clock.now_s())
            if self._stager and at + 1 < len(beams):
                captures[at], _ = self._capture_beside(partial(self._stager.stage, beams[at + 1]))
            else:
                captures[at] = self.capture()
        return captures, times_s

    def on_patterns(self, weights: Complex) -> tuple[Complex, Complex]:
        """Capture on each row of weights. Return the weights as quantised, and the captures."""
        array = self.array
        assert takes_weights(array), "the caller refuses an array that only selects beams"
        made, captures = zip(*((array.apply(row), self.capture()) for row in weights), strict=True)
        return np.array(made), np.array(captures)

    def capture(self, count: int = CAPTURE) -> Complex:
        """Take one capture on whatever beam is live."""
        return self.radio.capture(count)

    def _capture_beside(self, work: Callable[[], T], count: int = CAPTURE) -> tuple[Complex, T]:
        """Take a capture while `work` runs in another thread, and return both results."""
        working = self._beside.submit(work)
        try:
            samples = self.capture(count)
        finally:
            wait([working])
        return samples, working.result()

"""Takes a whole list of MS beams or patterns in one capture, while the bridge steps through it."""

from collections import deque
from collections.abc import Callable, Sequence
from statistics import median

import numpy as np
from typing_extensions import override

from testbed.core.devices import Receiver, Stepper
from testbed.core.events import Emit, Fault
from testbed.core.interfaces import Clock, Complex, Real
from testbed.nodes.contrast import LEAST_DB, measure_contrast
from testbed.nodes.gain import Gain
from testbed.nodes.sampler import Sampler, Taken
from testbed.phy.burst_meter import CAPTURE
from testbed.phy.markers import find_beams, pace_for

_SHORTEST = 4  # a shorter list does not pay for its slack
_TRIES, _REHEARSALS = 3, 5
# The capture and the list start over different cables, so there is slack at both ends.
_FIRST_SLACK_S, _LEAST_SLACK_S, _MOST_SLACK_S = 1.5e-3, 0.35e-3, 16e-3
# A new length costs a whole capture. So slack grows only at a second failure within this many
# lists, and shrinks only after this many without one.
_SOON, _STEADY = 4, 12
_SPARE_S = 0.4e-3  # a buffer this much too long is kept
_LEAST_LEAD_S = 0.75e-3  # for the bridge to prepare the longest list
_LEAST_NOISE = 0.1  # a fainter pattern could not be told from a gap
_LONGEST_REST = 256  # lists
_NO_CONTRAST = (
    "the array's noise is {:g} dB above the radio's and timed lists need {:g}, so beams are set "
    "one by one, which is slower; raise ms.rx_gain_db, or put an amplifier before the mixer"
)
_UNSEEN = (
    "the bridge's timed lists do not show in the samples, so beams are set one by one, which is "
    "slower; check the MS's USB cable and this computer's load"
)


class TimedSampler(Sampler):
    """Captures many beams in one buffer, between gaps in the array's noise.

    Making one measures that noise, so the BS must be silent, and may raise the receiver's gain. A
    list whose gaps are not all found is taken again, and in the end beam by beam.
    """

    def __init__(
        self, radio: Receiver, array: Stepper, gain: Gain, clock: Clock, emit: Emit
    ) -> None:
        super().__init__(radio, array, gain, clock)
        gain_db, self.contrast_db, self._least_gain_db = measure_contrast(radio, array, gain)
        gain.raise_to(gain_db)
        if self._least_gain_db is None:
            message = _NO_CONTRAST.format(self.contrast_db, LEAST_DB)
            emit(Fault(time_s=clock.now_s(), message=message))
        rate_hz = gain.nominal.sample_rate_hz
        self._stepper = array
        self._rate_hz = rate_hz
        self._emit = emit
        self._pace = pace_for(rate_hz)
        self._slot_s = 1.02 * sum(self._pace)
        self._slack_s = _FIRST_SLACK_S
        self._since_failure = _SOON
        self._starts_s: deque[float] = deque(maxlen=_STEADY)  # how late recent lists were
        self._buffer = self._tries = self._failures = self._resting = 0
        if self.has_lists:
            self._rehearse()

    @override
    def prepare(self, beams: Sequence[int]) -> None:
        if not self._is_worth_a_list(len(beams)):
            super().prepare(beams)

    @override
    def on_beams(self, beams: Sequence[int], meanwhile: Callable[[], None]) -> Taken | None:
        if self._is_worth_a_list(len(beams)):
            self._stepper.list_beams(beams)
            return self._take(len(beams), meanwhile)
        self._rest(len(beams))
        return super().on_beams(beams, meanwhile)

    @override
    def capture(self, count: int = CAPTURE) -> Complex:
        self._buffer = count
        return super().capture(count)

    @override
    def on_patterns(self, weights: Complex) -> tuple[Complex, Complex]:
        power = np.abs(weights) ** 2
        is_loud = (power.mean(axis=1) > _LEAST_NOISE * power.max(axis=1)).all()
        while is_loud and self._is_worth_a_list(len(weights)):
            made = self._stepper.list_patterns(weights)
            if taken := self._take(len(weights), lambda: None):
                return made, taken[0]
        self._rest(len(weights))
        return super().on_patterns(weights)

    @property
    @override
    def has_lists(self) -> bool:
        is_seen = self._least_gain_db is not None and self.gain.now_db >= self._least_gain_db
        return is_seen and not self._resting

    @property
    @override
    def rows_to_a_block(self) -> int:
        return 8 if self.has_lists else 1

    def _rehearse(self) -> None:
        """Learn how late lists start, on short lists for which a new buffer is cheap."""
        self._stepper.list_beams([0] * _SHORTEST)
        for _ in range(_REHEARSALS):
            if not self._try(_SHORTEST, lambda: None):
                self._slack_s = min(2 * self._slack_s, _MOST_SLACK_S)
        if self._starts_s:
            self._settle_slack()

    def _settle_slack(self) -> None:
        """Leave slack for the usual timing errors. A rare long delay is cheaper to retake."""
        misses_s = np.abs(np.array(self._starts_s) - self._late_s)
        self._slack_s = max(min(self._slack_s, 3 * float(np.median(misses_s))), _LEAST_SLACK_S)

    @property
    def _late_s(self) -> float:
        """How long after the capture starts a list does, with no lead."""
        return median(self._starts_s) if self._starts_s else 0

    def _is_worth_a_list(self, count: int) -> bool:
        return self.has_lists and count >= _SHORTEST

    def _rest(self, count: int) -> None:
        """Count down the rows that are taken beam by beam after lists have failed."""
        self._resting = max(self._resting - (count >= _SHORTEST), 0)

    def _take(self, count: int, meanwhile: Callable[[], None]) -> Taken | None:
        if taken := self._try(count, meanwhile):
            self._tries = self._failures = 0
            self._since_failure += 1
            if self._since_failure % _STEADY == 0:
                self._settle_slack()
            return taken
        if self._since_failure < _SOON or not self._starts_s:
            self._slack_s = min(2 * self._slack_s, _MOST_SLACK_S)
        self.retakes, self._tries, self._since_failure = self.retakes + 1, self._tries + 1, 0
        if self._tries == _TRIES:
            self._tries, self._failures = 0, self._failures + 1
            self._resting = min(4 ** (self._failures - 1), _LONGEST_REST)
            if self._failures == 2:
                self._emit(Fault(time_s=self._clock.now_s(), message=_UNSEEN))
        return None

    def _try(self, count: int, meanwhile: Callable[[], None]) -> Taken | None:
        def finish() -> Real:
            """Let the BS move on, as the list ends long before its samples have crossed USB."""
            switched_s = self._stepper.finish_list()
            meanwhile()
            return switched_s

        rate_hz, list_s = self._rate_hz, count * self._slot_s + self._pace.gap_s
        late_s = self._late_s
        needed_s = max(self._slack_s, late_s + _LEAST_LEAD_S) + list_s + self._slack_s
        if not -self._slack_s / 2 <= self._buffer / rate_hz - needed_s <= _SPARE_S:
            # A new buffer fills as soon as it is made, so its first samples would come too early.
            self.capture(64 * round(needed_s * rate_hz / 64))
        lead_s = max((self._buffer / rate_hz - list_s) / 2 - late_s, _LEAST_LEAD_S)
        self._stepper.start_list(lead_s, self._pace)
        start_s = self._clock.now_s()
        samples, switched_s = self._capture_beside(finish, self._buffer)
        self._slot_s = float(np.median(np.diff(switched_s[:, 0])))
        if (starts := find_beams(samples, switched_s, rate_hz)) is None:
            return None
        self._starts_s.append(float(starts[0] / rate_hz - switched_s[0, 1] - lead_s))
        captures = np.stack([samples[start : start + CAPTURE] for start in starts.tolist()])
        return captures, (start_s + starts / rate_hz).tolist()

"""The MS: turns pairs of beams into readings, knowing the channel only through its samples."""

import time
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import groupby
from typing import TypeVar, cast

import numpy as np

from testbed.core.board_config import Node
from testbed.core.config import Signal
from testbed.core.devices import Beamformer, Identity, SteerableArray
from testbed.core.errors import BenchError, LinkError, TestbedError
from testbed.core.events import Fault, Joined, Probes
from testbed.core.interfaces import Clock, Complex, CorrectionAim
from testbed.core.outbox import Outbox
from testbed.core.readings import NO_BEAM, Grid, Pair, Purpose, Reading
from testbed.core.stopwatch import Stopwatch
from testbed.nodes.diagnosis import FEED_REMEDY, Diagnosis
from testbed.nodes.remote_bs import RemoteBs
from testbed.nodes.retakes import retake_bad_readings
from testbed.nodes.sampler import LONGEST_ROW, Sampler, Taken
from testbed.nodes.weights import for_channels
from testbed.phy.burst_meter import CAPTURE
from testbed.phy.tracking import Measurement, Tracker

_SILENT_TRIES = 16  # in a search, before the boards are checked
_IN_A_HURRY: tuple[Purpose, ...] = ("access", "search", "look_back", "upkeep")
_RETRY_S = 0.1
T = TypeVar("T")
Row = Sequence[Pair]


class Mobile:
    """Takes readings, retakes spoilt ones, and rides out faults of the boards and the link.

    `array` is the sampler's, seen through its calibration table, with its codebook loaded.
    `faults` counts all that were logged, and `interruptions` those that took the bench away.
    """

    def __init__(
        self,
        grid: Grid,
        signal: Signal,
        rejoin_s: float,
        sampler: Sampler,
        array: SteerableArray,
        bs: RemoteBs,
        clock: Clock,
        outbox: Outbox,
    ) -> None:
        self.grid = grid
        self.sampler = sampler
        self.gain = sampler.gain
        self.array = array
        self.bs = bs
        self.watch = Stopwatch()
        self.probes = self.faults = self.interruptions = 0
        self.has_heard = False
        self.devices: dict[str, Identity] = {}
        self.on_captures: Callable[[Purpose, list[Reading], Complex, float], None] | None = None
        self._radio = sampler.radio
        self._clock = clock
        self._emit = outbox
        self._tracker = Tracker(signal.cell_id, signal.max_cfo_subcarriers)
        self._troubles: list[str] = []
        self._new_diagnosis = partial(Diagnosis, signal.cell_id, self._troubles.append)
        self.diagnosis = self._new_diagnosis()
        self._own_diagnosis = self._new_diagnosis()  # for pairs with NO_BEAM
        self._own_weights: Complex = np.zeros(0, np.complex64)  # what NO_BEAM means at the MS
        self._rejoin_s = rejoin_s
        self._dead_since_s: float | None = None
        self._joined = self._is_resuming = False
        self._serving = Pair(0, 0)

    @property
    def air_s(self) -> float:
        """The length of all probes' captures so far."""
        return self.probes * CAPTURE / self.gain.nominal.sample_rate_hz

    @property
    def longest_list(self) -> int:
        """How many pairs on one BS beam can share a capture."""
        return LONGEST_ROW if self.sampler.has_lists else 1

    def join(self) -> None:
        """Have the BS transmit. One that has muted while the MS was idle is started again."""
        self._is_resuming = self._joined and self.bs.may_have_muted
        self._joined = self._joined and not self._is_resuming
        self.despite_faults(lambda: None)

    def _join(self) -> None:
        if self._joined:
            return
        ours = {"ms_radio": self._radio.identity(), "ms_array": self.array.identity()}
        answer = self.bs.join(str(ours["ms_radio"].get("serial", "")))
        self._joined, self.devices = True, (answer.devices or {}) | ours
        if self._is_resuming:  # the journal of a simulated run must not depend on wall time
            self._is_resuming = False
            return
        self._emit(
            Joined(
                time_s=self._clock.now_s(),
                tx_gain_db=answer.tx_gain_db or 0,
                rx_gain_db=self.gain.nominal.gain_db,
                devices=self.devices,
            )
        )

    def leave(self) -> None:
        """Silence the BS until the next `join` or probe."""
        self._joined = self._is_resuming = False
        self.bs.leave()

    def abandon(self) -> None:
        """Silence the BS after an error, which may have come in the middle of a probe or a join."""
        self.sampler.finish_work()
        self.leave()

    def serve(self, pair: Pair) -> None:
        """Put both ends on `pair`, and leave them there."""
        self._serving = pair
        self.despite_faults(partial(self._select, pair))

    def set_weights(self, node: Node, weights: Complex, aim: CorrectionAim | None) -> Complex:
        """Put a node on these weights, which NO_BEAM then stands for. Returns them as made."""
        self._own_diagnosis = self._new_diagnosis()  # other weights have other noise and signal
        if node == "bs":
            return self.despite_faults(partial(self.bs.apply, weights, aim))
        self._own_weights = for_channels(self.array, weights, aim)
        return self.despite_faults(partial(cast(Beamformer, self.array).apply, self._own_weights))

    def samples(self, pair: Pair, count: int) -> Complex:
        """Capture `count` consecutive samples on `pair`, at the bench's own gain."""

        def capture() -> Complex:
            self.gain.back_off(0)
            self._select(pair)
            samples = self.sampler.capture(count)
            self.verify(pair.bs)  # or the silence of a failed board would pass for data
            return samples

        return self.despite_faults(capture)

    def _select(self, pair: Pair) -> None:
        self.bs.ask(pair.bs)
        if pair.ms == NO_BEAM:
            cast(Beamformer, self.array).apply(self._own_weights)
        else:
            self.array.select(pair.ms)
        self._await_bs()

    def probe(self, pairs: Sequence[Pair], purpose: Purpose) -> list[Reading]:
        """Take one reading of each pair, in order. A pair with NO_BEAM must be probed alone."""
        if len(pairs) == 1:
            return self._read([pairs], purpose)
        rows, readings = list(_rows(pairs)), list[Reading]()
        done = 0
        while block := rows[done : done + self.sampler.rows_to_a_block]:
            readings += self._read(block, purpose)
            done += len(block)
        return readings

    def verify(self, bs_beam: int) -> None:
        """Raise BenchError unless every board holds its settings. Both ends check at once."""
        self.bs.ask(bs_beam, verify=True)
        self._radio.check()
        self.array.check()
        self.bs.wait()

    def despite_faults(self, work: Callable[[], T]) -> T:
        """Log any fault and do `work` again, until the bench has been down for `rejoin_s`."""
        give_up_s, has_board_failed = None, False
        while True:
            try:
                self.bs.heed_off()
                self._join()
                if has_board_failed:  # setting the radio up again must not delay a reading
                    self.sampler.capture()
                return work()
            except BenchError as error:
                self.bs.heed_off()
                if isinstance(error, LinkError) and not self._joined:
                    raise  # joining has waited for `rejoin_s` already
                if give_up_s is None:
                    give_up_s = time.monotonic() + self._rejoin_s
                    self.faults += 1
                    self.interruptions += 1
                    withdrawn = self._emit.withdraw()
                    self.probes -= sum(len(e.ms) for e in withdrawn if isinstance(e, Probes))
                    self._emit(Fault(time_s=self._clock.now_s(), message=str(error)))
                elif time.monotonic() > give_up_s:
                    raise
                else:
                    time.sleep(_RETRY_S)
                has_board_failed = not isinstance(error, LinkError)
                self._joined = self._joined and has_board_failed

    def _read(self, rows: Sequence[Row], purpose: Purpose) -> list[Reading]:
        """One reading for each pair, retaken where that can mend it."""

        def retake(pairs: Sequence[Pair], backoff_db: float) -> list[Reading]:
            return self._measure(list(_rows(pairs)), purpose, backoff_db)

        readings = self._measure(rows, purpose, 0)
        retake_bad_readings(readings, retake, self.gain)
        self._mind_the_feed(readings[-1])
        return readings

    def _mind_the_feed(self, last: Reading) -> None:
        """A feed that is dead is waited for as long as a board that is away."""
        if last.status != "dead_feed":
            self._dead_since_s = None
        elif self._dead_since_s is None:
            self._dead_since_s = last.time_s
            self.interruptions += 1
        elif last.time_s - self._dead_since_s > self._rejoin_s:
            raise TestbedError(
                f"the MS has heard neither a PSS nor its array's noise for {self._rejoin_s:g} s; "
                + FEED_REMEDY
            )

    def _measure(self, rows: Sequence[Row], purpose: Purpose, backoff_db: float) -> list[Reading]:
        readings = []
        for row, captures in self.despite_faults(partial(self._capture, rows, purpose, backoff_db)):
            if self.on_captures:
                self.on_captures(purpose, row, captures, self.gain.nominal.gain_db - backoff_db)
            self.probes += len(row)
            self.has_heard = self.has_heard or any(each.snr_db is not None for each in row)
            is_provisional = row[-1].snr_db is None and not self._checks_silence(purpose)
            self._emit.later(partial(Probes.of, purpose, row), is_provisional)
            readings += row
        while self._troubles:
            self.faults += 1
            self._emit(Fault(time_s=self._clock.now_s(), message=self._troubles.pop(0)))
        if purpose != "monitor" and purpose not in _IN_A_HURRY:
            self._emit.flush()
        return readings

    def _capture(
        self, rows: Sequence[Row], purpose: Purpose, backoff_db: float
    ) -> list[tuple[list[Reading], Complex]]:
        backoff_db = self.gain.back_off(backoff_db)
        self.sampler.is_sweeping = purpose == "sweep" or (purpose == "script" and len(rows[0]) > 1)
        taken: list[tuple[list[Reading], Complex]] = []
        unmeasured: list[tuple[Row, Taken]] = []

        def measure() -> None:
            if unmeasured:
                row, (captures, times_s) = unmeasured.pop()
                measured = self._tracker.measure(captures, backoff_db)
                taken.append((list(map(self._reading, row, times_s, measured)), captures))

        def move_on(following: Sequence[Row]) -> None:
            """The BS switches, and the row before is measured, while this one's samples come."""
            if following:
                self.bs.ask(following[0][0].bs)
            measure()

        for at, row in enumerate(rows):
            unmeasured.append((row, self._take_row(row, partial(move_on, rows[at + 1 :]))))
        measure()
        self.watch.lap("capture")
        readings = taken[-1][0]
        if purpose == "check":
            self.array.select(self._serving.ms)  # the link need not wait for them
            self.verify(self._serving.bs)
        elif readings[-1].snr_db is None and self._checks_silence(purpose):
            self.verify(rows[-1][0].bs)
            self.watch.lap("capture")
        return taken

    def _take_row(self, row: Row, meanwhile: Callable[[], None]) -> Taken:
        if row[0].ms == NO_BEAM:
            self._select(row[0])
            time_s = self._clock.now_s()
            return self.sampler.capture()[None], [time_s]
        beams, taken = [pair.ms for pair in row], None
        while taken is None:
            self.bs.ask(row[0].bs)
            self.sampler.prepare(beams)
            # A PSS names no beam. Its beam is known because the BS acknowledged it beforehand.
            self._await_bs()
            taken = self.sampler.on_beams(beams, meanwhile)
            self.watch.lap("capture")
        return taken

    def _reading(self, pair: Pair, time_s: float, measured: Measurement) -> Reading:
        diagnosis = self._own_diagnosis if NO_BEAM in pair else self.diagnosis
        status = diagnosis.status(pair, measured, time_s)
        if status == "damaged":
            return Reading(pair, round(time_s, 6), status, None)
        return Reading(pair, round(time_s, 6), status, measured.snr_db, measured.power_dbfs)

    def _checks_silence(self, purpose: Purpose) -> bool:
        """Tell whether to check the boards after a silent reading, which could be their fault.

        A search mostly skips those round trips. Its silent readings stay provisional until a PSS
        or a check follows. If a board has failed, they are withdrawn and the trigger is a fault.
        """
        return purpose not in _IN_A_HURRY or self._emit.provisional >= _SILENT_TRIES

    def _await_bs(self) -> None:
        self.watch.lap("switching")
        self.bs.wait()
        self.watch.lap("signalling")


def _rows(pairs: Sequence[Pair]) -> Iterator[Row]:
    """Runs of pairs that share a BS beam."""
    for _, run in groupby(pairs, key=lambda pair: pair.bs):
        row = list(run)
        yield from (row[first : first + LONGEST_ROW] for first in range(0, len(row), LONGEST_ROW))

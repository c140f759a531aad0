"""The MS: turns pairs of beams into readings, knowing the channel only through its samples."""

import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import groupby
from typing import TypeVar

from testbed.core.config import Bench
from testbed.core.errors import BenchError, LinkError
from testbed.core.events import Fault, Joined, Probes, SweepStarted
from testbed.core.interfaces import Beamformer, Clock, Complex, Identity
from testbed.core.outbox import Outbox
from testbed.core.readings import Pair, Purpose, Reading
from testbed.core.stopwatch import Stopwatch
from testbed.nodes.remote_bs import RemoteBs
from testbed.nodes.sampler import LONGEST_ROW, Sampler
from testbed.nodes.terms import radio_settings
from testbed.phy.tracking import CAPTURE, Tracker

_LISTS_TO_A_BLOCK = 8  # checking the boards would take longer than one list does
_SILENT_TRIES = 16  # in a search, before the boards are checked
_RETRY_S = 0.1
_CLIPPED_STEP_DB, _LOWEST_GAIN_DB = 15, 0
T = TypeVar("T")
Row = Sequence[Pair]


class Mobile:
    """`array` has its codebook loaded. It is the sampler's, seen through its calibration."""

    def __init__(
        self,
        bench: Bench,
        sampler: Sampler,
        array: Beamformer,
        bs: RemoteBs,
        clock: Clock,
        outbox: Outbox,
    ) -> None:
        self.grid, self.sampler, self.bs, self.watch = bench.grid, sampler, bs, Stopwatch()
        self.probes = self.faults = 0
        self.devices: dict[str, Identity] = {}
        self._radio, self._array, self._clock, self._emit = sampler.radio, array, clock, outbox
        self._tracker = Tracker(bench.signal.cell_id, bench.signal.max_cfo_subcarriers)
        self._settings = self._radio.configure(radio_settings(bench, bench.ms.rx_gain_db))
        self._gain_db, self._rejoin_s = self._settings.gain_db, bench.link.rejoin_s
        self.on_captures: Callable[[Purpose, list[Reading], Complex, float], None] | None = None
        self._joined = False
        self._serving = Pair(0, 0)

    @property
    def air_s(self) -> float:
        return self.probes * CAPTURE / self._settings.sample_rate_hz

    def join(self) -> None:
        ours = {"ms_radio": self._radio.identity(), "ms_array": self._array.identity()}
        answer = self.bs.join(str(ours["ms_radio"].get("serial", "")))
        self._joined, self.devices = True, (answer.devices or {}) | ours
        self._emit(
            Joined(
                time_s=self._clock.now_s(),
                tx_gain_db=answer.tx_gain_db or 0,
                rx_gain_db=self._settings.gain_db,
                devices=self.devices,
            )
        )

    def leave(self) -> None:
        self._joined = False
        self.bs.leave()

    def serve(self, pair: Pair) -> None:
        def select() -> None:
            self.bs.ask(pair.bs)
            self._array.select(pair.ms)
            self._await_bs()

        self._serving = pair
        self.despite_faults(select)

    def probe(self, pairs: Sequence[Pair], purpose: Purpose) -> list[Reading]:
        if purpose == "sweep":
            self._emit(SweepStarted(time_s=self._clock.now_s(), pairs=len(pairs)))
        if len(pairs) == 1:
            return self._unclipped([pairs], purpose)
        rows, readings = list(_rows(pairs)), list[Reading]()
        done = 0
        while block := rows[done : done + (_LISTS_TO_A_BLOCK if self.sampler.has_lists else 1)]:
            readings += self._unclipped(block, purpose)
            done += len(block)
        return readings

    def verify(self, bs_beam: int) -> None:
        """Raise BenchError unless every board holds its settings. Both ends check at once."""
        self.bs.ask(bs_beam, verify=True)
        self._radio.check()
        self._array.check()
        self.bs.wait()

    def despite_faults(self, work: Callable[[], T]) -> T:
        """Log any fault and do `work` again, until the bench has been down for `rejoin_s`."""
        give_up_s = None
        while True:
            try:
                if not self._joined:
                    self.join()
                return work()
            except BenchError as error:
                if give_up_s is None:
                    give_up_s = time.monotonic() + self._rejoin_s
                    self.faults += 1
                    withdrawn = self._emit.withdraw()
                    self.probes -= sum(len(e.ms) for e in withdrawn if isinstance(e, Probes))
                    self._emit(Fault(time_s=self._clock.now_s(), message=str(error)))
                elif time.monotonic() > give_up_s:
                    raise
                else:
                    time.sleep(_RETRY_S)
                self._joined = self._joined and not isinstance(error, LinkError)

    def _unclipped(self, rows: Sequence[Row], purpose: Purpose) -> list[Reading]:
        """Retake clipped probes at less gain: their SNR is only a bound, and cannot be ranked."""
        gain_db = self._settings.gain_db
        readings = self._measure(rows, purpose, gain_db)
        while gain_db > _LOWEST_GAIN_DB and (
            clipped := [at for at, reading in enumerate(readings) if reading.status == "clipped"]
        ):
            gain_db = max(gain_db - _CLIPPED_STEP_DB, _LOWEST_GAIN_DB)
            again = list(_rows([readings[at].pair for at in clipped]))
            for at, reading in zip(clipped, self._measure(again, purpose, gain_db), strict=True):
                readings[at] = reading
        return readings

    def _measure(self, rows: Sequence[Row], purpose: Purpose, gain_db: float) -> list[Reading]:
        readings = []
        for row, captures in self.despite_faults(partial(self._capture, rows, purpose, gain_db)):
            if self.on_captures:
                self.on_captures(purpose, row, captures, gain_db)
            self.probes += len(row)
            is_doubted = row[-1].snr_db is None and not self._checks_silence(purpose)
            self._emit.later(partial(Probes.of, purpose, row), is_doubted)
            readings += row
        if purpose != "monitor" and purpose != "search":
            self._emit.flush()
        return readings

    def _capture(
        self, rows: Sequence[Row], purpose: Purpose, gain_db: float
    ) -> list[tuple[list[Reading], Complex]]:
        if gain_db != self._gain_db:
            self._radio.configure(replace(self._settings, gain_db=gain_db))
            self._gain_db = gain_db
        taken = []
        self.bs.ask(rows[0][0].bs)
        for following, row in enumerate(rows, start=1):
            beams = [pair.ms for pair in row]
            self.sampler.prepare(beams)
            # A PSS names no beam. Its beam is known because the BS acknowledged it beforehand.
            self._await_bs()
            captures, times_s = self.sampler.on_beams(beams)
            if following < len(rows):
                self.bs.ask(rows[following][0].bs)
            measured = zip(row, times_s, self._tracker.measure(captures), strict=True)
            readings = [Reading(pair, round(at_s, 6), *each) for pair, at_s, each in measured]
            taken.append((readings, captures))
            self.watch.lap("capture")
        if purpose == "check":
            self._array.select(self._serving.ms)  # the link need not wait for them
            self.verify(self._serving.bs)
        elif readings[-1].snr_db is None and self._checks_silence(purpose):
            self.verify(rows[-1][0].bs)
            self.watch.lap("capture")
        return taken

    def _checks_silence(self, purpose: Purpose) -> bool:
        """Silence is blockage only if the bench is sound.

        A search is mostly spared those round trips. Its silent readings are in doubt until a PSS or
        a check follows, and a fault withdraws them and voids the whole event.
        """
        return purpose != "search" or self._emit.doubted >= _SILENT_TRIES

    def _await_bs(self) -> None:
        self.watch.lap("switching")
        self.bs.wait()
        self.watch.lap("signalling")


def _rows(pairs: Sequence[Pair]) -> Iterator[Row]:
    """Runs of pairs that share a BS beam."""
    for _, run in groupby(pairs, key=lambda pair: pair.bs):
        row = list(run)
        yield from (row[first : first + LONGEST_ROW] for first in range(0, len(row), LONGEST_ROW))

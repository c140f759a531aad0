"""The MS: turns pairs of beams into readings, knowing the channel only through its samples."""

import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import TypeVar

import numpy as np

from testbed.core.config import Bench
from testbed.core.errors import BenchError, LinkError
from testbed.core.events import Emit, Fault, Joined, Probes, SweepStarted
from testbed.core.interfaces import Beamformer, Clock, Identity, Receiver
from testbed.core.readings import Pair, Purpose, Reading
from testbed.nodes.remote_bs import RemoteBs
from testbed.nodes.terms import radio_settings
from testbed.phy.codebook import Codebook
from testbed.phy.tracking import CAPTURE, Tracker

_MAX_ROW = 32  # captures between two words with the BS
_RETRY_S = 0.1
_CLIPPED_STEP_DB, _LOWEST_GAIN_DB = 15, 0
T = TypeVar("T")


class Mobile:
    def __init__(
        self,
        bench: Bench,
        radio: Receiver,
        array: Beamformer,
        bs: RemoteBs,
        clock: Clock,
        emit: Emit,
    ) -> None:
        self.grid = bench.grid
        self.probes = self.faults = 0
        self.devices: dict[str, Identity] = {}
        self._radio, self._array, self._bs, self._clock, self._emit = radio, array, bs, clock, emit
        self._tracker = Tracker(bench.signal.cell_id, bench.signal.max_cfo_subcarriers)
        self._settings = radio.configure(radio_settings(bench, bench.ms.rx_gain_db))
        self._gain_db, self._rejoin_s = self._settings.gain_db, bench.link.rejoin_s
        self._joined = False
        array.load(Codebook.of(bench.ms.array, bench.signal.carrier_hz).weights)

    @property
    def air_s(self) -> float:
        return self.probes * CAPTURE / self._settings.sample_rate_hz

    def join(self) -> None:
        ours = {"ms_radio": self._radio.identity(), "ms_array": self._array.identity()}
        answer = self._bs.join(str(ours["ms_radio"].get("serial", "")))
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
        self._bs.leave()

    def serve(self, pair: Pair) -> None:
        def select() -> None:
            self._array.select(pair.ms)
            self._bs.select(pair.bs)

        self.despite_faults(select)

    def probe(self, pairs: Sequence[Pair], purpose: Purpose) -> list[Reading]:
        if purpose == "sweep":
            self._emit(SweepStarted(time_s=self._clock.now_s(), pairs=len(pairs)))
        readings: list[Reading] = []
        for row in _rows(pairs):
            readings += self._unclipped(row, purpose)
        return readings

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
                    self._emit(Fault(time_s=self._clock.now_s(), message=str(error)))
                elif time.monotonic() > give_up_s:
                    raise
                else:
                    time.sleep(_RETRY_S)
                self._joined = self._joined and not isinstance(error, LinkError)

    def _unclipped(self, row: Sequence[Pair], purpose: Purpose) -> list[Reading]:
        """Retake clipped probes at less gain: their SNR is only a bound, and cannot be ranked."""
        gain_db = self._settings.gain_db
        readings = self._measure(row, purpose, gain_db)
        while gain_db > _LOWEST_GAIN_DB and (
            clipped := [at for at, reading in enumerate(readings) if reading.status == "clipped"]
        ):
            gain_db = max(gain_db - _CLIPPED_STEP_DB, _LOWEST_GAIN_DB)
            retaken = self._measure([row[at] for at in clipped], purpose, gain_db)
            for at, reading in zip(clipped, retaken, strict=True):
                readings[at] = reading
        return readings

    def _measure(self, row: Sequence[Pair], purpose: Purpose, gain_db: float) -> list[Reading]:
        readings = self.despite_faults(lambda: self._capture(row, purpose, gain_db))
        self.probes += len(row)
        self._emit(Probes.of(purpose, readings))
        return readings

    def _capture(self, row: Sequence[Pair], purpose: Purpose, gain_db: float) -> list[Reading]:
        if gain_db != self._gain_db:
            self._radio.configure(replace(self._settings, gain_db=gain_db))
            self._gain_db = gain_db
        # A PSS names no beam. Its beam is known because the BS acknowledged it before the capture.
        self._bs.select(row[0].bs)
        captures, times_s = np.empty((len(row), CAPTURE), np.complex64), []
        for capture, pair in zip(captures, row, strict=True):
            self._array.select(pair.ms)
            times_s.append(round(self._clock.now_s(), 6))
            capture[:] = self._radio.capture(CAPTURE)
        measured = self._tracker.measure(captures)
        # Silence is blockage only if the bench is sound. A search is spared these round trips,
        # because a check or a sweep follows it, and a fault found then voids the whole event.
        if purpose == "check" or (purpose != "search" and measured[-1][1] is None):
            self._bs.confirm(row[0].bs, verify=True)
            self._radio.check()
            self._array.check()
        return [
            Reading(pair, time_s, status, snr_db)
            for pair, time_s, (status, snr_db) in zip(row, times_s, measured, strict=True)
        ]


def _rows(pairs: Sequence[Pair]) -> Iterator[Sequence[Pair]]:
    """Runs of pairs that share a BS beam."""
    start = 0
    for end in range(1, len(pairs) + 1):
        if end == len(pairs) or pairs[end].bs != pairs[start].bs or end - start == _MAX_ROW:
            yield pairs[start:end]
            start = end

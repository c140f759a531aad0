"""The MS: turns pairs of beams into readings, knowing the channel only through its samples."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from testbed.core.config import RX_GAIN_RANGE_DB, Bench
from testbed.core.errors import LinkError
from testbed.core.events import Emit, Fault, Joined, Probes, SweepStarted
from testbed.core.interfaces import Beamformer, Clock, Receiver
from testbed.core.readings import Pair, Purpose, Reading
from testbed.nodes.remote_bs import RemoteBs
from testbed.nodes.terms import radio_settings
from testbed.phy.codebook import Codebook
from testbed.phy.tracking import CAPTURE, Tracker

_MAX_ROW = 32  # captures between two words with the BS
_MAX_FAULTS_IN_A_ROW = 10
_CLIPPED_STEP_DB = 15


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
        self._radio, self._array, self._bs, self._clock, self._emit = radio, array, bs, clock, emit
        self._tracker = Tracker(bench.signal.cell_id, bench.signal.max_cfo_subcarriers)
        self._settings = radio.configure(radio_settings(bench, bench.ms.rx_gain_db))
        array.load(Codebook.of(bench.ms.array, bench.signal.carrier_hz).weights)

    @property
    def air_s(self) -> float:
        return self.probes * CAPTURE / self._settings.sample_rate_hz

    def join(self) -> None:
        tx_gain_db, now_s = self._bs.join(), self._clock.now_s()
        self._emit(Joined(time_s=now_s, tx_gain_db=tx_gain_db, rx_gain_db=self._settings.gain_db))

    def leave(self) -> None:
        self._bs.leave()

    def serve(self, pair: Pair) -> None:
        self._array.select(pair.ms)
        try:
            self._bs.select(pair.bs)
        except LinkError as error:
            self._rejoin(error)  # the next probe selects the beam again

    def probe(self, pairs: Sequence[Pair], purpose: Purpose) -> list[Reading]:
        if purpose == "sweep":
            self._emit(SweepStarted(time_s=self._clock.now_s(), pairs=len(pairs)))
        readings: list[Reading] = []
        for row in _rows(pairs):
            readings += self._unclipped(self._measure(row, purpose), purpose)
        return readings

    def _unclipped(self, readings: list[Reading], purpose: Purpose) -> list[Reading]:
        """Retake clipped probes at less gain: their SNR is only a bound, and cannot be ranked."""
        gain_db, lowest_db = self._settings.gain_db, RX_GAIN_RANGE_DB[0]
        while gain_db > lowest_db and (
            clipped := [at for at, reading in enumerate(readings) if reading.status == "clipped"]
        ):
            gain_db = max(gain_db - _CLIPPED_STEP_DB, lowest_db)
            self._radio.configure(replace(self._settings, gain_db=gain_db))
            retaken = self._measure([readings[at].pair for at in clipped], purpose)
            for at, reading in zip(clipped, retaken, strict=True):
                readings[at] = reading
        if gain_db != self._settings.gain_db:
            self._radio.configure(self._settings)
        return readings

    def _measure(self, row: Sequence[Pair], purpose: Purpose) -> list[Reading]:
        """Readings that a fault may have touched are thrown away and taken again."""
        for _ in range(_MAX_FAULTS_IN_A_ROW):
            try:
                readings = self._capture(row)
            except LinkError as error:
                self._rejoin(error)
            else:
                self.probes += len(row)
                self._emit(Probes.of(purpose, readings))
                return readings
        raise LinkError("the BS keeps dropping this MS; raise link.silence_s and link.timeout_s")

    def _capture(self, row: Sequence[Pair]) -> list[Reading]:
        # A PSS names no beam. Its beam is known because the BS acknowledged it before the capture.
        self._bs.select(row[0].bs)
        captures, times_s = np.empty((len(row), CAPTURE), np.complex64), []
        for capture, pair in zip(captures, row, strict=True):
            self._array.select(pair.ms)
            times_s.append(round(self._clock.now_s(), 6))
            capture[:] = self._radio.capture(CAPTURE)
        measured = self._tracker.measure(captures)
        if measured[-1][1] is None:
            self._bs.confirm(row[0].bs)  # silence is blockage only if the BS was still sending
        return [
            Reading(pair, time_s, status, snr_db)
            for pair, time_s, (status, snr_db) in zip(row, times_s, measured, strict=True)
        ]

    def _rejoin(self, error: LinkError) -> None:
        self.faults += 1
        self._emit(Fault(time_s=self._clock.now_s(), message=str(error)))
        self.join()


def _rows(pairs: Sequence[Pair]) -> Iterator[Sequence[Pair]]:
    """Runs of pairs that share a BS beam."""
    start = 0
    for end in range(1, len(pairs) + 1):
        if end == len(pairs) or pairs[end].bs != pairs[start].bs or end - start == _MAX_ROW:
            yield pairs[start:end]
            start = end

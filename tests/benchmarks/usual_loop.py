"""The peer on boards: the loop of ADI's examples, as a prober for our closed loop."""

from contextlib import ExitStack, closing, contextmanager
from functools import partial

import adi
import numpy as np

from testbed.bench import hardware
from testbed.core.events import Probes
from testbed.core.outbox import Outbox
from testbed.core.readings import Reading
from testbed.nodes.shared_settings import radio_settings
from testbed.phy import ssb
from testbed.phy.burst_meter import CAPTURE
from testbed.phy.codebook import Codebook
from testbed.phy.tracking import Tracker


class _Array:
    def __init__(self, bench, node):
        station, self._side = bench.station(node), "tx" if node == "bs" else "rx"
        chips = station.board.wiring(station.array.elements)
        self._array = adi.adar1000_array(
            uri=station.board.uri,
            chip_ids=[chip.label for chip in chips],
            device_map=[list(range(1, len(chips) + 1))],
            element_map=[list(range(1, station.array.elements + 1))],
            device_element_map={
                number: [element + 1 for element in chip.elements]
                for number, chip in enumerate(chips, start=1)
            },
        )
        weights = Codebook.of(station.array, bench.signal.carrier_hz).weights
        self._phases_deg = np.rint(np.angle(weights, deg=True) / 2.8125) % 128 * 2.8125
        self._elements, self._beam = self._array.elements, None

    def select(self, beam):
        if beam != self._beam:
            for number, phase_deg in enumerate(self._phases_deg[beam].tolist(), start=1):
                setattr(self._elements[number], f"{self._side}_phase", phase_deg)
            getattr(self._array, f"latch_{self._side}_settings")()
            self._beam = beam


class UsualLoop:
    """Each element's phase through pyadi, a latch a chip, and two buffers a beam.

    It drives the BS's array itself, which spares it the link, and shares our SNR estimate.
    """

    longest_list, has_lists = 1, False

    def __init__(self, bench, clock, emit):
        self._emit = emit
        self.grid, self.probes, self.interruptions, self.air_s = bench.grid, 0, 0, 0.0
        self._bs, self._ms, self._clock = _Array(bench, "bs"), _Array(bench, "ms"), clock
        self._sdr = adi.Pluto(bench.ms.radio.uri)
        self._sdr._rxadc.set_kernel_buffers_count(1)
        self._sdr.rx_buffer_size = CAPTURE
        self._tracker = Tracker(bench.signal.cell_id, bench.signal.max_cfo_subcarriers)

    def close(self):
        """Left to the garbage collector, the buffer may outlive its context and crash libiio."""
        self._sdr.rx_destroy_buffer()

    def serve(self, pair):
        self._bs.select(pair.bs)
        self._ms.select(pair.ms)

    def probe(self, pairs, purpose):
        self.probes += len(pairs)
        readings = [self._read(pair) for pair in pairs]
        for reading in readings:
            self._emit.later(partial(Probes.of, purpose, [reading]))
        return readings

    def _read(self, pair):
        self.serve(pair)
        self._sdr.rx()
        samples = (self._sdr.rx() / 2048).astype(np.complex64)
        (measured,) = self._tracker.measure(samples[None])
        return Reading(pair, self._clock.now_s(), *measured[:2], measured.power_dbfs)


@contextmanager
def usual_loop(bench, clock, emit=None):
    """Our drivers set the boards up, which is not timed."""
    with ExitStack() as stack:
        for node, gain_db in (("ms", bench.ms.rx_gain_db), ("bs", bench.bs.tx_gain_db)):
            radio, array = hardware.open_node(bench, node, stack)
            radio.configure(radio_settings(bench, gain_db))
            array.apply(np.ones(bench.station(node).array.elements))
        radio.transmit(ssb.burst(bench.signal.cell_id)[None])
        yield stack.enter_context(closing(UsualLoop(bench, clock, emit or Outbox())))

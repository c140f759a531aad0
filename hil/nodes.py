"""Both nodes' drivers in this process, for checks that need to reach single boards."""

from contextlib import ExitStack, closing, contextmanager

import numpy as np

from testbed.bench import hardware
from testbed.core.board_config import NODES
from testbed.drivers import libiio
from testbed.nodes.shared_settings import radio_settings
from testbed.phy import ssb
from testbed.phy.burst_meter import CAPTURE
from testbed.phy.codebook import Codebook
from testbed.phy.tracking import Tracker

UNHEARD_DB = -99
STRONG_DB = 10


class Nodes:
    """Both nodes' radios and arrays, with no calibration table. The BS is silent until `aim`."""

    def __init__(self, bench, stack):
        self.bench = bench
        self.discards = 0  # captures to drop after each change of beam in a scan
        self.radios = {}
        self.arrays = {}
        self.codebooks = {}
        for node, gain_db in (("bs", bench.bs.tx_gain_db), ("ms", bench.ms.rx_gain_db)):
            self.radios[node], self.arrays[node] = hardware.open_node(bench, node, stack)
            self.radios[node].configure(radio_settings(bench, gain_db))
            codebook = Codebook.of(bench.station(node).array, bench.signal.carrier_hz)
            self.codebooks[node] = codebook.weights[codebook.stages[-1]]
            self.arrays[node].load(self.codebooks[node])
        self._tracker = Tracker(bench.signal.cell_id, bench.signal.max_cfo_subcarriers)

    def measure(self):
        """Take one capture, and measure the PSS in it."""
        return self._tracker.measure(self.radios["ms"].capture(CAPTURE)[None])[0]

    def snr_db(self, ms=None):
        """Measure the SNR, on MS beam `ms` if given. It is `UNHEARD_DB` if there is no PSS."""
        if ms is not None:
            self.arrays["ms"].select(ms)
        snr_db = self.measure().snr_db
        return UNHEARD_DB if snr_db is None else snr_db

    def powers(self, set_beam, beams):
        """Call `set_beam` on each of `beams`, and return the PSS's power after each."""
        powers = []
        for beam in beams:
            self._change(set_beam, beam)
            powers.append(self.measure().power)
        return np.array(powers)

    def aim(self):
        """Transmit, and leave both ends on a strong pair. Returns each end's beam.

        Beams go through the registers, so that bad RAM fails only the checks that use it.
        """
        self.arrays["bs"].apply(self.codebooks["bs"][0])
        self.radios["bs"].transmit(ssb.burst(self.bench.signal.cell_id)[None])
        for start in self.codebooks["bs"]:
            self.arrays["bs"].apply(start)
            self._climb("ms")
            if self.snr_db() > UNHEARD_DB:
                break
        beams = {node: self._climb(node) for node in NODES}
        assert self.snr_db() > STRONG_DB, "no pair reaches 10 dB: check the LOs, cables and gains"
        return beams

    def best_and_worst(self):
        """Aim, and give the MS's best beam and its worst, which is at least 8 dB weaker."""
        best = self.aim()["ms"]
        powers = self.powers(self.arrays["ms"].apply, self.codebooks["ms"])
        assert powers.min() < 0.15 * powers[best], "the MS's beams hardly differ: does it steer?"
        return best, int(powers.argmin())

    def _climb(self, node):
        array, codebook = self.arrays[node], self.codebooks[node]
        best = int(self.powers(array.apply, codebook).argmax())
        self._change(array.apply, codebook[best])
        return best

    def _change(self, set_beam, beam):
        set_beam(beam)
        for _ in range(self.discards):
            self.radios["ms"].capture(CAPTURE)


@contextmanager
def open_nodes(bench):
    """Open both nodes, and silence them at the end."""
    with ExitStack() as stack:
        yield Nodes(bench, stack)


def adar1000_nodes(bench):
    """List the nodes whose arrays are made of ADAR1000s."""
    stations = {node: bench.station(node) for node in NODES}
    return [n for n, each in stations.items() if each.has_board and each.board.driver == "adar1000"]


def _radio_identity(bench, node):
    with closing(hardware.radio_of(bench, node)) as radio:
        return radio.identity()


@contextmanager
def open_phy(bench, node):
    """Give a radio's AD936x as libiio has it, without our driver."""
    context = libiio.open_context(_radio_identity(bench, node)["uri"], bench.device_timeout_s)
    try:
        yield context.find_device("ad9361-phy")
    finally:
        libiio.close_context(context)


def origin_of(bench):
    """Return "measured" if both radios are real, and otherwise "emulated"."""
    origins = {_radio_identity(bench, node)["origin"] for node in NODES}
    return "measured" if origins == {"measured"} else "emulated"

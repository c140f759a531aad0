"""Helpers for tests on emulated boards."""

import tempfile
from contextlib import ExitStack, contextmanager

import numpy as np

import testbed
from testbed.bench import hardware
from testbed.core.events import Fault, Probes
from testbed.link.messages import Start
from testbed.nodes.base_station import BaseStation
from testbed.nodes.shared_settings import radio_settings, shared_settings
from testbed.phy.burst_meter import CAPTURE
from testbed.phy.codebook import Codebook
from testbed.phy.tracking import Tracker

SERIAL = {"bs.board.uri": "serial:any", "ms.board.uri": "serial:any"}
USB = {"bs.radio.uri": "usb:any", "ms.radio.uri": "usb:any"}
AMPLIFIED = {"bs.board.amplifiers.supply_pin": "pa_supply"}
STILL = {"sim.room.blockers": []}
QUICK = {"device_timeout_s": 0.4, "link.timeout_s": 0.5}
BEST = (0, 8)  # on the uca8 profile


class Pair:
    """Both nodes' real drivers in this process, with the BS transmitting on beam 0."""

    def __init__(self, bench, stack):
        self.tx, self.bs_array = hardware.open_node(bench, "bs", stack)
        self.rx, self.ms_array = hardware.open_node(bench, "ms", stack)
        self.station = BaseStation(bench, self.tx, self.bs_array)
        self.settings = self.rx.configure(radio_settings(bench, bench.ms.rx_gain_db))
        self.codebook = Codebook.of(bench.ms.array, bench.signal.carrier_hz).weights
        self.ms_array.load(self.codebook)
        self.tracker = Tracker(bench.signal.cell_id, bench.signal.max_cfo_subcarriers)
        assert not self.station.handle("ms", Start(terms=shared_settings(bench))).refusal

    def snr_db(self, beam=None):
        if beam is not None:
            self.ms_array.select(beam)
        snr_db = self.tracker.measure(self.rx.capture(CAPTURE)[None])[0].snr_db
        return -np.inf if snr_db is None else snr_db


@contextmanager
def open_pair(boards):
    with ExitStack() as stack:
        yield Pair(boards.bench, stack)


_SIMULATED = {}


def simulated_sweep(profile, changes):
    """The reference that a sweep on boards is compared with. Tests that want the same share it."""
    if (key := repr((profile, changes))) not in _SIMULATED:
        folder = tempfile.TemporaryDirectory()  # it lasts as long as its entry
        result = testbed.sweep(testbed.load_bench(profile, changes), out=folder.name)
        _SIMULATED[key] = result, folder
    return _SIMULATED[key][0]


def levels_db(result):
    readings = testbed.open_run(result["run"]).readings()
    return {reading.pair: reading.level_db for reading in readings}


def assert_same_map(reference, result):
    """The same best pair, and within 1 dB wherever the reference is above 10 dB."""
    assert [reference["best"][end] for end in ("bs", "ms")] == [
        result["best"][end] for end in ("bs", "ms")
    ]
    expected, measured = levels_db(reference), levels_db(result)
    strong = [pair for pair, level_db in expected.items() if level_db > 10]
    assert strong
    assert max(abs(measured[pair] - expected[pair]) for pair in strong) < 1


class Saboteur:
    """An event consumer that acts once, after some rows of probes, and keeps every event."""

    def __init__(self, act, after_rows=3):
        self.events, self._act, self._rows_left = [], act, after_rows

    def __call__(self, event):
        self.events.append(event)
        if isinstance(event, Probes):
            self._rows_left -= 1
            if self._rows_left == 0:
                self._act()

    def of(self, kind=Fault):
        return [event for event in self.events if isinstance(event, kind)]

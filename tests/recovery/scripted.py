"""A prober whose channel is a script, one probe a millisecond."""

import math

from testbed.core.events import Resolved, ignore
from testbed.core.outbox import Outbox
from testbed.core.readings import Grid, Reading
from testbed.recovery.learner import Learner
from testbed.recovery.loop import LinkHolder
from testbed.recovery.lstm import Lstm
from testbed.sim.clock import SimClock
from tests.benches import bench_with

GRID = Grid(6, 4)


def lstm_of(network, emit=ignore, spare_s=math.inf):
    return Lstm(Learner(network, [], 0, spare_s, emit), 0)


class Scripted:
    """`script` maps the time from which it holds to the SNR of each pair that has any."""

    def __init__(self, script, scheme, changes=None, end_s=3, grid=GRID):
        self.grid, self.probes, self.faults, self.air_s = grid, 0, 0, 0.0
        self.script, self.clock, self.events, self.sweeps_s = script, SimClock(), [], []
        self.asked = []
        LinkHolder(bench_with(changes), self, scheme, self.clock, Outbox(self.events.append)).hold(
            end_s
        )

    def probe(self, pairs, purpose):
        self.asked += [(pair, purpose) for pair in pairs]
        if purpose == "sweep":
            self.sweeps_s.append(self.clock.time_s)
        return [self._read(pair) for pair in pairs]

    def serve(self, pair):
        self.serving = pair

    def _read(self, pair):
        self.probes += 1
        self.clock.time_s += 1e-3
        snr_db = self.script[max(at for at in self.script if at <= self.clock.time_s)].get(pair)
        return Reading(pair, self.clock.time_s, "detected" if snr_db else "not_detected", snr_db)

    def of(self, kind):
        return [event for event in self.events if isinstance(event, kind)]

    def outcomes(self):
        return [(event.outcome, event.probes) for event in self.of(Resolved)]

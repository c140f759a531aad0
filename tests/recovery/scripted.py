"""A prober whose channel is a script, by default at one probe a millisecond."""

import numpy as np

from testbed.core.events import Resolved
from testbed.core.outbox import Outbox
from testbed.core.readings import Grid, Reading
from testbed.phy.layout import Beams, Layout
from testbed.predictor.example_set import ExampleSet
from testbed.recovery.context import Context
from testbed.recovery.loop import LinkHolder
from testbed.recovery.schemes.sweep_lstm import SweepLstm
from testbed.sim.clock import SimClock
from tests.benches import bench_with

GRID = Grid(6, 4)


def rings(grid):
    """Beams so narrow that each hears only what the script gives it."""
    return Layout(*(Beams.even(360 * np.arange(count) / count, 360 / count) for count in grid))


def context_on(layout, **given):
    """A context with no codebooks, which schemes that go by `layout` alone do not miss."""
    return Context(layout, None, np.random.default_rng(0), ExampleSet([], layout.grid), **given)


def made(scheme, grid=GRID, **given):
    return scheme.create(context_on(rings(grid), **given))


def arrays_of(network):
    return {name: tensor.numpy() for name, tensor in network.state_dict().items()}


def lstm_of(network, **given):
    return made(SweepLstm, network.grid, model=arrays_of(network), **given)


class Scripted:
    """`script` maps the time from which it holds to the SNR of each pair that has any."""

    longest_list = 1

    def __init__(self, script, scheme, changes=None, end_s=3, grid=GRID, probe_s=1e-3, **given):
        self.grid, self.probes, self.interruptions, self.air_s = grid, 0, 0, 0.0
        self.script, self.clock, self.events = script, SimClock(), []
        self.asked, self.times_s, self.probe_s = [], [], probe_s
        bench, outbox = bench_with(changes), Outbox(self.events.append)
        layout = given.pop("layout", None) or rings(grid)
        LinkHolder(bench, layout, self, scheme, self.clock, outbox, **given).hold(end_s)

    def probe(self, pairs, purpose):
        self.asked += [(pair, purpose) for pair in pairs]
        return [self._read(pair) for pair in pairs]

    def serve(self, pair):
        self.serving = pair

    def _read(self, pair):
        self.probes += 1
        self.clock.time_s += self.probe_s
        self.times_s.append((pair, self.clock.time_s))
        snr_db = self.script[max(at for at in self.script if at <= self.clock.time_s)].get(pair)
        return Reading(pair, self.clock.time_s, "detected" if snr_db else "not_detected", snr_db)

    def of(self, kind):
        return [event for event in self.events if isinstance(event, kind)]

    def outcomes(self):
        return [(event.outcome, event.probes) for event in self.of(Resolved)]

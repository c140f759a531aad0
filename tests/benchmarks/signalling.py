"""From a failing measurement until both ends have acknowledged the first candidate.

The real loop, journal and scheme talk to a BS in another process. The devices are simulated, so
that no board's latency is in the figure, and the readings are scripted, so that every one fails.
"""

import subprocess
import sys
import time
from contextlib import ExitStack, contextmanager

import numpy as np
import zmq

import testbed
from testbed.bench.schemes import SchemeFactory
from testbed.core.events import Timed, ignore
from testbed.phy.layout import Layout
from testbed.phy.tracking import Measurement
from testbed.predictor.optimiser import one_thread
from testbed.predictor.paper_network import PaperNetwork
from testbed.recovery.guard import guarded
from testbed.recovery.loop import LinkHolder
from testbed.recovery.registry import find_scheme
from tests.benchmarks.timing import scratch, table
from tests.recovery.scripted import arrays_of

ROUNDS, EACH = 10, 50
ECHO = """
import zmq
socket = zmq.Context().socket(zmq.REP)
print(socket.bind_to_random_port("tcp://127.0.0.1"), flush=True)
while True:
    socket.send(socket.recv())
"""


@contextmanager
def echo():
    with (
        subprocess.Popen([sys.executable, "-c", ECHO], stdout=subprocess.PIPE) as process,
        zmq.Context() as context,
        context.socket(zmq.REQ) as socket,
    ):
        socket.connect(f"tcp://127.0.0.1:{int(process.stdout.readline())}")

        def round_trip():
            started_s = time.perf_counter()
            socket.send(b"beam 12")
            socket.recv()
            return time.perf_counter() - started_s

        try:
            yield round_trip
        finally:
            process.kill()


def warm(exchange, idle_s):
    """Every contender starts alike: from a link in use, or from one that has then been idle."""
    for _ in range(3):
        exchange()
    if idle_s:
        time.sleep(idle_s)


class Script:
    """Stands in for the MS's tracker: the serving pair fails, and the first candidate works."""

    def __init__(self, mobile):
        self.idle_s, self._bs, self._purpose = 0, mobile.bs, None
        probe, mobile._tracker = mobile.probe, self

        def noting(pairs, purpose):
            self._purpose = purpose
            return probe(pairs, purpose)

        mobile.probe = noting

    def measure(self, captures, backoff_db):
        if self._purpose == "monitor":
            warm(self._exchange, self.idle_s)
            self._bs._beam = None  # so that even a candidate on the same BS beam is signalled
        snr_db = 20.0 if self._purpose in ("search", "sweep") else 3.0
        return [Measurement("detected", snr_db, 10 ** (snr_db / 10 - 5), 1e-5)] * len(captures)

    def _exchange(self):
        self._bs._beam = None
        self._bs.ask(0)
        self._bs.wait()


def scheme_of(bench, name, is_live):
    """A scheme behind its guard, as in a run. Untrained weights take no less time."""
    code = find_scheme(name)
    context = SchemeFactory.of(bench, is_live).context(code.scheme, {})
    context.model = None if name == "lstm" else arrays_of(PaperNetwork(bench.grid))
    return guarded(code, context, ignore)


def signalling_table():
    bench = testbed.load_bench("uca16", {"ms.array.beams": 32, "bs.array.beams": 64})
    timed = []

    def keep(event):
        if isinstance(event, Timed):
            timed.append(event.first_candidate_s)

    with (
        testbed.open_bench(bench, out=scratch(), on_event=keep) as live,
        echo() as round_trip,
        one_thread(),
        ExitStack() as stack,
    ):
        session = live.session
        mobile, clock = session.mobile, session.backend.clock
        script = Script(mobile)
        layout = Layout.of(bench)
        schemes = {
            f"`{name}`, asked {when}": stack.enter_context(scheme_of(bench, name, is_live))
            for when, is_live in (("ahead", True), ("on failure", False))
            for name in ("lstm", "paper-lstm")
        }
        times_s = {name: {0: [], 5e-3: []} for name in (*schemes, "A bare ZMQ round trip")}
        for script.idle_s in [0, 5e-3] * ROUNDS:
            for name, scheme in schemes.items():
                holder = LinkHolder(
                    bench, layout, mobile, scheme, clock, session.emit, mobile.watch
                )
                holder.hold(clock.now_s() + 0.42 + (EACH + 1) * bench.experiment.monitor_s)
                times_s[name][script.idle_s] += timed
                timed.clear()
            for _ in range(EACH):
                warm(round_trip, script.idle_s)
                times_s["A bare ZMQ round trip"][script.idle_s].append(round_trip())
    rows = [
        [
            name,
            *(f"{1e6 * np.percentile(each, at):.0f}" for each in both.values() for at in (50, 99)),
        ]
        for name, both in times_s.items()
    ]
    header = "Median (us)", "99th percentile", "After 5 ms idle: median", "99th percentile"
    return table(["", *header], rows)

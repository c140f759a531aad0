"""Sweeps and a recovery, through the real MS, the BS's own process and the link between them."""

from contextlib import suppress

import numpy as np
import pytest

import testbed
from hil.nodes import STRONG_DB, adar1000_nodes
from testbed.bench.schemes import SchemeFactory
from testbed.core.bench_file import change_bench
from testbed.core.events import Established, Probes, Resolved
from testbed.phy.codebook import Codebook
from testbed.phy.layout import Layout
from testbed.recovery.loop import LinkHolder
from testbed.recovery.schemes.adjacent import Adjacent

_DROP_DB = 6
_HOLD_S = 10
_TIMED = ("ram", "timed")
_NO_SLOWER = 1.1  # two sweeps beam by beam may differ this much in time


def test_sweep(bench, figures, tmp_path):
    """A sweep finds a strong pair, and a second sweep agrees with it."""
    result = testbed.sweep(bench, repeat=2, out=tmp_path)
    assert result["best"], result["remedy"]
    figures.add("best pair's SNR, dB", result["best"]["snr_db"])
    assert result["best"]["snr_db"] > STRONG_DB, "the link is weak: check the LOs, cables and gains"
    first, second = _maps(result)
    _require_same_map(first, second, "two sweeps differ: is something moving or drifting?")


def test_timed_stepping(bench, now_s, figures, tmp_path):
    """A bridge's lists and a Linux host's early switches read as single probes do."""
    board = bench.ms.board
    if not ("ms" in adar1000_nodes(bench) and (board.beams_from, board.stepping) == _TIMED):
        pytest.skip("this MS sets its beams one by one")
    few = {"bs.array.beams": min(bench.grid.bs_beams, 4)}
    (timed, timed_s), (single, single_s) = (
        _timed_sweep(change_bench(bench, few | {"ms.board.stepping": how}), now_s, tmp_path / how)
        for how in ("timed", "single")
    )
    figures.add("a timed sweep's length, against beam by beam", timed_s / single_s)
    remedy = 'set ms.board.stepping = "single"'
    # Lists may raise the receiver's gain, and every SNR with it.
    shapes = [_against_best(_maps(each)[-1]) for each in (single, timed)]
    _require_same_map(*shapes, f"timed readings differ: {remedy}")
    if board.serial_port:  # what early switches gain depends on this computer's load
        figures.add("lists that were retaken", timed["retaken_lists"], 0)
        assert timed_s < _NO_SLOWER * single_s, f"lists are slower than single probes: {remedy}"


def _timed_sweep(bench, now_s, out):
    """The result of two sweeps, and the time of the second, in which nothing is still set up."""
    times_s = []

    def note(event):
        if event.kind == "sweep":
            times_s.clear()
        if event.kind in ("sweep", "probes"):
            times_s.append(now_s())

    result = testbed.sweep(bench, repeat=2, out=out, on_event=note)
    return result, times_s[-1] - times_s[0]


def _maps(result):
    """Each sweep's level on each pair. A retake replaces the reading before it."""
    maps = []
    for event in testbed.open_run(result["run"]).events():
        if event.kind == "sweep":
            maps.append({})
        elif isinstance(event, Probes) and maps:
            maps[-1] |= {each.pair: each.level_db for each in event.readings()}
    return maps


def _against_best(levels_db):
    best_db = max(levels_db.values())
    assert best_db > STRONG_DB, "the link is weak: check the LOs, cables and gains"
    return {pair: level_db - best_db for pair, level_db in levels_db.items()}


def _require_same_map(first, second, message):
    top_db = max(*first.values(), *second.values())
    strong = [pair for pair in first if max(first[pair], second[pair]) > top_db - 6]
    assert strong, "no PSS is heard"
    assert max(abs(first[pair] - second[pair]) for pair in strong) < 2, message


class ResolvedError(Exception):
    """Ends the hold, which has shown what it was to."""


class Misdirector:
    """Stands in for a blocker. Once the link is up, its MS beam gets the weakest beam's weights."""

    def __init__(self, bench, session):
        self._array = session.mobile.array
        self._codebook = Codebook.of(bench.ms.array, bench.signal.carrier_hz).weights.copy()
        self._levels_db = np.full(bench.grid, -np.inf)
        self.blocked = self.resolved = None

    def __call__(self, event):
        """Follow the hold's events, spoil the first link, and end the hold at the next."""
        if isinstance(event, Probes) and not self.blocked:
            self._levels_db[event.bs, event.ms] = [each.level_db for each in event.readings()]
        elif isinstance(event, Established) and not self.blocked:
            self.blocked = event.pair
            row_db = self._levels_db[event.pair.bs]
            assert row_db.min() < event.snr_db - _DROP_DB - 2, "the MS's beams hardly differ"
            self._codebook[event.pair.ms] = self._codebook[row_db.argmin()]
            self._array.load(self._codebook)
        elif isinstance(event, Resolved):
            self.resolved = event
        elif isinstance(event, Established) and self.resolved:
            raise ResolvedError


def test_recovery(bench, figures, tmp_path):
    """The link moves to another pair when the serving one is spoilt."""
    bench = change_bench(bench, {"trigger.drop_db": _DROP_DB, "trigger.failure_count": 1})
    layout = Layout.of(bench)
    with testbed.open_bench(bench, out=tmp_path) as live:
        session = live.session
        session.mobile.join()
        clock, misdirector = session.backend.clock, Misdirector(bench, session)
        scheme = Adjacent.create(SchemeFactory.of(bench).context(Adjacent, {}))
        holder = LinkHolder(bench, layout, session.mobile, scheme, clock, session.emit)
        with session.also(misdirector), suppress(ResolvedError):
            holder.hold(clock.now_s() + _HOLD_S, add_sweep_time=True)
    assert misdirector.blocked, "the link never came up"
    assert misdirector.resolved, "the failure of the serving pair went unnoticed"
    figures.add("probes to recover", misdirector.resolved.probes)
    assert misdirector.resolved.outcome == "recovered", "the link did not recover on another pair"
    assert session.mobile.faults == 0, "a board or the link failed meanwhile"

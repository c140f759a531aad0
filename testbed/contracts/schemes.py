"""The tests that every scheme must pass. To run them on yours, put this in a pytest file:

from testbed.contracts.schemes import SchemeContract

class TestRaster(SchemeContract):
    scheme = "mine.py:Raster"
"""

from collections.abc import Callable, Iterator, Mapping
from itertools import count, cycle, islice
from pathlib import Path
from typing import Any, ClassVar

import numpy as np
import pytest

from testbed.bench.lineup import Entrant, line_up
from testbed.bench.schemes import SchemeFactory
from testbed.core.bench_file import load_bench
from testbed.core.config import Bench
from testbed.core.events import ignore
from testbed.core.readings import Grid, Pair, Reading, Status
from testbed.predictor.examples import Example
from testbed.predictor.history import FLOOR_DB, History
from testbed.predictor.setup import Setup
from testbed.procedures.compare import compare
from testbed.recovery.registry import Asked
from testbed.recovery.scheme import Scheme

_QUICK = {"experiment.training_steps": 3, "experiment.paper_epochs": 1}
_SMALL_ROOM: dict[str, object] = {
    "bs.array.elements": 8,
    "ms.array.elements": 4,
    "sim.full_power_dbm": 10,
    "experiment.learn_s": 8,
    "experiment.hold_s": 6,
}
_PANEL: dict[str, object] = {
    "bs.array.elements": 4,
    "ms.array": {
        "rows": 2,
        "columns": 4,
        "azimuths_deg": [-45, -15, 15, 45],
        "elevations_deg": [-20, 0, 20],
    },
}
_BENCHES: dict[str, tuple[str, dict[str, object]]] = {
    "rings": ("room", _SMALL_ROOM),
    "one BS beam and a sector": ("phaser", {}),
    "a planar array": ("room", _PANEL),
}
_USABLE_DB = 8.0
_SAVED_PROBES = 1, 40, 3, 12  # at each step before the link fails
# What a probe that misses can read. Its SNR is None unless a PSS was found.
_MISSES: tuple[tuple[Status, float | None], ...] = (
    ("not_detected", None),
    ("detected", -4.0),
    ("detected", 5.0),
    ("damaged", None),
    ("interference", 1.0),
    ("clipped", None),
)


class SchemeContract:
    """Subclass it under a name that starts with `Test`, and set `scheme` to a class or a name."""

    scheme: ClassVar[Asked]
    options: ClassVar[Mapping[str, Any]] = {}
    """The scheme's options in these tests, such as a short training."""

    def test_it_holds_a_link_the_same_way_each_time(self, tmp_path: Path) -> None:
        """One seed gives one result, whether any model is newly trained or read from its file."""
        first, again = (self._replayed(tmp_path / name) for name in ("first", "again"))
        is_tested = _scores(first)["triggers"] or _scores(first)["background_probes_per_s"]
        assert is_tested, "it never had to name a pair, so nothing was tested"
        assert _scores(first) == _scores(again), "draw random numbers from self.context.rng only"
        if first["model"]:
            loaded = self._replayed(tmp_path / "loaded", first["model"])
            assert _scores(loaded) == _scores(first), "return all that it learns from train"

    @pytest.mark.parametrize("arrays", _BENCHES)
    def test_it_names_real_pairs_whatever_it_reads(self, arrays: str, tmp_path: Path) -> None:
        """Fail it at each corner of the grid, and give its probes every kind of reading."""
        bench = self._bench(arrays)
        entrant = self._entrant(bench)
        setup = Setup.of(bench, None)
        factory = SchemeFactory.of(bench, is_live=True)
        factory.examples = [_example(pair, bench.grid) for pair in _corners(bench.grid)]
        if entrant.can_train:
            entrant.model = factory.train(entrant, tmp_path / "model.safetensors", setup, ignore)
        clock = (tick * 0.05 for tick in count())
        # The guard raises a SchemeError for any pair that does not exist.
        with factory.open(entrant, lambda model: None, ignore) as scheme:
            named = sum(_episode(scheme, failed, clock) for failed in _corners(bench.grid))
        assert named > 0, "search named no pair, so the loop's own survey did all the work"

    def _bench(self, arrays: str) -> Bench:
        profile, changes = _BENCHES[arrays]
        bench = load_bench(profile, changes | _QUICK)
        entrant = self._entrant(bench)
        if entrant.code.scheme.names_wide_beams(entrant.options):
            wide = "ms" if bench.ms.array.has_even_beams else "bs"
            return load_bench(profile, changes | _QUICK | {f"{wide}.array.codebook": "cascaded"})
        return bench

    def _entrant(self, bench: Bench) -> Entrant:
        source = type(self).__name__
        return line_up([self.scheme], bench.experiment, source, "scheme", self.options).entrants[0]

    def _replayed(self, out: Path, model: str | None = None) -> dict[str, Any]:
        bench = self._bench("rings")
        return compare(bench, schemes=[self.scheme], options=self.options, model=model, out=out)


def _scores(result: dict[str, Any]) -> dict[str, Any]:
    (scores,) = result["schemes"].values()
    keys = "triggers", "outage", "mean_se", "probes_per_trigger", "background_probes_per_s"
    return {key: scores[key] for key in keys}


def _corners(grid: Grid) -> list[Pair]:
    return [Pair(bs, ms) for bs in (0, grid.bs_beams - 1) for ms in (0, grid.ms_beams - 1)]


def _example(failed: Pair, grid: Grid) -> Example:
    """A failure after which only the pair in the middle of the grid was usable."""
    history = History()
    history.add(Reading(failed, 0, "detected", 2.0))
    levels_db = np.full(grid, FLOOR_DB, np.float16)
    levels_db[grid.bs_beams // 2, grid.ms_beams // 2] = 4
    return Example(history.context(failed, _USABLE_DB), levels_db, (failed,))


def _episode(scheme: Scheme, serving: Pair, clock: Iterator[float]) -> int:
    """Call a scheme as the loop would, until `serving` fails. Return how many pairs it names."""
    kinds = cycle(_MISSES)

    def read(pair: Pair) -> Reading:
        if pair == serving:
            return Reading(pair, next(clock), "detected", 20.0, -30.0)
        return Reading(pair, next(clock), *next(kinds))

    scheme.reset()
    if scheme.needs_sweep:
        scheme.observe([read(pair) for pair in scheme.context.grid.pairs()], "sweep")
    else:
        scheme.observe([read(pair) for pair in _corners(scheme.context.grid)], "access")
    for saved in _SAVED_PROBES:
        scheme.anticipate(serving, _USABLE_DB, next(clock))
        scheme.observe([read(serving)], "monitor")
        if partner := scheme.partner():
            scheme.observe([read(partner)], "upkeep")
        if pairs := scheme.upkeep():
            scheme.observe([read(pair) for pair in pairs], "upkeep")
        _look_around(scheme, read(serving), saved, read)
    scheme.anticipate(serving, _USABLE_DB, next(clock))
    scheme.observe([Reading(serving, next(clock), "not_detected", None)], "monitor")
    misses: list[Reading] = []
    kinds = cycle(_MISSES)
    for batch in islice(scheme.search(serving, _USABLE_DB, misses), 40):
        misses += [Reading(pair, next(clock), *next(kinds)) for pair in batch]
    return len(misses)


def _look_around(
    scheme: Scheme, serving: Reading, saved: int, read: Callable[[Pair], Reading]
) -> None:
    """Give a scheme `saved` background probes, and cut its last list short as the loop would."""
    link = scheme.context.link
    link.budget_per_s = max(_SAVED_PROBES) / 2
    link.most_saved = max(_SAVED_PROBES)
    link.saved_probes = saved
    readings: list[Reading] = []
    for batch in scheme.look_around(serving, readings):
        readings += map(read, batch[: saved - len(readings)])
        link.saved_probes = saved - len(readings)
        if not link.saved_probes:
            break
    if readings:
        scheme.prefer([serving, *readings])

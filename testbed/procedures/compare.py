"""The `compare` procedure: each scheme holds the link through the same replayed steps."""

import time
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, Literal

from threadpoolctl import threadpool_limits

from testbed.bench.models import check_model
from testbed.bench.replay import Oracle, Replay
from testbed.bench.schemes import NAMES, Schemes, kind_of, needs_examples, scheme_names
from testbed.bench.sources import Source, open_source
from testbed.core.config import Bench
from testbed.core.errors import InputError, bad_value
from testbed.core.events import (
    Emit,
    Event,
    PhaseStarted,
    Probes,
    SweepStarted,
    Timed,
    ignore,
)
from testbed.core.outbox import Outbox
from testbed.core.scheme import Scheme
from testbed.phy.layout import Layout
from testbed.predictor.examples import Example, Examples
from testbed.predictor.setup import Setup
from testbed.recovery.loop import LinkHolder
from testbed.recovery.schemes.mode_one import ModeOneSweep
from testbed.runs.intervals import in_blocks, interval, is_enough, ratio
from testbed.runs.scores import Score, Scoreboard
from testbed.runs.writer import RunWriter

_MAX_SWEEPS = 1_000_000


def compare(
    source: str | Path | Bench,
    *,
    schemes: str | Sequence[str] | None = None,
    model: str | Path | None = None,
    sweeps: int | None = None,
    probe_s: float | None = None,
    seed: int | None = None,
    out: str | Path | None = None,
    on_event: Emit = ignore,
) -> dict[str, Any]:
    """By default, every scheme that the source allows but `paper-lstm`, which is slow to train."""
    if probe_s is not None and not 0 <= probe_s <= 1:
        raise bad_value(
            "compare", "--probe-s", probe_s, "give seconds, from 0 to 1, such as 200e-6"
        )
    started_s, opened = time.perf_counter(), open_source(source, seed, probe_s)
    bench, names = opened.bench, _names(opened, schemes)
    if sweeps is not None and not 1 <= sweeps <= _MAX_SWEEPS:
        raise bad_value("compare", "--sweeps", sweeps, f"allowed 1 to {_MAX_SWEEPS}")
    model = None if model is None else Path(model)
    setup = Setup.of(bench, opened.devices)
    if model:
        check_model(bench, setup, model)
    outbox = Outbox()
    replay = Replay(bench, opened.maps, outbox)
    with threadpool_limits(1):
        ceiling_se = _ceiling_se(opened, replay)
    with RunWriter(out, "compare", bench, backend="replay") as journal, threadpool_limits(1):
        journal.set_origin(opened.origin)
        play = _Play(opened, replay, outbox, journal, on_event)
        examples = play.mode_one(sweeps or _MAX_SWEEPS) if needs_examples(names, model) else []
        made = Schemes(bench, setup, model, examples, journal.folder, play.emit)
        model, scores = made.prepare(names), {}
        for name in names:
            if kind_of(name) == "oracle":
                scores[name] = play.mode_two(name, Oracle(play.layout, replay))
                continue
            with made.open(name) as scheme:
                scores[name] = play.mode_two(name, scheme)
        journal.result = {
            **journal.labels(),
            "model": model and str(model),
            "examples": len(examples),
            "probe_s": bench.sim.probe_s,
            "ceiling_se": ceiling_se,
            "schemes": scores,
            "differences": play.scores.differences(),
            "wall_s": time.perf_counter() - started_s,
        }
    return journal.result


def _names(source: Source, asked: str | Sequence[str] | None) -> list[str]:
    bench, possible = (
        source.bench,
        [n for n in NAMES if source.maps.has_wide_beams or n != "iterative"],
    )
    names = scheme_names(bench, "--schemes", asked or [n for n in possible if n != "paper-lstm"])
    if "iterative" in names and "iterative" not in possible:
        raise bad_value(
            bench.source, "--schemes", "iterative", "a run records no wide beams, so leave it out"
        )
    if source.learning == len(source.maps.episodes):
        raise bad_value(
            bench.source,
            "experiment.hold_s",
            bench.experiment.hold_s,
            "raise it: nothing is left to score",
        )
    return names


def _ceiling_se(source: Source, replay: Replay) -> float:
    scored = source.maps.episodes[source.learning :]
    if not (ceiling_se := replay.ceiling_se(range(scored[0].start, scored[-1].stop))):
        raise InputError(
            f"{source.bench.source}: no pair is usable at any scored step; check that a trace's "
            "gain is an amplitude, not a power, or raise sim.full_power_dbm in a bench file"
        )
    return ceiling_se


class _Play:
    def __init__(
        self, source: Source, replay: Replay, outbox: Outbox, journal: RunWriter, on_event: Emit
    ) -> None:
        self._source, self._journal, self._on_event = source, journal, on_event
        self._replay, self._outbox = replay, outbox
        outbox.consumers.append(self.emit)
        self.scores = Scoreboard(source.bench)
        self.layout = Layout.of(source.bench)
        self._examples = Examples(source.bench.grid)
        self._scored = source.maps.episodes[source.learning :]
        self._walls_s: list[float] = []

    def emit(self, event: Event) -> None:
        if isinstance(event, Timed):
            self._walls_s.append(event.wall_s)
        elif _is_kept(event):
            self._journal(event)
        self._examples(event)
        self.scores(event)
        self._on_event(event)

    def mode_one(self, most: int) -> list[Example]:
        """What a live Mode I would have learnt. It stops after the episode that gives enough."""
        episodes = self._source.maps.episodes[: self._source.learning]
        recording = ModeOneSweep(self.layout, self._source.bench.sim.probe_s)
        for _ in self._episodes(1, "exhaustive", recording, episodes):
            if len(self._examples.found) >= most:
                break
        return self._examples.found[:most]

    def mode_two(self, name: str, scheme: Scheme) -> Score:
        """Its scores, with those that only a replay can give."""
        self._walls_s, shortfalls_db = [], list[float]()
        for _ in self._episodes(2, name, scheme, self._scored):
            shortfalls_db += self._replay.shortfall_db.values()
        score = self.scores.tallies[name].score()
        score["probe_s"] = self._source.bench.sim.probe_s
        for key, values in (("below_best_db", shortfalls_db), ("mean_wall_s", self._walls_s)):
            parts = in_blocks(values)
            score[key] = ratio(parts)
            if "outage" in score["intervals"] and is_enough(parts[1]) and (ends := interval(parts)):
                score["intervals"][key] = ends
        return score

    def _episodes(
        self, mode: Literal[1, 2], name: str, scheme: Scheme, episodes: list[range]
    ) -> Iterator[None]:
        bench, replay = self._source.bench, self._replay
        holder = LinkHolder(bench, self.layout, replay, scheme, replay, self._outbox, mode=mode)
        step_s = bench.experiment.monitor_s
        if episodes:
            start_s, end_s = episodes[0].start * step_s, episodes[-1].stop * step_s
            self.emit(PhaseStarted(mode=mode, scheme=name, time_s=start_s, end_s=end_s))
        for episode in episodes:
            holder.hold(replay.start(episode))
            yield


def _is_kept(event: Event) -> bool:
    """Replayed probes are not measurements, so only those that the scores rest on are kept."""
    if isinstance(event, Probes):
        return event.purpose == "monitor"
    return not isinstance(event, SweepStarted)

"""The `compare` procedure: each scheme holds the link through the same replayed steps."""

import time
from collections.abc import Iterator, Sequence
from itertools import islice
from pathlib import Path
from typing import Any, Literal

from threadpoolctl import threadpool_limits

from testbed.bench.choosing import NAMES, needs_examples, open_scheme, prepare_model, scheme_names
from testbed.bench.replaying import Oracle, Replay
from testbed.bench.sources import Source, open_source
from testbed.bench.training import check_model
from testbed.core.config import Bench
from testbed.core.errors import bad_value
from testbed.core.events import (
    Combined,
    Emit,
    Event,
    PhaseStarted,
    Probes,
    SweepStarted,
    Timed,
    ignore,
)
from testbed.core.interfaces import Scheme
from testbed.core.outbox import Outbox
from testbed.predictor.examples import examples_in
from testbed.recovery.loop import LinkHolder
from testbed.recovery.schemes import Exhaustive
from testbed.recovery.scores import Scoreboard, interval, ratio
from testbed.runs.writer import RunWriter

_MAX_SWEEPS = 1_000_000


def compare(
    source: str | Path | Bench,
    *,
    schemes: str | Sequence[str] | None = None,
    model: str | Path | None = None,
    sweeps: int | None = None,
    seed: int | None = None,
    out: str | Path | None = None,
    on_event: Emit = ignore,
) -> dict[str, Any]:
    """By default, every scheme that the source allows but `paper-lstm`, which is slow to train."""
    started_s, opened = time.perf_counter(), open_source(source, seed)
    bench, names = opened.bench, _names(opened, schemes)
    if sweeps is not None and not 1 <= sweeps <= _MAX_SWEEPS:
        raise bad_value("compare", "--sweeps", sweeps, f"allowed 1 to {_MAX_SWEEPS}")
    model = None if model is None else Path(model)
    if model:
        check_model(bench, model)
    with RunWriter(out, "compare", bench, backend="replay") as journal, threadpool_limits(1):
        journal.set_origin(opened.origin)
        play, folder, extras = _Play(opened, journal, on_event), journal.folder, {}
        learns = needs_examples(names, model)
        examples = list(islice(examples_in(play.mode_one(), bench.grid), sweeps if learns else 0))
        model = prepare_model(names, model, bench, examples, folder, play.emit)
        for name in names:
            if name == "oracle":
                extras[name] = play.mode_two(name, Oracle(play.replay))
                continue
            with open_scheme(name, model, bench, examples, folder, play.emit) as scheme:
                extras[name] = play.mode_two(name, scheme)
        scores = play.scores.schemes()
        for name, (means, intervals) in extras.items():
            scores[name] |= means | {"intervals": scores[name]["intervals"] | intervals}
        journal.result = {
            **journal.labels(),
            "model": model and str(model),
            "examples": len(examples),
            "schemes": scores,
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


class _Play:
    def __init__(self, source: Source, journal: RunWriter, on_event: Emit) -> None:
        self._source, self._journal, self._on_event = source, journal, on_event
        self.scores, self._outbox = Scoreboard(source.bench), Outbox(self.emit)
        self.replay = Replay(source.bench, source.maps, self._outbox)
        self._kept: list[Event] | None = None
        self._walls_s: list[float] = []

    def emit(self, event: Event) -> None:
        if isinstance(event, Timed):
            self._walls_s.append(event.wall_s)
        # Replayed probes are not measurements, and the source gives them again.
        elif not isinstance(event, Probes | SweepStarted | Combined):
            self._journal(event)
        if self._kept is not None:
            self._kept.append(event)
        self.scores(event)
        self._on_event(event)

    def mode_one(self) -> Iterator[Event]:
        """What a live Mode I would have journalled, an episode at a time."""
        source, self._kept = self._source, []
        for _ in self._episodes(
            1, "exhaustive", Exhaustive(source.bench.grid), source.maps.episodes[: source.learning]
        ):
            yield from self._kept
            self._kept.clear()

    def mode_two(self, name: str, scheme: Scheme) -> tuple[dict[str, Any], dict[str, Any]]:
        """The scores that events cannot give, and their intervals."""
        parts: dict[str, list[tuple[float, float]]] = {"below_best_db": [], "mean_wall_s": []}
        self._walls_s, self._kept = [], None
        for _ in self._episodes(
            2, name, scheme, self._source.maps.episodes[self._source.learning :]
        ):
            for key, values in zip(
                parts, (self.replay.shortfall_db.values(), self._walls_s), strict=True
            ):
                parts[key].append((sum(values), len(values)))
            self._walls_s = []
        intervals = {key: each for key, values in parts.items() if (each := interval(values))}
        return {key: ratio(values) for key, values in parts.items()}, intervals

    def _episodes(
        self, mode: Literal[1, 2], name: str, scheme: Scheme, episodes: list[range]
    ) -> Iterator[None]:
        bench, replay = self._source.bench, self.replay
        holder = LinkHolder(bench, replay, scheme, replay, self._outbox)
        step_s = bench.experiment.monitor_s
        if episodes:
            start_s, end_s = episodes[0].start * step_s, episodes[-1].stop * step_s
            self.emit(PhaseStarted(mode=mode, scheme=name, time_s=start_s, end_s=end_s))
        for episode in episodes:
            holder.hold(replay.start(episode))
            yield

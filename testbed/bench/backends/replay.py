"""The `replay` backend: each pair's SNR at each step, played to the loop that runs live."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from functools import cached_property
from typing import Self

from typing_extensions import override

from testbed.bench.backends.base import NEEDS_RADIOS, Backend, OpenedBackend
from testbed.bench.backends.replay_prober import Replay
from testbed.bench.backends.replay_scores import Choices
from testbed.bench.backends.replay_sources import Source, scene_source
from testbed.core.board_config import Node
from testbed.core.devices import Identity
from testbed.core.errors import InputError
from testbed.core.events import (
    Emit,
    EpisodeEnded,
    EpisodeStarted,
    Event,
    PhaseEnded,
    PhaseStarted,
    Probes,
    SweepStarted,
    Timed,
)
from testbed.core.outbox import Outbox
from testbed.core.readings import Pair
from testbed.runs.scores import Known, Score, Scoreboard


class ReplayBackend(Backend):
    """Plays the bench's own scene, unless it was made `of` another source."""

    has_radios = False

    @classmethod
    def of(cls, source: Source) -> Self:
        """Make a replay of a source that is already open, such as a recorded run."""
        backend = cls(source.bench)
        backend.source = source
        return backend

    @cached_property
    def source(self) -> Source:
        """The SNR maps, and where they came from."""
        return scene_source(self.bench)

    @cached_property
    @override
    def clock(self) -> Replay:
        return Replay(self.bench, self.source.maps, self.source.devices or {})

    @property
    @override
    def scene_end_s(self) -> float:
        return self.source.maps.episodes[-1].stop * self._step_s

    @property
    def _step_s(self) -> float:
        return self.bench.experiment.monitor_s

    @override
    def preflight(self) -> None:
        _ = self.clock

    @override
    def connect(self, stack: ExitStack, outbox: Outbox) -> OpenedBackend:
        truth, pairs = self.clock.truth, math.prod(self.bench.grid)
        self._choices = defaultdict[str, Choices](lambda: Choices(truth, self._step_s, pairs))
        self._scored: Choices | None = None  # those of the scheme that is being scored
        self._first_step = 0  # of its episode
        self.clock.emit = outbox
        outbox.consumers.append(self._note)
        return OpenedBackend(self.clock, self.source.origin)

    @override
    def durations_s(self) -> tuple[float, float]:
        learning = self.source.maps.episodes[: self.source.learning]
        learn_s = learning[-1].stop * self._step_s if learning else 0
        return learn_s, self.scene_end_s - learn_s

    @override
    def begin_phase(self, start_s: float, length_s: float) -> tuple[float, float]:
        self._scored = None
        first = self._first_step_from(start_s)
        last = min(first + round(length_s / self._step_s), self.source.maps.episodes[-1].stop)
        return first * self._step_s, last * self._step_s

    @override
    def episodes(self, start_s: float, end_s: float) -> Iterator[float]:
        first, last = (round(each / self._step_s) for each in (start_s, end_s))
        for episode in self.source.maps.episodes:
            if steps := range(max(episode.start, first), min(episode.stop, last)):
                self._first_step = steps.start
                yield self.clock.start(steps)
                self._score_episode(steps.stop)
        self.clock.play_on(last)

    @override
    def expected_devices(self) -> dict[str, Identity]:
        return self.source.devices or {}

    @override
    def why_no_wide_beams(self) -> str | None:
        if not self.source.maps.has_wide_beams:
            return "a run records no wide beams, so leave it out"
        return super().why_no_wide_beams()

    @override
    def survey(self, node: Node) -> dict[str, object]:
        raise self.refusal(NEEDS_RADIOS)

    @override
    def journal_filter(self, journal: Emit) -> Emit:
        """Of a held link's probes, which are no measurements, keep only those that are scored."""
        is_holding = False

        def keep(event: Event) -> None:
            nonlocal is_holding
            if isinstance(event, EpisodeStarted | EpisodeEnded | PhaseEnded):
                is_holding = isinstance(event, EpisodeStarted)
            is_scored = isinstance(event, Probes) and event.purpose == "monitor"
            if not is_holding or is_scored or not isinstance(event, Probes | SweepStarted | Timed):
                journal(event)

        return keep

    @override
    def oracle(self) -> Callable[[], Pair]:
        return self.clock.best_pair

    @override
    def known(self) -> Known:
        return Known(self.clock.truth.pathless_s, self.bench.sim.probe_s)

    @override
    def scores(self, board: Scoreboard) -> dict[str, Score]:
        scores = super().scores(board)
        for name, score in scores.items():
            self._choices[name].add_to(score)
        return scores

    def ceiling_se(self) -> float:
        """Give what the best pair at every scored step would carry, with no probing."""
        scored = self.source.maps.episodes[self.source.learning :]
        steps = range(scored[0].start, scored[-1].stop)
        self.clock.truth.keep(steps)  # each scheme is about to play them
        if not (ceiling_se := self.clock.truth.ceiling_se(steps)):
            raise InputError(
                f"{self.bench.source}: no pair is usable at any scored step; check that a trace's "
                "gain is an amplitude, not a power, or raise sim.full_power_dbm in a bench file"
            )
        return ceiling_se

    def _note(self, event: Event) -> None:
        if isinstance(event, PhaseStarted):
            self._scored = self._choices[event.scheme] if event.mode == 2 else None
        elif isinstance(event, PhaseEnded) and self.clock.is_held:  # a script's hold was cut short
            self._score_episode(step := self._first_step_from(self.clock.now_s()))
            self.clock.play_on(step)
        elif self._scored:
            self._scored(event)

    def _score_episode(self, stop: int) -> None:
        if self._scored:
            self._scored.add_episode(range(self._first_step, stop), self.clock.shortfall_db)

    def _first_step_from(self, time_s: float) -> int:
        return math.ceil(time_s / self._step_s - 1e-6)

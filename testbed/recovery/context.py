"""Everything that a scheme is given. It is plain data, with no reference to the bench."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from testbed.core.events import Emit, Event, Learning, TrainingStep, ignore
from testbed.core.experiment_config import Experiment
from testbed.core.readings import Grid
from testbed.phy.codebook import Codebooks
from testbed.phy.layout import Layout
from testbed.predictor.example_set import ExampleSet

Model = dict[str, NDArray[Any]]

# The journal is looked up here, so that no object that a scheme holds leads to it.
_JOURNAL: ContextVar[Emit] = ContextVar("journal", default=ignore)


@dataclass
class LinkState:
    """What the loop knows of the link just now, as `context.link`."""

    threshold_db: float = 6.77
    """The serving pair fails below this SNR."""
    workable_db: float = 7.77
    """The link can be moved to a pair that has this SNR."""
    drop_db: float | None = None
    """The bench's `trigger.drop_db`."""
    probe_s: float = 200e-6
    """How long a probe takes."""
    budget_per_s: float = 0
    """The most background probes a second that `look_around` may take, on average."""
    saved_probes: float = 0
    """How many are saved up. It gets fewer if they would run into the next reading."""
    most_saved: float = 0
    """How many can be saved up."""


@dataclass
class Context:
    """What a scheme may know, as `self.context`. Each scheme has a copy of its own."""

    layout: Layout
    """Which pairs are neighbours, and how far apart any two are."""
    codebooks: Codebooks
    """Each end's weights, directions and neighbours."""
    rng: np.random.Generator
    """Random numbers that repeat with the bench's seed, but are apart from the scene's."""
    examples: ExampleSet
    """Mode I's failures, for a scheme that has `train` or `needs_examples`. Otherwise empty."""
    options: dict[str, Any] = field(default_factory=dict)
    """The scheme's `defaults`, with the options that the user gave in their place."""
    model: Model | None = None
    """The arrays that `train` returned, or None if there are none yet."""
    experiment: Experiment = field(default_factory=Experiment)
    """The bench's `[experiment]` table, with `monitor_s` among others."""
    link: LinkState = field(default_factory=LinkState)
    """The threshold, the probe time and the budget, which the loop keeps up to date."""
    is_live: bool = False
    """False in a replay, where the scheme's own computing delays nothing."""
    has_lists: bool = False
    """Whether, just now, several MS beams on one BS beam cost little more than one."""
    spare_s: float = math.inf
    """The wall time that is free after each reading. It is infinite where time is simulated."""

    @property
    def grid(self) -> Grid:
        """How many beams each end has: `bs_beams` and `ms_beams`."""
        return self.layout.grid

    def progress(self, step: int, steps: int, loss: float = 0) -> None:
        """Show and record how far training has come. Steps count from 1."""
        report(TrainingStep(step=int(step), steps=int(steps), loss=float(loss)))


def report(event: Event) -> None:
    """Record an event about learning. A scheme can add no other kind to a run."""
    if type(event) not in (Learning, TrainingStep):
        raise TypeError(f"a scheme cannot report a {type(event).__name__}")
    _JOURNAL.get()(event)


@contextmanager
def reporting_to(emit: Emit) -> Iterator[None]:
    """Send what schemes report in this thread to `emit`."""
    token = _JOURNAL.set(emit)
    try:
        yield
    finally:
        _JOURNAL.reset(token)

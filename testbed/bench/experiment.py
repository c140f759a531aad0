"""Holds the link with schemes: learn in Mode I, train, then score each scheme in Mode II."""

from collections.abc import Callable, Sequence
from contextlib import ExitStack
from functools import cache
from pathlib import Path
from typing import Literal

from testbed.bench.backends import Backend
from testbed.bench.models import check_model
from testbed.bench.positioners import Shuttle, move_and_wait
from testbed.bench.schemes import Schemes, kind_of, needs_examples
from testbed.bench.session import Session
from testbed.bench.turns import take_turns
from testbed.core.errors import TestbedError, bad_value
from testbed.core.events import PhaseStarted, ignore
from testbed.core.scheme import Scheme
from testbed.phy.layout import Layout
from testbed.predictor.examples import Example, Examples
from testbed.predictor.setup import Setup
from testbed.recovery.loop import LinkHolder
from testbed.recovery.schemes.mode_one import ModeOneSweep


def check_schemes(backend: Backend, names: Sequence[str], model: Path | None) -> None:
    """Refuse schemes, or a model, that cannot run on this bench. It opens no board."""
    bench = backend.bench
    learn_s, _ = backend.durations_s()
    if model:
        check_model(bench, Setup.of(bench, backend.expected_devices()), model)
    if needs_examples(names, model) and not learn_s:
        remedy = "a scheme that learns needs Mode I, so raise it, or for lstm give --model"
        raise bad_value(bench.source, "experiment.learn_s", bench.experiment.learn_s, remedy)
    if "oracle" in names:
        backend.oracle()
    if "iterative" in names and (reason := backend.why_no_wide_beams()):
        raise bad_value(bench.source, "the scheme", "iterative", reason)


class LinkExperiment:
    """Runs the two modes on an opened bench. `examples` are what Mode I has recorded so far.

    A `start_s` is a time in the scene, to which it is wound for each phase. With None, and in a
    real room, each phase starts when the last has ended.
    """

    def __init__(self, session: Session) -> None:
        self.examples: list[Example] = []
        self._session = session
        self._backend = session.backend
        self._bench = session.backend.bench
        self._layout = Layout.of(self._bench)

    def learn_train_hold(
        self,
        names: Sequence[str],
        model: Path | None,
        *,
        learn_s: float,
        hold_s: float,
        start_s: float | None = 0,
        most_examples: int | None = None,
    ) -> Path | None:
        """Run Mode I, train the schemes that need it, and hold the link with each.

        Mode II starts `learn_s` into the scene even if Mode I is skipped, so that results with
        and without a model are of the same events. Returns the model that was used, if any.
        """
        bench, session = self._bench, self._session
        session.prober.join()  # only now does a BS on another host say how it is calibrated
        setup = Setup.of(bench, session.prober.devices)
        if model:
            check_model(bench, setup, model)
        learns = needs_examples(names, model)
        # Live sweeps are worth recording even if no scheme needs them, for `train` and `compare`.
        if learns or (self._backend.has_radios and not model):
            self._learn(start_s, learn_s, most_examples if learns else 0)
        session.prober.leave()
        sampler = session.mobile.sampler if self._backend.has_radios else None
        folder = session.journal.folder
        schemes = Schemes(bench, setup, model, self.examples, folder, session.emit, sampler)
        model = schemes.prepare(names)
        self._hold_each(schemes, names, None if start_s is None else start_s + learn_s, hold_s)
        return model

    def _learn(self, start_s: float | None, length_s: float, most: int | None) -> None:
        """Run Mode I, and keep up to `most` examples. It ends after the episode that has enough."""
        examples = Examples(self._bench.grid)

        def has_enough() -> bool:
            return bool(most and len(examples.found) >= most)

        with self._session.also(ignore if most == 0 else examples):
            sweeps = ModeOneSweep(self._layout, self._bench.sim.probe_s)
            self._run_phase(1, "exhaustive", sweeps, start_s, length_s, has_enough)
        self.examples += examples.found[:most]

    def _hold_each(
        self, schemes: Schemes, names: Sequence[str], start_s: float | None, hold_s: float
    ) -> None:
        """Run Mode II. A scene is played again for each scheme; in a real room they take turns."""
        with ExitStack() as stack:

            @cache
            def opened(name: str) -> Scheme:
                if kind_of(name) == "oracle":
                    return self._backend.oracle()
                return stack.enter_context(schemes.open(name))

            turns = [(name, hold_s) for name in names]
            if self._backend.is_real_time:
                turns = take_turns(self._bench, names, hold_s)
                for name in names:  # no training between turns, while the room drifts
                    opened(name)
            for name, length_s in turns:
                self._run_phase(2, name, opened(name), start_s, length_s)

    def _run_phase(
        self,
        mode: Literal[1, 2],
        name: str,
        scheme: Scheme,
        start_s: float | None,
        length_s: float,
        has_enough: Callable[[], bool] = lambda: False,
    ) -> None:
        if not length_s:
            return
        bench, backend, session = self._bench, self._backend, self._session
        clock, prober = backend.clock, session.prober
        if bench.rail:
            self._return_rail()
        prober.join()
        start_s, end_s = backend.begin_phase(
            clock.now_s() if start_s is None else start_s, length_s
        )
        session.emit(PhaseStarted(mode=mode, scheme=name, time_s=start_s, end_s=end_s))
        link_clock = Shuttle(bench.rail, session, clock) if bench.rail else clock
        holder = LinkHolder(
            bench, self._layout, prober, scheme, link_clock, session.emit, prober.watch, mode
        )
        for episode_end_s in backend.episodes(start_s, end_s):
            # A real sweep can take seconds, which must not come out of a short turn.
            holder.hold(episode_end_s, add_sweep_time=backend.is_real_time)
            if has_enough():
                break
        prober.leave()  # so the BS is silent while a model trains or a rail returns
        if bench.rail and bench.rail.homing == "none":  # the next command takes its place for 0
            self._return_rail()
        if backend.has_radios and not session.mobile.has_heard:
            remedy = session.mobile.diagnosis.silence_remedy()
            raise TestbedError(f"the MS heard no PSS from the BS in {length_s:g} s; {remedy}")

    def _return_rail(self) -> None:
        self._session.prober.leave()
        move_and_wait(self._session.positioners["rail"], 0, self._backend.clock)

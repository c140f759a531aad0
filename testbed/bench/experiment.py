"""Holds the link with schemes: learn in Mode I, train, then score each scheme in Mode II."""

from collections.abc import Callable
from contextlib import AbstractContextManager, ExitStack, nullcontext
from functools import cache, partial
from pathlib import Path
from typing import Any, Literal

from testbed.bench.backends import Backend
from testbed.bench.lineup import Entrant, Lineup
from testbed.bench.models import ModelFile, save_model, unused_path
from testbed.bench.positioners import Shuttle, move_and_wait
from testbed.bench.schemes import SchemeFactory, record_of, require_examples
from testbed.bench.session import Session
from testbed.bench.turns import take_turns
from testbed.core.errors import TestbedError, bad_value
from testbed.core.events import Event, PhaseStarted, Resolved, ignore
from testbed.core.seeds import scheme_rng
from testbed.nodes.shared_settings import radio_settings
from testbed.predictor.examples import Example, Examples
from testbed.predictor.setup import Setup
from testbed.recovery.access import FirstAccess
from testbed.recovery.context import Model
from testbed.recovery.loop import LinkHolder
from testbed.recovery.scheme import Scheme
from testbed.recovery.schemes.mode_one import ModeOneSweep
from testbed.recovery.schemes.oracle import Oracle
from testbed.runs.trigger_iq import TriggerIq


def check_schemes(backend: Backend, lineup: Lineup, sweeps: int | None = None) -> None:
    """Refuse schemes, or a model, that cannot run on this bench. It opens no board.

    `sweeps` is the most that Mode I may keep, if the user has said.
    """
    bench = backend.bench
    learn_s, _ = backend.durations_s()
    for model in lineup.models:
        model.require_fit(Setup.of(bench, backend.expected_devices()), bench.source)
    for entrant in lineup.entrants:
        if entrant.needs_examples and (sweeps == 0 or not learn_s):
            remedy = f"{entrant.label} learns from Mode I, so raise it"
            remedy += ", or give --model" if entrant.must_train else ""
            if sweeps == 0:
                raise bad_value(bench.source, "--sweeps", sweeps, remedy)
            raise bad_value(bench.source, "experiment.learn_s", bench.experiment.learn_s, remedy)
        if entrant.code.scheme is Oracle:
            backend.oracle()
        is_wide = entrant.code.scheme.names_wide_beams(entrant.options)
        if is_wide and (reason := backend.why_no_wide_beams()):
            raise bad_value(bench.source, "the scheme", entrant.label, reason)
        if entrant.model:
            SchemeFactory.of(bench).try_out(entrant)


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
        self._factory = SchemeFactory.of(
            self._bench, self._backend.has_radios, self._backend.is_real_time
        )
        self._factory.examples = self.examples
        self._entrants: dict[str, Entrant] = {}  # all that have held the link here, by label
        self._latest: dict[str, ModelFile] = {}  # what pretrained schemes have learnt here since
        self._trains_pretrained = True
        if self._bench.experiment.keep_iq and self._backend.has_radios:
            self._keep_iq()

    def learn_train_hold(
        self,
        lineup: Lineup,
        *,
        learn_s: float,
        hold_s: float,
        start_s: float | None = 0,
        most_examples: int | None = None,
        on_own_probes: bool = False,
    ) -> Path | None:
        """Run Mode I, train the schemes that need it, and hold the link with each.

        Mode II starts `learn_s` into the scene even if Mode I is skipped, so that results with
        and without a model are of the same events. With `on_own_probes`, a pretrained scheme gets
        no sweeps, and holds the link unscored until then. The code that ran and how it learnt go
        into the run's result. Returns the first model that was used, if any.
        """
        bench, session = self._bench, self._session
        for entrant in lineup.entrants:
            self._enter(entrant)
        session.prober.join()  # only now does a BS on another host say how it is calibrated
        self._setup = Setup.of(bench, session.prober.devices)
        for model in lineup.models:
            model.require_fit(self._setup, bench.source)
        self._learn_beforehand(lineup, start_s, learn_s, most_examples, on_own_probes)
        # The model that the result names is trained now, and any other before its scheme's turn.
        learners = [each for each in lineup.entrants if each.model or self._will_train(each)]
        first = min(learners, key=lambda each: each.label != "lstm", default=None)
        if first:
            self._train(first)
        self._hold_each(lineup, None if start_s is None else start_s + learn_s, hold_s)
        used = first.model if first else next(iter(lineup.models), None)
        return used.path if used else None

    def _learn_beforehand(
        self,
        lineup: Lineup,
        start_s: float | None,
        length_s: float,
        most_examples: int | None,
        on_own_probes: bool,
    ) -> None:
        """Spend the time before Mode II, on Mode I and on pretrained schemes' own probes."""
        session = self._session
        self._trains_pretrained = not on_own_probes
        learns = lineup.needs_examples or (
            self._trains_pretrained and any(each.can_train for each in lineup.entrants)
        )
        # Live sweeps are worth recording even if no scheme needs them, for `train` and `compare`.
        if most_examples != 0 and (learns or (self._backend.has_radios and not lineup.models)):
            self._learn(start_s, length_s, most_examples or (None if learns else 0))
        session.prober.leave()
        if lineup.needs_examples:
            require_examples(self.examples, session.journal.folder)
        for entrant in lineup.entrants:
            if entrant.code.scheme.needs_examples and not entrant.model:
                self._record(entrant, "sweeps", sweeps=len(self.examples))
            if on_own_probes and entrant.is_new_here and length_s:
                self._learn_unaided(entrant, start_s or 0, length_s)

    def _learn_unaided(self, entrant: Entrant, start_s: float, length_s: float) -> None:
        """Let a scheme hold the link unscored, and make what it learns its model."""

        def keep(arrays: Model) -> None:
            model = self._save(entrant, "model", arrays)
            self._share(entrant, model, "own_probes", held_s=round(length_s, 6))

        with (
            self._session.unrecorded(f"Own probes: {entrant.label}", start_s, length_s),
            self._open(entrant, keep) as scheme,
        ):
            self._run_phase(2, entrant.label, scheme, start_s, length_s)

    def _keep_iq(self) -> None:
        bench, session = self._bench, self._session
        radio, origin = radio_settings(bench, bench.ms.rx_gain_db), session.labels()["origin"]
        keeper = TriggerIq(bench.experiment.keep_iq, radio, session.journal.folder, origin)
        session.mobile.on_captures = keeper.keep
        session.emit.consumers.append(keeper)

    def _enter(self, entrant: Entrant) -> None:
        """Record a scheme's code. Other code or options under an earlier label get a new one."""
        name, copies = entrant.code.short_name, 1
        while (earlier := self._entrants.get(entrant.label)) and not earlier.is_like(entrant):
            copies += 1
            entrant.label = f"{name}#{copies}"
        self._entrants[entrant.label] = entrant
        is_tried = entrant.model is not None  # by `check_schemes`
        entrant.model = entrant.model or self._latest.get(entrant.label)  # a script's holds go on
        self._record(entrant, "model" if entrant.model else "nothing")  # even if it then fails
        if not is_tried:
            self._factory.try_out(entrant)

    def _record(self, entrant: Entrant, learnt_from: str, **amount: Any) -> None:
        result = self._session.journal.result
        result.setdefault("code", {})[entrant.label] = record_of(entrant)
        result.setdefault("learnt", {})[entrant.label] = {"from": learnt_from, **amount}

    def _will_train(self, entrant: Entrant) -> bool:
        is_offered = self._trains_pretrained and bool(self.examples)
        return entrant.must_train or (entrant.can_train and is_offered)

    def _train(self, entrant: Entrant) -> None:
        """Give a scheme a model from Mode I's examples, if it is to have one."""
        if self._will_train(entrant):
            path = unused_path(self._session.journal.folder, "model", entrant.code.short_name)
            model = self._factory.train(entrant, path, self._setup, self._session.emit)
            self._share(entrant, model, "sweeps", sweeps=len(self.examples))

    def _share(self, entrant: Entrant, model: ModelFile, learnt_from: str, **amount: Any) -> None:
        """Give a new model to a scheme, and to its copies."""
        for each in self._entrants.values():
            if each.model is None and each.is_like(entrant):
                each.model = model
                self._record(each, learnt_from, **amount)

    def _save(self, entrant: Entrant, kind: str, arrays: Model) -> ModelFile:
        scheme = entrant.code.scheme
        path = unused_path(self._session.journal.folder, kind, entrant.code.short_name)
        return save_model(path, arrays, scheme.__name__, self._setup, scheme.is_pretrained)

    def _keep_update(self, entrant: Entrant, arrays: Model) -> None:
        model = self._save(entrant, "updated", arrays)
        if model.is_pretrained:
            self._latest[entrant.label] = model
            self._session.journal.result.setdefault("kept", {})[entrant.label] = str(model.path)

    def _open(
        self, entrant: Entrant, keep: Callable[[Model], None]
    ) -> AbstractContextManager[Scheme]:
        session = self._session
        return self._factory.open(
            entrant, keep, session.emit, lambda: session.prober.longest_list > 1
        )

    def _learn(self, start_s: float | None, length_s: float, most: int | None) -> None:
        """Run Mode I until it has `most` examples, or its time is up. With 0 it only records."""
        examples = Examples(self._bench.grid)

        def has_enough() -> bool:
            return bool(most and len(examples.found) >= most)

        options = {"probe_s": self._bench.sim.probe_s}
        with self._session.also(ignore if most == 0 else examples):
            sweeps = ModeOneSweep.create(self._factory.context(ModeOneSweep, options))
            self._run_phase(1, "exhaustive", sweeps, start_s, length_s, has_enough)
        self.examples += examples.found[:most]

    def _hold_each(self, lineup: Lineup, start_s: float | None, hold_s: float) -> None:
        """Run Mode II. A scene is played again for each scheme; in a real room they take turns."""
        names = [each.label for each in lineup.entrants]
        with ExitStack() as stack:

            @cache
            def opened(name: str) -> Scheme:
                entrant = self._entrants[name]
                if entrant.code.scheme is Oracle:
                    oracle = Oracle.create(self._factory.context(Oracle, {}))
                    oracle.best_pair = self._backend.oracle()
                    return oracle
                self._train(entrant)
                return stack.enter_context(self._open(entrant, partial(self._keep_update, entrant)))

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
        rail = bench.rail if "rail" in session.positioners else None  # a replay moves no motor
        if rail:
            self._return_rail()
        prober.join()
        start_s, end_s = backend.begin_phase(
            clock.now_s() if start_s is None else start_s, length_s
        )
        session.emit(PhaseStarted(mode=mode, scheme=name, time_s=start_s, end_s=end_s))
        link_clock = Shuttle(rail, session, clock) if rail else clock
        layout = self._factory.layout
        holder = LinkHolder(
            bench,
            layout,
            prober,
            scheme,
            link_clock,
            session.emit,
            prober.watch,
            mode,
            access=partial(FirstAccess, self._factory.codebooks, scheme_rng(bench.seed)),
            is_sweep_free=not backend.has_radios,
        )

        def stop_if_enough(event: Event) -> None:
            if isinstance(event, Resolved) and has_enough():
                holder.stop()

        with session.also(stop_if_enough) if mode == 1 else nullcontext():
            for episode_end_s in backend.episodes(start_s, end_s):
                # A real sweep can take seconds, which must not come out of a short turn.
                holder.hold(episode_end_s, add_sweep_time=backend.is_real_time)
                if has_enough():
                    break
        prober.leave()  # so the BS is silent while a model trains or a rail returns
        if rail and rail.homing == "none":  # the next command takes its place for 0
            self._return_rail()
        if backend.has_radios and not session.mobile.has_heard:
            remedy = session.mobile.diagnosis.silence_remedy()
            raise TestbedError(f"the MS heard no PSS from the BS in {length_s:g} s; {remedy}")

    def _return_rail(self) -> None:
        self._session.prober.leave()
        move_and_wait(self._session.positioners["rail"], 0, self._backend.clock)

"""The live bench, which users' scripts and our own procedures share. See docs/own-script.md."""

import math
import weakref
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from functools import cached_property
from pathlib import Path
from types import TracebackType
from typing import TYPE_CHECKING, Self

from numpy.typing import ArrayLike

from testbed.bench import arguments
from testbed.bench.backends import Backend, backend_for
from testbed.bench.partial_sweep import FEED_WAIT_S, partial_sweep
from testbed.bench.positioners import check_move, move_and_wait
from testbed.bench.session import Session
from testbed.bench.steering import Steering
from testbed.core.board_config import NODES, Node
from testbed.core.config import Bench
from testbed.core.errors import TestbedError, bad_value
from testbed.core.events import Captured, Emit, Moved, PhaseEnded, Recorded, SweepStarted, ignore
from testbed.core.interfaces import Complex
from testbed.core.readings import Grid, Pair, Reading
from testbed.core.seeds import scheme_rng
from testbed.phy.codebook import Codebook, Codebooks
from testbed.runs.iq_writer import write_iq
from testbed.runs.manifest import SCRIPT

if TYPE_CHECKING:  # a sweep starts sooner without these
    from testbed.bench.experiment import LinkExperiment
    from testbed.recovery.registry import Asked
    from testbed.runs.scores import Score, Scoreboard

MAX_SAMPLES = 1_000_000  # of one capture: what a Pluto can hand over USB within its timeout
_MAX_SECONDS = 1e6
Direction = float | tuple[float, float]


def open_bench(
    bench: Bench | str | Path, *, out: str | Path | None = None, on_event: Emit = ignore
) -> "LiveBench":
    """Open a bench for your own measurements, and keep them in a new run in `out`.

    `bench` is a loaded bench, a bench file or a profile. A run's folder or a path trace is
    replayed. Use the result in a `with` block, or call its `close`.
    """
    return LiveBench(backend_for(bench), SCRIPT, out, on_event)


class LiveBench:
    """An opened bench. Everything that it measures goes into its run at once.

    The BS starts to transmit at the first call that needs it. It mutes when no call has come for
    `link.silence_s`, and the next call starts it again. Use a live bench from one thread at a time.
    """

    def __init__(
        self, backend: Backend, command: str, out: str | Path | None, *consumers: Emit
    ) -> None:
        with ExitStack() as stack:
            self._session = Session(backend, command, out, stack, *consumers)
            self._stack = stack.pop_all()
        # A bench that is dropped, or still open when Python exits, ends as an aborted run.
        self._finaliser = weakref.finalize(
            self, self._stack.__exit__, SystemExit, SystemExit(), None
        )
        self._backend = backend
        self._captures = 0
        self._access_rng = scheme_rng(backend.bench.seed)
        # A trace holds its last step for ever, which a script must not take for new readings.
        self._end_s = backend.scene_end_s if command == SCRIPT else math.inf

    def __enter__(self) -> Self:
        return self

    def __exit__(
        self,
        kind: type[BaseException] | None,
        error: BaseException | None,
        traceback: TracebackType | None,
    ) -> None:
        if self._finaliser.detach():
            session = self._session
            summary = {"probes": session.prober.probes, "faults": session.prober.faults}
            if session.journal.command == SCRIPT:
                session.journal.result = session.labels() | summary | session.journal.result
            self._stack.__exit__(kind, error, traceback)

    def close(self) -> None:
        """Silence the bench, release its boards and complete the run. It may be called twice."""
        self.__exit__(None, None, None)

    @property
    def session(self) -> Session:
        """The opened parts, for the testbed's own procedures."""
        if not self._finaliser.alive:
            raise TestbedError(f"{self.folder}: this bench has been closed; call open_bench again")
        return self._session

    @property
    def bench(self) -> Bench:
        """The bench's settings."""
        return self._backend.bench

    @property
    def folder(self) -> Path:
        """The run's folder."""
        return self._session.journal.folder

    @property
    def grid(self) -> Grid:
        """How many beams each node can serve on: `bs_beams` and `ms_beams`."""
        return self.bench.grid

    @property
    def codebooks(self) -> Codebooks:
        """Each node's beams, as `bs` and `ms`, with their weights and directions."""
        return self._steering.codebooks

    @property
    def time_s(self) -> float:
        """The time of the scene: simulated, or on hardware since the first measurement."""
        return self._backend.clock.now_s()

    def steer(
        self,
        bs: int | Pair | None = None,
        ms: int | None = None,
        *,
        bs_deg: Direction | None = None,
        ms_deg: Direction | None = None,
    ) -> None:
        """Put a node on a beam of its codebook, or point it at an azimuth or (azimuth, elevation).

        A node that is not named stays as it is; both start on beam 0. A reading's `pair` steers
        both. An array that takes no weights uses its nearest beam.
        """
        if isinstance(bs, Pair) and ms is None:
            bs, ms = bs
        beams, directions = dict[Node, int](), dict[Node, tuple[float, float]]()
        for node, beam, angle, count in zip(
            NODES, (bs, ms), (bs_deg, ms_deg), self._beams, strict=True
        ):
            if beam is not None and angle is not None:
                raise bad_value("steer", f"{node}_deg", angle, f"give it or {node}, not both")
            if beam is not None:
                beams[node] = arguments.whole_number("steer", node, beam, 0, count - 1)
            if angle is not None:
                usual_deg = self.bench.station(node).array.elevation_deg
                directions[node] = arguments.direction_from(f"{node}_deg", angle, usual_deg)
        with self._on_air() as session:
            for node, beam in beams.items():
                self._steering.choose_beam(node, beam)
            for node, direction in directions.items():
                self._steering.choose_angle(node, *direction)
            session.prober.serve(self._steering.pair)

    def set_weights(self, node: str, weights: ArrayLike, *, calibrated: bool = True) -> Complex:
        """Give a node one complex weight for each element, and return them as quantised.

        The weights multiply the elements' signals, and the largest gets full gain. The node's
        calibration table corrects them first, unless `calibrated` is False.
        """
        end = arguments.node_from("set_weights", node)
        asked = arguments.weights_from(weights, self.bench.station(end).array.elements)
        with self._on_air():
            return self._steering.choose_weights(end, asked, calibrated)

    def measure(self) -> Reading:
        """Take one reading on what `steer` and `set_weights` chose."""
        with self._on_air() as session:
            return session.prober.probe([self._steering.pair], "script")[0]

    def probe(self, pairs: Iterable[Sequence[int]]) -> list[Reading]:
        """Take one reading of each (BS beam, MS beam), in order, as fast as the boards allow.

        `measure` and `capture` keep their own beams. A list of every pair counts as a sweep.
        """
        checked = arguments.pairs_from(pairs, self._beams)
        if len(checked) == self.grid.size and sorted(checked) == self.grid.pairs():
            return self._sweep(checked)
        with self._on_air() as session:
            return session.prober.probe(checked, "script") if checked else []

    def sweep(self, wider: int = 0) -> list[Reading]:
        """Read every pair of beams, `wider` stages up each cascaded codebook."""
        bs_beams, ms_beams = stages_of(self._steering.codebooks, wider, "sweep")
        if wider and (reason := self._backend.why_no_wide_beams()):
            raise bad_value("sweep", "wider", wider, reason)
        return self._sweep([Pair(bs, ms) for bs in bs_beams for ms in ms_beams])

    def access(self, probes: int) -> list[Reading]:
        """Search for the best pair by first access, and return the readings of `probes` pairs.

        With as many probes as there are pairs, or more, it is a sweep.
        """
        if (probes := arguments.probes_from("access", "probes", probes)) >= self.grid.size:
            return self.sweep()
        with self._on_air() as session:
            return partial_sweep(session, self.codebooks, self._access_rng, probes)

    def capture(self, count: int) -> Complex:
        """Take `count` consecutive IQ samples, with full scale as 1, and keep them as SigMF."""
        count = arguments.whole_number("capture", "count", count, 1, MAX_SAMPLES)
        with self._on_air() as session:
            mobile, pair, time_s = session.mobile, self._steering.pair, self.time_s
            samples = mobile.samples(pair, count)
            self._captures += 1
            radio, origin = mobile.gain.nominal, session.journal.labels()["origin"]
            notes = {"bs": pair.bs, "ms": pair.ms, "time_s": time_s, "gain_db": radio.gain_db}
            file = write_iq(
                self.folder,
                f"capture-{self._captures:06d}",
                f"{origin}: a script's capture",
                radio,
                [samples],
                [{f"testbed:{key}": value for key, value in notes.items()}],
            )
            session.emit(Captured(time_s=time_s, pair=pair, samples=count, file=file))
        return samples

    def move(self, name: str, position: float) -> float:
        """Turn the "turntable" to an angle, or send the "rail" to a place, with the BS silent.

        Angles are in degrees counter-clockwise. It waits, and returns the position reached.
        """
        name = str(name).strip().lower()
        scale, session = check_move(self.bench, name, position), self.session
        session.mobile.leave()
        session.mobile.bs.heed_off()
        motor = session.positioners[name]
        try:
            move_and_wait(motor, scale * position, self._backend.clock)
            reached = round(motor.position() / scale, 3)
        except BaseException:
            self._stop(name, position)
            raise
        if name == "turntable":  # a rotator may have gone to the same heading by another turn
            reached = round(position + (reached - position + 180) % 360 - 180, 3)
        session.emit(
            Moved(
                time_s=self.time_s,
                positioner=name,
                target=position,
                stage="arrived",
                position=reached,
            )
        )
        return reached

    def wait(self, seconds: float) -> None:
        """Let the scene's time pass, with the BS transmitting on the chosen beam."""
        end_s = self.time_s + arguments.seconds_from("wait", seconds, _MAX_SECONDS)
        backend = self._backend
        heartbeat_s = self.bench.link.silence_s / 8 if backend.is_real_time else _MAX_SECONDS
        with self._on_air() as session:
            while self.time_s < end_s:
                session.prober.serve(self._steering.pair)
                backend.clock.wait_until(min(self.time_s + heartbeat_s, end_s))

    def mute(self) -> None:
        """Silence the BS now. The next call that needs it starts it again."""
        self.session.prober.leave()

    def record(self, name: str, /, **values: object) -> None:
        """Add a row of your own to the run: numbers, text, or lists and arrays of numbers."""
        columns = arguments.values_from(name, values)
        self.session.emit(Recorded(time_s=self.time_s, name=name, values=columns))

    def hold(
        self,
        scheme: "Asked",
        seconds: float | None = None,
        *,
        options: Mapping[str, object] | None = None,
        model: str | Path | None = None,
    ) -> "Score":
        """Hold the link with a scheme from now on, and return the scores of this hold.

        `scheme` is a class or a name, as in docs/own-scheme.md. `seconds` is by default the
        bench's `hold_s`. A scheme that must learn and is given no `model` first has Mode I, unless
        an earlier hold has recorded it. A pretrained scheme starts at once, and carries on from
        what it learnt in its last hold.
        """
        from testbed.bench.experiment import check_schemes
        from testbed.bench.lineup import line_up
        from testbed.runs.scores import Scoreboard

        backend, session = self._backend, self.session
        lineup = line_up([scheme], self.bench.experiment, "hold", "the scheme", options, model)
        check_schemes(backend, lineup)
        learn_s, hold_s = backend.durations_s()
        if self.experiment.examples or not lineup.needs_examples:
            learn_s = 0
        left_s = min(backend.scene_end_s - self.time_s - learn_s, _MAX_SECONDS)
        hold_s = arguments.seconds_from(
            "hold", hold_s if seconds is None else seconds, max(left_s, 0)
        )
        if hold_s < (step_s := self.bench.experiment.monitor_s):
            remedy = f"give at least experiment.monitor_s, which is {step_s:g}"
            raise bad_value("hold", "seconds", hold_s, remedy)
        scores = Scoreboard(self.bench)
        with self._on_air(), session.also(scores), session.also(self._all_holds):
            try:
                self.experiment.learn_train_hold(
                    lineup, learn_s=learn_s, hold_s=hold_s, start_s=None
                )
            except BaseException:
                if "rail" in session.positioners:
                    self._stop("rail", 0)
                raise
            finally:
                session.emit(PhaseEnded(time_s=self.time_s))
                if self._all_holds.tallies:
                    session.journal.result["schemes"] = backend.scores(self._all_holds)
        if "rail" in session.positioners:
            self.move("rail", 0)
        return scores.schemes(backend.known())[lineup.entrants[0].label]

    @cached_property
    def experiment(self) -> "LinkExperiment":
        """Mode I, training and Mode II on this bench, for `hold` and the testbed's procedures."""
        from testbed.bench.experiment import LinkExperiment

        return LinkExperiment(self._session)

    @cached_property
    def _all_holds(self) -> "Scoreboard":
        from testbed.runs.scores import Scoreboard

        return Scoreboard(self.bench)

    @cached_property
    def _steering(self) -> Steering:
        return Steering(self._session)

    @cached_property
    def _beams(self) -> Grid:
        """How many beams each node can be put on, with the wide ones of a cascade."""
        if self._backend.why_no_wide_beams():
            return self.grid
        return Grid(*(len(each.weights) for each in self._steering.codebooks))

    @contextmanager
    def _on_air(self) -> Iterator[Session]:
        """Have the BS transmit. A notebook goes on after an error, so any error silences it."""
        session = self.session
        try:
            if self._end_s < math.inf and self.time_s >= self._end_s:
                kind = "trace" if self._backend.has_radios else "replay"
                raise TestbedError(
                    f"{self.bench.source}: the {kind} ended at {self._end_s:g} s; open the bench "
                    "again to start it afresh, or use a longer one"
                )
            session.prober.join()
            yield session
        except BaseException:
            session.prober.abandon()
            raise
        session.emit.flush()

    def _stop(self, positioner: str, target: float) -> None:
        """Halt a move that was cut short. Later readings get no position, not the last known."""
        self._session.positioners[positioner].close()
        self._session.emit(
            Moved(time_s=self.time_s, positioner=positioner, target=target, stage="moving")
        )

    def _sweep(self, pairs: list[Pair]) -> list[Reading]:
        """Pairs that met a dead feed are read again once it is back, as after any other fault."""
        with self._on_air() as session:
            probe, clock = session.prober.probe, self._backend.clock
            session.emit(SweepStarted(time_s=clock.now_s(), pairs=len(pairs)))
            readings = {each.pair: each for each in probe(pairs, "sweep")}
            while dead := [pair for pair, each in readings.items() if each.status == "dead_feed"]:
                clock.wait_until(clock.now_s() + FEED_WAIT_S)
                readings[dead[0]] = probe(dead[:1], "sweep")[0]
                if readings[dead[0]].status != "dead_feed" and dead[1:]:
                    readings |= {each.pair: each for each in probe(dead[1:], "sweep")}
        return list(readings.values())


def stages_of(codebooks: Iterable[Codebook], wider: int, source: str) -> list[range]:
    """Give each codebook's beams `wider` stages above its serving ones, or its widest."""
    cascades = [each.stages[::-1] for each in codebooks]
    most = max(map(len, cascades)) - 1
    if not 0 <= wider <= most:
        remedy = f'allowed 0 to {most}; arrays with codebook = "cascaded" have wider stages'
        raise bad_value(source, "wider", wider, remedy)
    return [stages[min(wider, len(stages) - 1)] for stages in cascades]

"""Stands between the loop and a scheme: checks what the scheme names, and reports its faults."""

import operator
import reprlib
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from itertools import islice
from typing import Any

import numpy as np
from typing_extensions import override

from testbed.core.events import Emit
from testbed.core.readings import Grid, Pair, Purpose, Reading
from testbed.recovery.blame import blame, definition_of, describe, paused_at
from testbed.recovery.context import Context, Model, reporting_to
from testbed.recovery.registry import SETUP_LIMIT_S, SchemeCode
from testbed.recovery.scheme import Batches, Scheme
from testbed.recovery.time_limit import Caller, time_limit

_MOST_EMPTY_BATCHES = 100_000  # in a row; more than any grid has pairs
_LONGEST_BATCH = 4 * 65_536
_YIELD_IT = "`yield` a list of pairs, or `yield from` several lists"
_SEQUENCES = list, tuple
_INTEGERS = int, np.integer


class _BadAnswer(Exception):
    """A scheme's method gave something that the loop cannot use."""


class _Calls:
    """Calls one scheme's code, and turns whatever goes wrong in it into a `SchemeError`."""

    def __init__(self, code: SchemeCode, caller: Caller, limit: str) -> None:
        self._code = code
        self._caller = caller
        self._limit = limit
        self.has_failed = False

    def run(self, method: str, function: Callable[..., Any], *arguments: Any) -> Any:
        """Call `function`, which runs the scheme's `method`."""
        try:
            return self._caller(function, *arguments)
        except KeyboardInterrupt:
            raise
        except BaseException as error:
            self.has_failed = True
            code = self._code
            places = definition_of(code.scheme, method)
            if arguments and method in ("search", "look_around"):
                places += paused_at(arguments[0])
            if isinstance(error, _BadAnswer):
                raise blame(code.short_name, f"{error}, in {method}", places, code.files) from None
            if code.is_built_in:
                raise
            problem, stack = describe(error, method, self._limit)
            raise blame(code.short_name, problem, places + stack, code.files) from error


@contextmanager
def _calls(code: SchemeCode, limit_s: float | None, remedy: str) -> Iterator[_Calls]:
    with time_limit(None if code.is_built_in else limit_s) as caller:
        yield _Calls(code, caller, f"{limit_s or 0:g} s; {remedy}")


def create(code: SchemeCode, context: Context) -> Scheme:
    """Run a scheme's constructor, and its `load` if the context has a model."""
    limit_s = max(SETUP_LIMIT_S, context.experiment.scheme_timeout_s)
    remedy = "if it needs longer, raise experiment.scheme_timeout_s above that"
    with _calls(code, limit_s, remedy) as calls:
        method = "__init__" if context.model is None else "__init__ or load"
        return calls.run(method, code.scheme.create, context)


def train(code: SchemeCode, context: Context, emit: Emit) -> Model:
    """Train a new instance of a scheme on `context.examples`, and return its model."""
    limit_s = context.experiment.training_timeout_s
    scheme = create(code, context)
    remedy = "if it needs longer, raise experiment.training_timeout_s"
    with reporting_to(emit), _calls(code, limit_s, remedy) as calls:
        return calls.run("train", lambda: _checked_model(scheme.train(context.examples)))


@contextmanager
def guarded(
    code: SchemeCode, context: Context, emit: Emit, has_lists: Callable[[], bool] = bool
) -> Iterator["Guard"]:
    """Create a scheme behind a `Guard`. `has_lists` keeps `context.has_lists` up to date."""
    limit_s = context.experiment.scheme_timeout_s
    rows = Grid(*(len(codebook.weights) for codebook in context.codebooks))
    grid = context.grid
    searchable = rows if code.scheme.names_wide_beams(context.options) else grid
    scheme = create(code, context)
    remedy = "if it needs longer, raise experiment.scheme_timeout_s"
    with reporting_to(emit), _calls(code, limit_s, remedy) as calls:
        yield Guard(scheme, context, calls, grid, searchable, has_lists)


class Guard(Scheme):
    """A scheme as the loop sees it. Nothing that the loop goes on to use is shared with it."""

    def __init__(
        self,
        scheme: Scheme,
        context: Context,
        calls: _Calls,
        grid: Grid,
        searchable: Grid,
        has_lists: Callable[[], bool],
    ) -> None:
        self.context = context
        self._scheme = scheme
        self._calls = calls
        self._grid = grid
        self._searchable = searchable
        self._has_lists = has_lists
        # It is asked between a failing reading and the search, and most schemes have none.
        self._has_partner = type(scheme).partner is not Scheme.partner
        self._looks_around = type(scheme).look_around is not Scheme.look_around
        self.needs_sweep = bool(scheme.needs_sweep)  # type: ignore[misc]
        self.improves_itself = bool(scheme.improves_itself)  # type: ignore[misc]
        # The scheme's own copy of this step's background readings.
        self._its_readings: list[Reading] = []
        # The loop's list of the latest search's misses, and the scheme's own copy of it.
        self._misses: Sequence[Reading] = ()
        self._its_misses: list[Reading] = []
        self._told = 0

    @override
    def search(self, failed: Pair, usable_db: float, misses: Sequence[Reading]) -> Batches:
        its_misses: list[Reading] = []
        self._misses = misses
        self._its_misses = its_misses
        self._told = 0
        self.context.has_lists = self._has_lists()
        batches = self._calls.run(
            "search", lambda: _iterator(self._scheme.search(failed, usable_db, its_misses))
        )
        while batch := self._calls.run("search", self._next_batch, batches, self._searchable):
            yield batch
            self._pass_on_misses()
            self.context.has_lists = self._has_lists()

    @override
    def reset(self) -> None:
        self._calls.run("reset", self._scheme.reset)

    @override
    def observe(self, readings: Sequence[Reading], purpose: Purpose) -> None:
        if self._told < len(self._misses):  # the last ones, after which the search did not resume
            self._pass_on_misses()
        self._calls.run("observe", self._scheme.observe, list(readings), purpose)

    @override
    def upkeep(self) -> Sequence[Pair]:
        return self._calls.run("upkeep", self._upkeep)

    @override
    def look_around(self, serving: Reading, readings: Sequence[Reading]) -> Batches:
        if not self._looks_around:
            return
        if self._told < len(self._misses):  # a search that ended with no recovery to observe
            self._pass_on_misses()
        its_readings = self._its_readings = []
        self.context.has_lists = self._has_lists()
        batches = self._calls.run(
            "look_around", lambda: _iterator(self._scheme.look_around(serving, its_readings))
        )
        while batch := self._calls.run("look_around", self._next_batch, batches, self._grid):
            told = len(readings)
            yield batch
            its_readings += readings[told:]

    @override
    def prefer(self, readings: Sequence[Reading]) -> Pair:
        self._its_readings[:] = readings[1:]  # with the last, after which it was not resumed
        return self._calls.run("prefer", self._prefer, readings)

    @override
    def anticipate(self, serving: Pair, usable_db: float, due_s: float) -> None:
        self._calls.run("anticipate", self._scheme.anticipate, serving, usable_db, due_s)

    @override
    def partner(self) -> Pair | None:
        return self._calls.run("partner", self._partner) if self._has_partner else None

    @override
    def updated_model(self) -> Model | None:
        if self._calls.has_failed:
            return None
        return self._calls.run("updated_model", self._updated_model)

    def _pass_on_misses(self) -> None:
        self._its_misses += self._misses[self._told :]
        self._told = len(self._misses)

    def _next_batch(self, batches: Iterator[Any], grid: Grid) -> list[Pair]:
        """The next batch that has a pair in it, or an empty one once there are no more."""
        for _ in range(_MOST_EMPTY_BATCHES):
            try:
                batch = next(batches)
            except StopIteration as end:
                if end.value is not None:  # Python would drop it unseen
                    raise _BadAnswer(f"returned {reprlib.repr(end.value)}; {_YIELD_IT}") from None
                return []
            if pairs := _checked_batch(batch, grid):
                return pairs
        raise _BadAnswer(f"hung: it gave {_MOST_EMPTY_BATCHES} empty lists in a row")

    def _upkeep(self) -> list[Pair]:
        batch = self._scheme.upkeep()
        return [] if batch is None else _checked_batch(batch, self._grid)

    def _prefer(self, readings: Sequence[Reading]) -> Pair:
        named = self._scheme.prefer(list(readings))
        if isinstance(named, Reading):
            raise _BadAnswer("returned a reading where it should return that reading's `pair`")
        pair = _checked_pair(named, self._grid)
        if all(each.pair != pair for each in readings):
            raise _BadAnswer(
                f"named the pair {tuple(pair)}, which was not read in this step; name the pair of "
                "one of `readings`, or `readings[0].pair` to stay"
            )
        return pair

    def _partner(self) -> Pair | None:
        pair = self._scheme.partner()
        return None if pair is None else _checked_pair(pair, self._grid)

    def _updated_model(self) -> Model | None:
        model = self._scheme.updated_model()
        return None if model is None else _checked_model(model)


def _iterator(batches: Any) -> Iterator[Any]:
    if not hasattr(batches, "__iter__"):
        raise _BadAnswer(f"returned {reprlib.repr(batches)} where it should yield lists of pairs")
    first = batches[0] if isinstance(batches, _SEQUENCES) and batches else None
    if isinstance(first, _SEQUENCES) and first and isinstance(first[0], _INTEGERS):
        raise _BadAnswer(f"returned one list of pairs; {_YIELD_IT}")
    return iter(batches)


def _checked_batch(batch: object, grid: Grid) -> list[Pair]:
    if not isinstance(batch, _SEQUENCES):
        if isinstance(batch, str) or not isinstance(batch, Iterable):
            raise _BadAnswer(f"gave {reprlib.repr(batch)}, not a list of pairs such as [(0, 1)]")
        batch = list(islice(batch, _LONGEST_BATCH + 1))
    if len(batch) > _LONGEST_BATCH:
        raise _BadAnswer(f"gave over {_LONGEST_BATCH} pairs in one list")
    if batch and isinstance(batch[0], _INTEGERS):
        raise _BadAnswer(f"gave {reprlib.repr(batch)}, not a list of pairs such as [(0, 1)]")
    return [_checked_pair(each, grid) for each in batch]


def _checked_pair(pair: Any, grid: Grid) -> Pair:
    if not (type(pair) is Pair and type(pair[0]) is type(pair[1]) is int):
        pair = _as_pair(pair)
    if 0 <= pair[0] < grid[0] and 0 <= pair[1] < grid[1]:
        return pair
    raise _BadAnswer(
        f"named the pair {reprlib.repr(tuple(pair))}, which does not exist (BS beams are 0 to "
        f"{grid.bs_beams - 1}, and MS beams 0 to {grid.ms_beams - 1})"
    )


def _as_pair(given: Any) -> Pair:
    try:
        if len(given) == 2 and not isinstance(given, (bytes, dict)):
            bs, ms = given[0], given[1]
            if not isinstance(bs, bool) and not isinstance(ms, bool):
                return Pair(int(operator.index(bs)), int(operator.index(ms)))
    except TypeError:
        pass
    problem = f"named {reprlib.repr(given)}, which is not a pair of whole numbers (bs, ms)"
    is_batch = isinstance(given, list) and given and isinstance(given[0], _SEQUENCES)
    raise _BadAnswer(f"{problem}; {_YIELD_IT}" if is_batch else problem)


def _checked_model(model: object) -> Model:
    """Copy a model's arrays and tensors into numpy arrays that a model file can hold."""
    if not isinstance(model, Mapping) or not model:
        example = "such as {'counts': counts} or network.state_dict()"
        raise _BadAnswer(f"returned {reprlib.repr(model)}, not a dictionary of arrays {example}")
    arrays = {}
    for name, value in model.items():
        try:
            array = np.array(value.numpy(force=True) if hasattr(value, "detach") else value)
        except (TypeError, ValueError):
            array = np.array(None)
        if not isinstance(name, str) or array.dtype.kind not in "biuf" or array.itemsize > 8:
            raise _BadAnswer(f"returned {name!r}, which is not a named array of real numbers")
        arrays[name] = np.asarray(array, array.dtype.newbyteorder("="), order="C")
    return arrays

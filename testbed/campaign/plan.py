"""Campaign files, and the trials that they stand for. See docs/campaigns.md."""

import hashlib
import json
import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from itertools import product
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import Field, field_validator, model_validator

from testbed.bench.backends import backend_of
from testbed.bench.limits import MAX_SWEEPS
from testbed.bench.lineup import AskedSchemes
from testbed.bench.models import model_paths
from testbed.campaign.schemes import PlannedScheme, SchemePlanner
from testbed.core.bench_file import change_bench, load_bench, paths_of, with_paths_from
from testbed.core.board_config import NODES, Node
from testbed.core.config import Bench
from testbed.core.errors import InputError, bad_value, reading
from testbed.core.scheme_names import SchemeReference, anchored, short_name
from testbed.core.section import AnyCase, Section, refuse
from testbed.core.toml_file import read_toml, validate

MAX_TRIALS = 10_000
_OPTIONS = "experiment.options."
_SCORING = "time is charged"
Seed = Annotated[int, Field(ge=0, lt=2**32, strict=True)]


class CampaignFile(Section):
    """The settings of a campaign file, with dotted keys in `settings` and `grid`."""

    format_version: Literal[1] = 1
    bench: str
    command: Annotated[Literal["sweep", "run", "compare", "calibrate"], AnyCase] = "run"
    seeds: tuple[Seed, ...] = Field((0, 1, 2, 3, 4), min_length=1)
    schemes: tuple[SchemeReference, ...] | None = Field(None, min_length=1)
    model: Path | list[Path] | None = None
    sweeps: Annotated[int, Field(ge=0, le=MAX_SWEEPS, strict=True)] | None = None
    node: Annotated[Node, AnyCase] | None = None
    settings: dict[str, Any] = Field(default_factory=dict)
    grid: dict[str, Any] = Field(default_factory=dict)

    @field_validator("seeds", mode="before")
    @classmethod
    def _count_them(cls, seeds: object) -> object:
        if type(seeds) is int and not 1 <= seeds <= MAX_TRIALS:
            raise ValueError(f"give a count from 1 to {MAX_TRIALS}, or a list of seeds")
        return tuple(range(seeds)) if type(seeds) is int else seeds

    @field_validator("settings", "grid")
    @classmethod
    def _dotted(cls, table: dict[str, Any]) -> dict[str, Any]:
        pairs = list(_flattened(table))
        if len(dict(pairs)) < len(pairs):
            raise ValueError("a setting is given twice, so keep one")
        return dict(pairs)

    @model_validator(mode="after")
    def _is_consistent(self) -> Self:
        for key, values in self.grid.items():
            if not isinstance(values, list) or not values:
                raise refuse(f"grid.{key}", values, "list its values in square brackets")
        for table in ("settings", "grid"):
            if "seed" in getattr(self, table):
                raise refuse(f"{table}.seed", getattr(self, table)["seed"], "give it as seeds")
        if (self.command == "calibrate") != (self.node is not None):
            raise refuse("node", self.node, "calibrate needs bs or ms, and no other command does")
        for field in ("schemes", "model", "sweeps"):
            if getattr(self, field) not in (None, []) and self.command not in ("run", "compare"):
                raise refuse(field, str(getattr(self, field)), "only run and compare take it")
        if (count := len(self.seeds) * math.prod(map(len, self.grid.values()))) > MAX_TRIALS:
            raise refuse("grid", f"{count} trials", f"split it into campaigns of {MAX_TRIALS}")
        return self


@dataclass(frozen=True)
class Trial:
    """One command at one `point` of the grid, with one seed.

    `name` is a hash of all that decides the result, so a changed trial is a new one. `schemes` are
    the user's own among those that it runs, and `options` are the command's keyword arguments.
    """

    name: str
    point: dict[str, Any]
    bench: Bench
    command: str
    options: dict[str, Any]
    schemes: tuple[PlannedScheme, ...] = ()

    @property
    def needs_the_bench_alone(self) -> bool:
        """Whether it uses real boards or a BS of its own, which no other trial may share."""
        return self.command != "compare" and (
            backend_of(self.bench).is_real_time or self.bench.link.address is not None
        )


def read_trials(file: Path, schemes: AskedSchemes | None = None) -> list[Trial]:
    """Read a campaign file, and check every point of its grid. `schemes` replace the file's."""
    remedy = 'give a TOML file with at least bench = "FILE or PROFILE"'
    plan = validate(CampaignFile, file, read_toml(file, file, remedy))
    beside = file.parent / Path(plan.bench).expanduser()
    base = load_bench(beside if beside.exists() or beside.suffix else plan.bench)
    named = [plan.model] if isinstance(plan.model, Path) else plan.model or []
    models = model_paths([(file.parent / each.expanduser()).resolve() for each in named])
    holds_a_link = plan.command in ("run", "compare")
    if schemes and not holds_a_link:
        raise bad_value(file, "command", plan.command, "only run and compare take schemes")
    listed = [anchored(name, file.parent) for name in plan.schemes or ()]
    planner = SchemePlanner(file, plan.command, schemes or listed, models)
    given = {"schemes": planner.asked, "model": models, "node": plan.node, "sweeps": plan.sweeps}
    options = {key: value for key, value in given.items() if value not in (None, [])}
    digest_of = cache(_digest_of)
    trials: dict[str, Trial] = {}
    for values in product(*plan.grid.values()):
        point = dict(zip(plan.grid, values, strict=True))
        bench = _changed(file, base, plan.settings | point)
        inputs = [digest_of(path) for path in (*models, *_inputs(bench))]
        own = planner.own_schemes(bench.experiment) if holds_a_link else ()
        inputs += [each.sha256 for each in own]
        # Without defaults, so that a release which adds a setting repeats nothing.
        settings = bench.model_dump(mode="json", exclude_defaults=True, exclude={"seed", "notes"})
        what: list[object] = [plan.command, planner.short_names or None, plan.node, inputs]
        what.append(_without_paths(settings, bench))
        if holds_a_link:  # trials whose probes took no time are not resumed
            what.append(_SCORING)
        if plan.sweeps is not None:
            what.append({"sweeps": plan.sweeps})
        stem = hashlib.sha256(json.dumps(what, sort_keys=True).encode()).hexdigest()[:12]
        for seed in plan.seeds:
            name, seeded = f"{stem}-{seed}", bench.model_copy(update={"seed": seed})
            trials.setdefault(name, Trial(name, point, seeded, plan.command, options, own))
    return list(trials.values())


def _changed(file: Path, base: Bench, changes: dict[str, Any]) -> Bench:
    try:
        return with_paths_from(change_bench(base, changes, [file.parent]), file.parent)
    except InputError as error:
        raise InputError(str(error).replace(f"{base.source}: ", f"{file}: ")) from None


def _inputs(bench: Bench) -> list[Path]:
    """The files that a trial reads. Keys are left out, as is a table that is not made yet."""
    paths = paths_of(bench)
    return [path for key, path in paths.items() if key == "sim.trace.file" or path.is_file()]


def _without_paths(settings: dict[str, Any], bench: Bench) -> dict[str, Any]:
    """Files count by what they hold, so that a campaign can be moved."""
    paths = {*paths_of(bench), "bs.array.codebook.file", "ms.array.codebook.file"}
    for node in NODES:  # patterns that a driver implies were not part of older trials' names
        is_given = "patterns" in bench.station(node).array.model_fields_set
        paths.add(f"{node}.array.patterns.file" if is_given else f"{node}.array.patterns")
    kept = {key: value for key, value in _flattened(settings) if key not in paths}
    if "experiment.schemes" in kept:
        kept["experiment.schemes"] = list(map(short_name, bench.experiment.schemes))
    return kept


def _digest_of(file: Path) -> str:
    with reading(file, "correct its path in the campaign or the bench"), file.open("rb") as opened:
        return hashlib.file_digest(opened, "sha256").hexdigest()


def _flattened(table: dict[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for key, value in table.items():
        dotted = _folded(prefix + key.strip())
        if isinstance(value, dict) and value:
            yield from _flattened(value, f"{dotted}.")
        else:
            yield dotted, value


def _folded(dotted: str) -> str:
    """Settings may be in any letter case, but a scheme's options keep theirs."""
    is_option = dotted.lower().startswith(_OPTIONS)
    return _OPTIONS + dotted[len(_OPTIONS) :] if is_option else dotted.lower()

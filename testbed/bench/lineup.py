"""The schemes that a command was asked for, each with its options and any model it was given."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from testbed.bench.models import ModelFile, ModelFiles, model_paths, open_model
from testbed.core.errors import bad_value
from testbed.core.experiment_config import Experiment
from testbed.core.scheme_names import short_name
from testbed.recovery.options import Options, share_out
from testbed.recovery.registry import Asked, SchemeCode, find_scheme
from testbed.recovery.scheme import trains

AskedSchemes = Asked | Sequence[Asked]


@dataclass
class Entrant:
    """One scheme of a run. `label` is what the run's results call it."""

    label: str
    code: SchemeCode
    options: Options
    model: ModelFile | None = None

    @property
    def can_train(self) -> bool:
        """Whether it has a `train` method, and no model yet."""
        return trains(self.code.scheme) and self.model is None

    @property
    def must_train(self) -> bool:
        """Whether it cannot run until it has been trained."""
        return self.can_train and not self.code.scheme.is_pretrained

    @property
    def is_new_here(self) -> bool:
        """Whether it is pretrained, and has no model of this place."""
        return self.code.scheme.is_pretrained and self.model is None

    @property
    def needs_examples(self) -> bool:
        """Whether Mode I has to be run for it."""
        return self.must_train or self.code.scheme.needs_examples

    def is_like(self, other: "Entrant") -> bool:
        """Return whether the two have the same code and options."""
        return self.code == other.code and repr(self.options) == repr(other.options)


@dataclass
class Lineup:
    """The schemes of a run, in order. `models` are all that were given, used or not."""

    entrants: list[Entrant]
    models: list[ModelFile]

    @property
    def needs_examples(self) -> bool:
        """Whether Mode I has to be run for any of them."""
        return any(each.needs_examples for each in self.entrants)


def line_up(
    asked: AskedSchemes,
    experiment: Experiment,
    source: object,
    field: str,
    options: Mapping[str, Any] | None = None,
    model: ModelFiles = None,
) -> Lineup:
    """Import the schemes that `asked` names, and give each its options and its model.

    `options` replace those of the bench's `experiment`. `source` and `field` say who asked.
    """
    codes = _labelled([find_scheme(each, source, field) for each in as_list(asked)])
    if not isinstance(options or {}, Mapping):
        raise bad_value(source, "options", options, 'give a dictionary, such as {"step": 2}')
    # A bench may hold options for schemes that sit this run out. A user's scheme is never left
    # with its defaults merely because its name or an option was misspelt there.
    has_users = any(not code.is_built_in for code in codes.values())
    others = [short_name(each) for each in experiment.schemes] if has_users else None
    stored = share_out(experiment.options, codes, source, "experiment.options.", others)
    given = share_out(options or {}, codes, source, "the option ")
    entrants = [
        Entrant(label, code, {**(code.scheme.defaults or {}), **stored[label], **given[label]})
        for label, code in codes.items()
    ]
    models = [open_model(path) for path in model_paths(model)]
    _give_models(entrants, models)
    return Lineup(entrants, models)


def as_list(asked: AskedSchemes) -> list[Asked]:
    """List the schemes in a string with commas, or in a sequence, or the one that was given."""
    if isinstance(asked, str):
        return list(asked.split(","))
    return list(asked) if isinstance(asked, Sequence) else [asked]


def _labelled(codes: list[SchemeCode]) -> dict[str, SchemeCode]:
    """A name that comes again is labelled `name#2`."""
    labelled = {}
    copies = Counter[str]()
    for code in codes:
        name = code.short_name
        copies[name.lower()] += 1
        labelled[name if copies[name.lower()] == 1 else f"{name}#{copies[name.lower()]}"] = code
    return labelled


def _give_models(entrants: list[Entrant], models: list[ModelFile]) -> None:
    """Give each model to the schemes of the class that trained it."""
    for model in models:
        takers = [each for each in entrants if model.classes & _classes_that_train(each.code)]
        named = [each for each in takers if each.code.scheme.__name__ == model.scheme]
        if len({each.code.scheme for each in named}) > 1:
            remedy = "two different classes have that name, so rename one"
            raise bad_value(model.path, "the model's scheme", model.scheme, remedy)
        for entrant in takers:
            if entrant.model and entrant.model.scheme == model.scheme:
                remedy = f"so is that of {entrant.model.path}, so give only one of them"
                raise bad_value(model.path, "the model's scheme", model.scheme, remedy)
            if entrant.model is None or entrant in named:
                entrant.model = model
    unused = [model for model in models if not any(each.model is model for each in entrants)]
    if unused and (untrained := [each.label for each in entrants if each.can_train]):
        remedy = (
            f"{untrained[0]} cannot use it, so give a model that {untrained[0]} trained, or none"
        )
        raise bad_value(unused[0].path, "the model's scheme", unused[0].scheme, remedy)


def _classes_that_train(code: SchemeCode) -> set[str]:
    """A subclass that leaves `train` as it is can use its parent's model."""
    scheme = code.scheme
    same = (each for each in scheme.__mro__ if getattr(each, "train", None) is scheme.train)
    return {each.__name__ for each in same} if trains(scheme) or scheme.is_pretrained else set()

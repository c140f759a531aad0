"""Shares out the options that a user gave among the schemes of a run, and checks them."""

from collections.abc import Mapping, Sequence
from difflib import get_close_matches
from numbers import Real
from typing import Any

from testbed.core.errors import bad_value, choices_remedy
from testbed.recovery.registry import SchemeCode

Options = dict[str, Any]


def share_out(
    given: Mapping[str, Any],
    schemes: Mapping[str, SchemeCode],
    source: object,
    field: str,
    others: Sequence[str] | None = (),
) -> dict[str, Options]:
    """Return the options in `given` that are meant for each of `schemes`, by its label.

    `step` goes to every scheme that takes it. `Raster.step`, or `step` in a table `Raster`, goes
    to that scheme alone. An option that no scheme takes is refused, unless it is for one of
    `others`, which are not in this run. If `others` is None, any such option is passed over.
    """
    shared: dict[str, Options] = {label: {} for label in schemes}
    # The more exactly an option names its scheme, the later it is applied.
    for owner, key, value in sorted(_entries(given), key=lambda entry: len(entry[0])):
        where = f"{field}{owner}.{key}" if owner else f"{field}{key}"
        meant = [label for label in schemes if _is_for(owner, label, schemes)]
        takers = [label for label in meant if _takes(schemes[label], key)]
        is_for_another = others is None or owner.lower() in (each.lower() for each in others)
        if not takers and ((owner and meant) or not is_for_another):
            raise bad_value(source, where, value, _remedy(owner, key, meant, schemes))
        declared = {name for label in meant for name in schemes[label].scheme.defaults or ()}
        close = get_close_matches(key, declared, 1, cutoff=0.75)
        if takers and close and key not in declared:  # the takers declare nothing, so take anything
            remedy = f"did you mean {close[0]}? If not, give it as {takers[0]}.{key}"
            raise bad_value(source, where, value, remedy)
        for label in takers:
            default = (schemes[label].scheme.defaults or {}).get(key)
            if default is not None and _kind(default) != _kind(value):
                remedy = f"{label} takes {_kind(default)} here, such as {default!r}"
                raise bad_value(source, where, value, remedy)
            shared[label][key] = value
    return shared


def _entries(given: Mapping[str, Any]) -> list[tuple[str, str, Any]]:
    """Each option's scheme ("" for any), name and value."""
    entries = []
    for key, value in given.items():
        owner, _, name = str(key).rpartition(".")
        if isinstance(value, Mapping) and not owner:
            entries += [(name, str(inner), each) for inner, each in value.items()]
        else:
            entries.append((owner, name, value))
    return entries


def _is_for(owner: str, label: str, schemes: Mapping[str, SchemeCode]) -> bool:
    """`Raster#2` also gets the options of `Raster`, if the two are the same class."""
    if owner.lower() in ("", label.lower()):
        return True
    first = next((code for key, code in schemes.items() if key.lower() == owner.lower()), None)
    return first is not None and "#" not in owner and first.scheme is schemes[label].scheme


def _takes(code: SchemeCode, key: str) -> bool:
    return code.scheme.defaults is None or key in code.scheme.defaults


def _remedy(owner: str, key: str, meant: list[str], schemes: Mapping[str, SchemeCode]) -> str:
    if not meant:
        return f"no scheme here is called {owner}: {choices_remedy(owner, schemes)}"
    known = {name: None for label in meant for name in schemes[label].scheme.defaults or ()}
    if not known:
        return f"{' and '.join(meant)} can be given no options, so remove it"
    return f"no such option: {choices_remedy(key, known)}"


def _kind(value: object) -> str:
    kinds = {bool: "true or false", Real: "a number", str: "text", (list, tuple): "a list"}
    return next((words for kind, words in kinds.items() if isinstance(value, kind)), "an object")  # type: ignore[arg-type]

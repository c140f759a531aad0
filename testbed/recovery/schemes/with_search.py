"""What `refine` and `backup` share: when the link fails, they fall back on another's search."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import chain
from typing import Any

from typing_extensions import override

from testbed.core.errors import bad_value, choices_remedy
from testbed.core.readings import Pair, Purpose, Reading
from testbed.recovery.scheme import Scheme
from testbed.recovery.schemes.access import Access
from testbed.recovery.schemes.adjacent import Adjacent
from testbed.recovery.schemes.iterative import Iterative
from testbed.recovery.schemes.last_good import LastGood
from testbed.recovery.schemes.metaheuristic import Metaheuristic

_SEARCHES: dict[str, type[Scheme]] = {
    "access": Access,
    "adjacent": Adjacent,
    "iterative": Iterative,
    "last-good": LastGood,
    "metaheuristic": Metaheuristic,
}
_USUAL_SEARCH = "access"


class WithSearch(Scheme):
    """Keeps an instance of the scheme that the option `search` names, and keeps it informed."""

    defaults = {"search": _USUAL_SEARCH}

    def __init__(self) -> None:
        searcher = self._searcher_in(self.context.options)
        self._searcher = searcher.create(replace(self.context, options={}))

    @classmethod
    @override
    def names_wide_beams(cls, options: Mapping[str, Any]) -> bool:
        return cls._searcher_in(options).uses_wide_beams

    @override
    def reset(self) -> None:
        self._searcher.reset()

    @override
    def observe(self, readings: Sequence[Reading], purpose: Purpose) -> None:
        self._searcher.observe(readings, purpose)

    @override
    def anticipate(self, serving: Pair, usable_db: float, due_s: float) -> None:
        self._searcher.anticipate(serving, usable_db, due_s)

    def fallback(self, failed: Pair, usable_db: float, misses: Sequence[Reading]) -> Iterator[Pair]:
        """Yield the pairs of the other scheme's search, which starts when the first is needed."""
        yield from chain.from_iterable(self._searcher.search(failed, usable_db, misses))

    @classmethod
    def _searcher_in(cls, options: Mapping[str, Any]) -> type[Scheme]:
        name = options.get("search", _USUAL_SEARCH)
        if (searcher := _SEARCHES.get(name.strip().lower())) is None:
            remedy = choices_remedy(name, _SEARCHES)
            raise bad_value(cls.__name__.lower(), "the option search", name, remedy)
        return searcher

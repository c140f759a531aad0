"""The base class of every recovery scheme, ours and users' alike. See docs/own-scheme.md."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import chain
from typing import Any, ClassVar, Self

from testbed.core.readings import Pair, Purpose, Reading, strongest
from testbed.predictor.example_set import ExampleSet
from testbed.recovery.context import Context, Model

Batches = Iterator[Sequence[Pair]]


class Scheme:
    """A way to choose which beam pairs to probe when the link fails.

    Subclass it and write `search`; every other method is optional. A scheme only names pairs. The
    loop probes them, charges for their time and chooses the pair that serves.
    """

    context: Context
    """What the scheme may know. It is set before `__init__`, which takes no arguments."""
    defaults: ClassVar[Mapping[str, Any] | None] = None
    """The scheme's options and their default values. If it is None, any option is accepted."""
    needs_examples: ClassVar[bool] = False
    """Whether the scheme reads `context.examples` although it has no `train` method."""
    uses_wide_beams: ClassVar[bool] = False
    """Whether `search` names the wide beams of a cascaded codebook."""
    needs_sweep: ClassVar[bool] = True
    """Whether each episode must open with a sweep. If not, first access finds the BS."""
    is_pretrained: ClassVar[bool] = False
    """Whether the scheme works with no model and no Mode I, although it has a `train` method."""
    improves_itself: ClassVar[bool] = False
    """Whether `look_around` leaves a weak pair by itself, so the loop need not search for it."""

    @classmethod
    def create(cls, context: Context) -> Self:
        """Make an instance as a run does: set its context, initialise it and load its model."""
        scheme = cls.__new__(cls)
        scheme.context = context
        cls.__init__(scheme)
        if context.model is not None:
            scheme.load(context.model)
        return scheme

    @classmethod
    def names_wide_beams(cls, options: Mapping[str, Any]) -> bool:
        """Return `uses_wide_beams`. Override this if the answer depends on the options."""
        return cls.uses_wide_beams

    def search(self, failed: Pair, usable_db: float, misses: Sequence[Reading]) -> Batches:
        """Yield lists of pairs to probe, now that the pair `failed` no longer carries the link.

        The search ends once a pair works, which it surely does at an SNR of `usable_db`. Until
        then the loop appends each list's readings to `misses` before it asks for the next.
        """
        raise NotImplementedError

    def reset(self) -> None:
        """Start an episode, about which earlier readings say nothing."""

    def observe(self, readings: Sequence[Reading], purpose: Purpose) -> None:
        """Receive readings taken outside a search.

        `purpose` is "sweep" or "access" for an episode's opening, "monitor" for the serving pair,
        "upkeep" for what `upkeep` and `partner` named, and "search" for the pair that recovered.
        """

    def upkeep(self) -> Sequence[Pair]:
        """Return probes to take after a good reading. They are charged, but have no budget."""
        return ()

    def look_around(self, serving: Reading, readings: Sequence[Reading]) -> Batches:
        """Yield lists of background probes, while the link is up on the pair that read `serving`.

        The loop appends each list's readings to `readings`, and stops when the budget is spent.
        """
        return iter(())

    def prefer(self, readings: Sequence[Reading]) -> Pair:
        """Choose the pair to serve on among this step's readings. The serving pair's is first."""
        return strongest(readings).pair

    def anticipate(self, serving: Pair, usable_db: float, due_s: float) -> None:
        """Use the idle time before the next reading, at `due_s`, to get ready for a failure."""

    def partner(self) -> Pair | None:
        """Return a second pair to serve on. The loop probes it, and adds it if that helps."""
        return None

    def train(self, examples: ExampleSet) -> Mapping[str, Any]:
        """Learn from a `testbed.ExampleSet`, and return the model as named arrays or tensors.

        The model is saved in the run. Another instance then holds the link, and is given it.
        """
        raise NotImplementedError

    def load(self, model: Model) -> None:
        """Take up the arrays that `train` returned. They are also in `context.model`."""

    def updated_model(self) -> Mapping[str, Any] | None:
        """Return a model to save at the end of the run, if the scheme has learnt during it."""
        return None

    def around(self, centre: Pair) -> Iterator[Pair]:
        """Yield every pair, outward from `centre` by the angles between the beams."""
        return self.context.layout.around(Pair(*centre))

    def singly(self, failed: Pair, *orders: Iterable[Pair]) -> Batches:
        """Yield the pairs of each of `orders`, one to a list, leaving out `failed` and repeats."""
        tried: set[tuple[int, ...]] = {failed}
        for pair in chain(*orders):
            if (key := tuple(pair)) not in tried:
                tried.add(key)
                yield [pair]


def trains(scheme: type[Scheme]) -> bool:
    """Return whether a scheme has a `train` method of its own, and so a model."""
    return scheme.train is not Scheme.train

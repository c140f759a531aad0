"""A search that the shipped network leads, and that first access joins if it grows long."""

from collections.abc import Callable, Sequence
from itertools import count

import numpy as np

from testbed.core.interfaces import Real
from testbed.core.readings import Pair, Reading
from testbed.recovery.access import FirstAccess
from testbed.recovery.context import Context
from testbed.recovery.scheme import Batches

_OWN_PROBES = 9  # after these, first access takes every second turn
_SINGLE_PROBES = 3  # before timed lists are used
_LIST_LENGTH = 8


def guided_search(
    context: Context, scores_now: Callable[[], Real], tried: list[Pair], misses: Sequence[Reading]
) -> Batches:
    """Yield each pair that is not in `tried`. `scores_now` ranks the pairs, given all `misses`."""
    is_tried = np.zeros(context.grid, bool)
    access: FirstAccess | None = None
    batch, told = tried, 0
    for turn in count(len(misses)):
        for pair in batch:
            is_tried[pair] = True
        if is_tried.all():
            return
        named = None
        if turn >= _OWN_PROBES and turn % 2:
            access = access or FirstAccess(context.codebooks, context.rng)
            for miss in misses[told:]:
                access.note(miss)
            told, named = len(misses), access.next_pair()
        if named and not is_tried[named]:
            batch = [named]
        else:
            scores = scores_now().reshape(context.grid)
            scores[is_tried] = -np.inf
            batch = [Pair(*divmod(int(scores.argmax()), context.grid.ms_beams))]
            if turn >= _SINGLE_PROBES and context.has_lists:
                batch = _timed_list(batch[0].bs, scores[batch[0].bs])
        yield batch


def _timed_list(bs: int, scores: Real) -> list[Pair]:
    """The best untried pairs on one BS beam, which can share a capture."""
    best = (-scores).argsort()[:_LIST_LENGTH].tolist()
    return [Pair(bs, ms) for ms in best if scores[ms] > -np.inf]

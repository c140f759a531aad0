"""A bandit that learns, while it holds the link, which pairs tend to restore it.

testbed compare room --schemes adjacent,examples/bandit.py:Bandit --option memory=0.9
"""

import numpy as np

import testbed


class Bandit(testbed.Scheme):
    """Each pair is an arm, and a probe that restores the link is a win."""

    defaults = {"memory": 0.95, "reach": 1.5}

    def __init__(self):
        self.wins = np.zeros(self.context.grid)
        self.tries = np.zeros(self.context.grid)

    def observe(self, readings, purpose):
        if purpose == "search":  # the pair that restored the link
            self.wins[readings[0].pair] += 1

    def search(self, failed, usable_db, misses):
        options, layout = self.context.options, self.context.layout
        self.wins *= options["memory"]  # the MS moves, so old results fade
        self.tries *= options["memory"]
        # Before it has any results, a pair is likelier the nearer it is to the one that failed.
        apart = np.hypot(layout.bs.apart[failed.bs][:, None], layout.ms.apart[failed.ms])
        prior = 0.5 / (1 + (apart / options["reach"]) ** 2)
        # An upper confidence bound: a pair that was seldom tried gets the benefit of the doubt.
        bound = (self.wins + prior) / (self.tries + 1) + 0.1 / np.sqrt(self.tries + 1)
        for index in np.argsort(-bound, axis=None, kind="stable"):
            pair = np.unravel_index(index, bound.shape)
            if pair != failed:
                self.tries[pair] += 1
                yield [pair]

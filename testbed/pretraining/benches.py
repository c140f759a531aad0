"""A world with arrays and a loop's settings: all that the network is put through in one visit."""

import numpy as np
from numpy.random import Generator

from testbed.core.experiment_config import TriggerConfig
from testbed.core.interfaces import Real
from testbed.predictor.beam_relations import PairRelations
from testbed.predictor.memory import Memory
from testbed.predictor.place import Place
from testbed.predictor.scorer import Scorer, features_of
from testbed.predictor.tracker import LinkTracker
from testbed.pretraining.arrays import BuiltArray, gains_db
from testbed.pretraining.lessons import Visit
from testbed.pretraining.practice import Practice, Rules, WalkTally, play_together
from testbed.pretraining.worlds import RandomWorld
from testbed.recovery.trigger import Trigger

_WALKS = 16
_STEPS = 200
_STRANGERS = 0.33  # the share of walks that know nothing of the place
_MOVED_BELOW = 0.3  # lower than in a run, so that the network has long practice with bad records


class RandomBench:
    """Two arrays in a world, and the record that earlier visits have made of it."""

    def __init__(self, rng: Generator) -> None:
        self._rng = rng
        self.bs = BuiltArray.draw(rng, int(rng.choice([8, 16, 16, 24, 32, 32, 32])))
        self.ms = BuiltArray.draw(rng, int(rng.choice([6, 8, 12, 16, 16, 16])))
        self.relations = PairRelations(self.bs.codebook, self.ms.codebook)
        self.features = features_of(self.relations)
        self.place = Place(self.relations, _MOVED_BELOW)
        self.move()

    def move(self) -> None:
        """Carry the arrays to a new world, with the record of the old one."""
        rng = self._rng
        self.world = RandomWorld.draw(rng, faces_bs=self.ms.is_flat)
        indoors = self.world.site.is_indoors
        self._is_narrowband = rng.random() < (0.65 if indoors else 0.15)
        self.trigger = TriggerConfig(
            threshold_se=rng.choice([1, 2, 2, 2, 2, 3]),
            hysteresis_db=rng.choice([0, 1]),
            drop_db=rng.choice([5, 6, 10]) if rng.random() < (0.45 if indoors else 0.08) else None,
        )
        self._margin_db = rng.uniform(8, 28) if self.trigger.drop_db else rng.triangular(4, 10, 20)
        self._budget_db: float | None = None

    def snr_maps(self, walks: int, steps: int) -> list[Real]:
        """Return each pair's SNR at each step of some new walks."""
        paths = self.world.walks(self._rng, walks, steps)
        maps = [gains_db(each, self.bs, self.ms, self._is_narrowband) for each in paths]
        if self._budget_db is None:
            usual_db = float(np.quantile([each.max(axis=1) for each in maps], 0.6))
            self._budget_db = (
                Trigger(self.trigger).workable_db + self._margin_db - max(usual_db, -200)
            )
        return [each + np.float32(self._budget_db) for each in maps]

    def visit(self, network: Scorer, tally: WalkTally) -> Visit:
        """Let the network hold the link through some new walks."""
        rng, monitor_s = self._rng, self.world.monitor_s
        practices = []
        for snr_db in self.snr_maps(_WALKS, _STEPS):
            rules = Rules(
                self.trigger,
                monitor_s,
                probe_s=rng.choice([2e-4, 2e-4, 2e-4, 2e-4, 1e-3, 4e-3]),
                budget_per_s=rng.choice([0, 0, 0, 5, 10, 20, 20, 20, 20, 20, 40]),
                has_sweep=rng.random() < 0.6,
                thrift=rng.normal(0, 0.5),
            )
            place = Place(self.relations, _MOVED_BELOW) if rng.random() < _STRANGERS else self.place
            tracker = LinkTracker(Memory(self.relations, monitor_s, self.trigger.drop_db), place)
            practices.append(
                Practice(snr_db + np.float32(rng.normal()), rules, tracker, rng, tally)
            )
        kernels = network.kernels_for(self.relations)
        play_together((each.play() for each in practices), network, kernels)
        return Visit([lesson for each in practices for lesson in each.lessons], self.features)

"""The contract for schemes, on each of ours and on some that break it."""

import random

import pytest

import testbed
from testbed.contracts.schemes import SchemeContract
from testbed.recovery.registry import BUILT_IN
from tests.benches import ROOT


class TestOurs(SchemeContract):
    @pytest.fixture(autouse=True, params=[name for name in BUILT_IN if name != "oracle"])
    def _each(self, request):
        self.scheme = request.param


class TestOracle(SchemeContract):
    scheme = "oracle"
    test_it_names_real_pairs_whatever_it_reads = None  # only a replay can tell it the best pair


class TestBandit(SchemeContract):
    scheme = f"{ROOT}/examples/bandit.py:Bandit"


class TestGru(SchemeContract):
    scheme = f"{ROOT}/examples/gru.py:Gru"
    options = {"epochs": 2}


def contract_for(scheme):
    return type("Contract", (SchemeContract,), {"scheme": scheme})()


def test_it_catches_randomness_from_elsewhere(tmp_path):
    draws = random.Random(0)

    class Unseeded(testbed.Scheme):
        def search(self, failed, usable_db, misses):
            return self.singly(failed, draws.sample(self.context.grid.pairs(), 30))

    with pytest.raises(AssertionError, match=r"context\.rng"):
        contract_for(Unseeded).test_it_holds_a_link_the_same_way_each_time(tmp_path)


def test_it_catches_a_step_off_the_grid_and_arithmetic_on_no_snr(tmp_path):
    class OffTheEdge(testbed.Scheme):
        def search(self, failed, usable_db, misses):
            yield [(failed.bs, failed.ms + 1)]

    class Trusting(testbed.Scheme):
        def search(self, failed, usable_db, misses):
            yield [(0, 1)]
            yield [(0, int(misses[0].snr_db > 0))]

    for scheme, words in ((OffTheEdge, "does not exist"), (Trusting, "TypeError")):
        with pytest.raises(testbed.SchemeError, match=words):
            contract_for(scheme).test_it_names_real_pairs_whatever_it_reads("rings", tmp_path)


def test_it_catches_mistakes_in_looking_around(tmp_path):
    class Looking(testbed.Scheme):
        def look_around(self, serving, readings):
            yield self.context.layout.neighbours(serving.pair)

    class Trusting(Looking):
        def prefer(self, readings):
            return max(readings, key=lambda reading: reading.snr_db).pair

    class Uncut(Looking):
        def prefer(self, readings):
            return self.context.layout.neighbours(readings[0].pair)[-1]

    for scheme, words in ((Trusting, "TypeError in prefer"), (Uncut, "not read in this step")):
        scheme.search = lambda self, failed, *_: self.singly(failed, self.around(failed))
        with pytest.raises(testbed.SchemeError, match=words):
            contract_for(scheme).test_it_names_real_pairs_whatever_it_reads("rings", tmp_path)

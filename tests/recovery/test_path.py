"""What is, and is not, done between a failing reading and the first candidate."""

import numpy as np

from testbed.core.events import EpisodeStarted
from testbed.core.outbox import Outbox
from testbed.core.readings import Pair, Reading
from testbed.predictor.network import Ranker
from testbed.predictor.optimiser import seeded
from testbed.predictor.paper_network import PaperNetwork
from testbed.recovery.schemes.paper_lstm import PaperLstm
from tests.recovery.scripted import GRID, Scripted, arrays_of, lstm_of, made


def test_no_event_is_delivered_during_a_short_search_and_none_is_lost():
    class Watched(Scripted):
        def probe(self, pairs, purpose):
            if purpose == "search":
                delivered.append(self.events[-1].kind)
            return super().probe(pairs, purpose)

    delivered = []
    run = Watched({0: {Pair(1, 1): 20}, 1: {Pair(3, 2): 20}}, lstm_of(Ranker(GRID)))
    assert set(delivered) == {"threshold"}
    assert [event.kind for event in run.events[4:]] == [
        "trigger",
        "resolved",
        "established",
        "timed",
        "ended",
    ]


def test_waiting_events_keep_their_order_and_are_few():
    events = []
    outbox = Outbox(events.append)
    for number in range(40):
        outbox.later(lambda number=number: EpisodeStarted(time_s=number))
    assert len(events) == 33
    outbox(EpisodeStarted(time_s=40))
    assert [event.time_s for event in events] == list(range(41))


def test_the_precomputed_candidate_needs_no_network_and_is_the_one_it_would_name(mocker):
    with seeded(3):
        network = Ranker(GRID)
        network.embed.weight.data *= 30  # so that the level matters, untrained as it is
    serving, named = Pair(2, 1), set()
    for level_db in (7 - 15, 7 - 8.5, 7 - 4, 7 - 0.5):
        exact = lstm_of(network)
        ahead = lstm_of(network, is_live=True)
        for scheme in (exact, ahead):
            scheme.observe([Reading(serving, 0.0, "detected", 15.0)], "monitor")
            scheme.anticipate(serving, 7, 0.05)
            scheme.observe([Reading(serving, 0.05, "detected", level_db)], "monitor")
        expected = next(exact.search(serving, 7, []))
        begin = mocker.spy(ahead.learner.network, "begin")
        assert next(ahead.search(serving, 7, [])) == expected
        begin.assert_not_called()
        mocker.stopall()
        named.add(expected[0])
    assert len(named) > 1


def test_lists_of_candidates_still_cover_every_pair_once():
    scheme, misses = lstm_of(Ranker(GRID), is_live=True, has_lists=True), []
    levels_db = np.random.default_rng(0).uniform(-9, 5, GRID)
    for batch in scheme.search(Pair(0, 0), 7, misses):
        assert len({pair.bs for pair in batch}) == 1
        misses += [Reading(pair, 0, "detected", levels_db.item(pair)) for pair in batch]
    assert sorted(miss.pair for miss in misses) == GRID.pairs()[1:]


def test_the_papers_network_is_asked_ahead_too(mocker):
    model, serving = arrays_of(PaperNetwork(GRID)), Pair(2, 1)
    exact, ahead = (made(PaperLstm, model=model, is_live=live) for live in (False, True))
    for scheme in (exact, ahead):
        scheme.anticipate(serving, 7, 0.05)
        scheme.observe([Reading(serving, 0.05, "detected", 2.0)], "monitor")
    expected, predict = next(exact.search(serving, 7, [])), mocker.spy(ahead.network, "predict")
    assert next(ahead.search(serving, 7, [])) == expected
    predict.assert_not_called()

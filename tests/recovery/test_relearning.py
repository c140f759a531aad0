"""The LSTM in Mode II, with a model that knows nothing of the scene."""

import time

import torch

from testbed.core.events import Learning, Resolved
from testbed.core.readings import Grid, Pair
from testbed.predictor.network import Ranker
from testbed.recovery import learner
from testbed.recovery.context import reporting_to
from tests.recovery.scripted import Scripted, lstm_of

GRID, HOME, AWAY = Grid(12, 6), Pair(1, 1), Pair(7, 4)


def alternating(failures, scheme):
    script = {0.5 * at: {(HOME, AWAY)[at % 2]: 15} for at in range(failures + 1)}
    return Scripted(script, scheme, grid=GRID, end_s=0.5 * (failures + 1))


def untrained():
    torch.manual_seed(0)
    return Ranker(GRID)


def test_it_says_that_it_is_relearning_and_then_learns_from_its_own_searches():
    notes = []
    with reporting_to(notes.append):
        run = alternating(110, lstm_of(untrained()))
    assert [note.change for note in notes][:3] == ["relearning", "updated", "trusted"]
    probes = [event.probes for event in run.of(Resolved)]
    assert sum(probes[:20]) > 200
    assert probes[-10:] == [1] * 10


def test_a_retrained_model_that_is_no_better_is_not_taken_up(monkeypatch):
    monkeypatch.setattr("testbed.predictor.online_update._RATE", 0)
    monkeypatch.setattr("testbed.predictor.online_update._STEPS", 2)
    notes, scheme = [], lstm_of(untrained())
    network = scheme.learner.network
    with reporting_to(notes.append):
        alternating(55, scheme)
    assert [note.change for note in notes if isinstance(note, Learning)] == ["relearning", "kept"]
    assert scheme.learner.network is network


def test_on_a_real_clock_slices_that_overrun_are_spaced_out(monkeypatch):
    slices = []

    def slow_update(*_):
        while True:
            time.sleep(0.004)
            yield slices.append(None)

    monkeypatch.setattr(learner, "update", slow_update)
    alternating(60, lstm_of(untrained(), spare_s=0.001))
    assert 1 <= len(slices) <= 5  # of more than 100 readings after the update fell due

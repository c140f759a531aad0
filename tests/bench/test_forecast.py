import numpy as np
import pytest

import testbed
from testbed.predictor.forecaster import fit_forecaster
from testbed.predictor.sweep_log import read_sweep_log
from tests.benches import cli_here, cli_json_here


def passes(rng, count=15, steps=12):
    """A peak that crosses 24 beams at one beam a step, in either direction."""
    ways = rng.choice([-1, 1], count)
    peaks = np.concatenate([12 + way * (np.arange(steps) - rng.integers(3, 9)) for way in ways])
    power_db = -1.0 * np.abs(np.arange(24) - peaks[:, None])
    return {"power_db": power_db, "episode": np.repeat(np.arange(count), steps)}


def test_the_lstm_sees_the_direction_that_the_plain_methods_cannot(rng, tmp_path):
    np.savez(tmp_path / "log.npz", **passes(rng, 30))
    methods = cli_json_here("forecast", tmp_path / "log.npz", "--steps", 120)["methods"]
    assert methods["repeat-last"]["3"] == {"n": 54, "top1": 0, "top3": 0, "loss_db": 3}
    assert methods["lstm"]["1"]["top1"] > 0.85 > methods["markov"]["1"]["top1"]


def test_a_forecast_does_not_depend_on_later_sweeps(rng):
    episode = rng.normal(size=(10, 4, 3)).astype(np.float32)
    network, altered = fit_forecaster([episode], [1], 2, 0, lambda _: None), episode.copy()
    altered[6:] *= -1
    scores, others = network.scores(episode, 1), network.scores(altered, 1)
    assert np.allclose(scores[:6], others[:6])
    assert not np.allclose(scores[6], others[6])


def test_markov_gives_an_independent_implementations_figures(data):
    logs = sorted(data.glob("sweeps/*.npz"))
    scores = [testbed.forecast(log, steps=1)["methods"]["markov"] for log in logs]
    for ahead, key, expected in (("1", "top1", 0.491), ("3", "loss_db", 1.29)):
        values, counts = ([each[ahead][name] for each in scores] for name in (key, "n"))
        assert np.average(values, weights=counts) == pytest.approx(expected, rel=0.02)


@pytest.mark.parametrize(
    "text",
    [
        "episode,beam_0,beam_1\na,-1.5,-2\na,-3,-4\nb,-5,-6\n",
        "\ufeffSweeps, 3 May\r\n\r\nTime;Beam 2 (dB);Beam 1 (dB);EPISODE\r\n"
        "0;-2;-1,5;a\r\n;;;\r\n1;-4;-3;A\r\n2;-6;-5;b\r\n",
        'episode\t"0"\t"1"\n1\t-1.5\t-2\n1\t-3\t-4\n2\t-5\t-6',
    ],
)
def test_a_csv_reads_the_same_however_it_was_saved(text, tmp_path):
    (tmp_path / "log.csv").write_text(text, newline="")
    episodes = [each[..., 0].tolist() for each in read_sweep_log(tmp_path / "log.csv")]
    assert episodes == [[[-1.5, -2], [-3, -4]], [[-5, -6]]]


def test_a_csv_may_have_two_ends(tmp_path):
    (tmp_path / "log.csv").write_text("episode,bs0_ms0,bs1_ms0,bs0_ms1,bs1_ms1\n0,1,2,3,4\n")
    assert read_sweep_log(tmp_path / "log.csv")[0].tolist() == [[[1, 3], [2, 4]]]


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("", "a header with beam columns is missing"),
        ("beam_0,beam_1\n1,2\n", "the episode column is missing"),
        ("episode,beam_0,beam_2\n0,1,2\n", "with no gap"),
        ("episode,beam_0,beam_1\n0,1,nan\n", "beam_1 on line 2 is 'nan'"),
        ("episode,beam_0,beam_1\n0,1,5,2,5\n", "decimal commas"),
        ("episode,beam_0,beam_1\n", "the shape of power_db"),
        ("episode,beam_0,beam_1\n0,-1,2\n1,-1,2\n", "record more steps"),
    ],
)
def test_a_log_that_cannot_be_used_is_refused_with_the_cause(text, words, tmp_path):
    (tmp_path / "log.csv").write_text(text)
    with pytest.raises(testbed.InputError, match=f"log.csv: .*{words}"):
        testbed.forecast(tmp_path / "log.csv")


def test_a_path_trace_is_not_a_sweep_log(tmp_path):
    np.savez(tmp_path / "log.npz", gain=np.ones(3))
    done = cli_here("forecast", tmp_path / "log.npz")
    assert (done.returncode, "power_db is missing" in done.stderr) == (2, True)

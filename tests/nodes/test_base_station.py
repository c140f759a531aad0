import numpy as np
import pytest

from testbed.bench.backends.sim import SimBackend
from testbed.core.array_config import Array
from testbed.core.errors import SwitchedOffError
from testbed.link.messages import Select, Start, Stop
from testbed.nodes.base_station import BaseStation
from testbed.nodes.digital import DigitalArray
from testbed.nodes.shared_settings import shared_settings
from testbed.phy import ssb
from testbed.phy.codebook import Codebook
from testbed.sim.devices import SimArray, SimTransmitter
from testbed.sim.emission import Emission
from tests.benches import bench_with

BENCH = bench_with()
START = Start(terms=shared_settings(BENCH))


@pytest.mark.parametrize("beamforming", ["analog", "digital"])
def test_each_element_radiates_its_share_of_the_selected_beam(beamforming):
    station, emission = SimBackend(bench_with({"bs.beamforming": beamforming})).base_station()
    assert emission() == b""
    station.handle("ms", START)
    station.handle("ms", Select(beam=5))
    on_air = Emission.unpack(emission(), ssb.burst(BENCH.signal.cell_id))
    assert len(on_air.samples) == (8 if beamforming == "digital" else 1)
    radiated, wanted = on_air.weights @ on_air.samples, Codebook.of(Array(), 28e9).weights[5]
    np.testing.assert_allclose(radiated[:, 100] / radiated[0, 100], wanted / wanted[0], atol=1e-4)
    station.handle("ms", Stop())
    assert emission() == b""


@pytest.mark.parametrize(
    "array", [SimArray(Array(), BENCH.sim), DigitalArray(SimTransmitter(None), 8)]
)
def test_every_beamformer_returns_the_weights_it_made_with_full_gain_as_one(rng, array):
    wanted = 3 * np.exp(2j * np.pi * rng.random(8))
    np.testing.assert_allclose(array.apply(wanted), wanted / 3, atol=0.03)


def test_it_mutes_when_its_ms_goes_silent_and_then_takes_another():
    now_s, array = [0.0], SimArray(Array(), BENCH.sim)
    radio = SimTransmitter(array)
    station = BaseStation(BENCH, radio, array, wall_s=lambda: now_s[0])
    station.handle("first", START)
    now_s[0] = 1.9
    assert station.handle("second", START).refusal == "busy"
    assert station.handle("second", Stop()).refusal == "not_started"
    station.mute_if_abandoned()
    assert radio.emission()
    now_s[0] = 2.1
    station.mute_if_abandoned()
    assert not radio.emission()
    assert station.handle("first", Select(beam=1)).refusal == "not_started"
    assert station.handle("second", START).refusal is None


@pytest.mark.parametrize("beam", [-1, 16])
def test_a_beam_outside_the_codebook_changes_nothing(beam):
    station, emission = SimBackend(BENCH).base_station()
    station.handle("ms", START)
    before = emission()
    assert station.handle("ms", Select(beam=beam)).refusal == "no_such_beam"
    assert emission() == before


def test_the_array_goes_safe_even_if_the_radio_fails_to_mute(mocker):
    radio, array = mocker.Mock(), mocker.Mock()
    station = BaseStation(BENCH, radio, array)
    radio.mute.side_effect = OSError("cable pulled")
    array.reset_mock()
    with pytest.raises(OSError, match="cable pulled"):
        station.silence()
    array.go_safe.assert_called_once_with()


def test_off_stops_an_ms_that_was_only_waiting_and_not_one_that_comes_later(mocker):
    heed_off, array = mocker.Mock(), SimArray(Array(), BENCH.sim)
    radio = SimTransmitter(array)
    station = BaseStation(BENCH, radio, array, heed_off)
    assert [station.handle(each, START).refusal for each in ("first", "second")] == [None, "busy"]
    heed_off.side_effect = [SwitchedOffError, *[None] * 9]
    station.mute_if_abandoned()
    assert not radio.emission()
    refusals = [station.handle(each, START).refusal for each in ("first", "second", "third")]
    assert refusals == ["switched_off", "switched_off", None]

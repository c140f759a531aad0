"""The how-to's drivers, each with one fault. test_broken_drivers.py runs this with pytest.

Each class names, as `caught_by`, the test that must fail.
"""

from dataclasses import replace

import numpy as np
import pytest
from my_lab import BeamSwitch, LineOfPhases, MockSdr, MyRadio
from test_my_lab import bench  # noqa: F401

from testbed.contracts import arrays, radios

BOARD = {}  # what the mock array holds


@pytest.fixture(autouse=True)
def only_the_least_gain_is_transmitted(monkeypatch):
    gains_db, repeat = set(), MockSdr.repeat
    monkeypatch.setattr(MockSdr, "repeat", lambda s, x: (gains_db.add(s.gain_db), repeat(s, x)))
    MockSdr.on_air.clear()
    BOARD.clear()
    yield
    assert gains_db <= {0}


class Transmitting(radios.TransmitterContract):
    @pytest.fixture
    def is_transmitting(self):
        return lambda: bool(MockSdr.on_air)

    @pytest.fixture
    def restart(self):
        return MockSdr.on_air.clear


class TestDeafToMute(Transmitting):
    caught_by = "test_it_transmits_until_it_is_muted"

    class driver(MyRadio):
        def mute(self):
            pass


class TestMutesOnlyItself(Transmitting):
    caught_by = "test_a_new_object_mutes_what_another_left_on"

    class driver(MyRadio):
        def mute(self):
            if hasattr(self.sdr, "gain_db"):
                super().mute()


class TestStartsWhenTuned(Transmitting):
    caught_by = "test_it_is_silent_until_it_transmits"

    class driver(MyRadio):
        def configure(self, settings):
            made = super().configure(settings)
            self.sdr.repeat(None)
            return made


class TestClipsItsGain(Transmitting):
    caught_by = "test_it_passes_its_check_while_transmitting"

    class driver(MyRadio):
        def configure(self, settings):
            return super().configure(replace(settings, gain_db=max(settings.gain_db, 30)))


class TestMissesARestart(Transmitting):
    caught_by = "test_it_notices_a_restart_and_recovers"


class TestMistuned(radios.ReceiverContract):
    caught_by = "test_it_reads_back_its_settings"

    class driver(MyRadio):
        def configure(self, settings):
            return super().configure(replace(settings, sample_rate_hz=10e6))


class TestGivesCounts(radios.ReceiverContract):
    caught_by = "test_it_captures_what_is_asked"

    class driver(MyRadio):
        def capture(self, count):
            return 32768 * super().capture(count)


class TestQueuesSamples(radios.ReceiverContract):
    caught_by = "test_no_samples_predate_the_call"

    class driver(MyRadio):
        queued = ()

        def capture(self, count):
            old, self.queued = self.queued, super().capture(count)
            return old if len(old) == count else super().capture(count)


class TestReusesItsBuffer(radios.ReceiverContract):
    caught_by = "test_each_capture_is_new"

    class driver(MyRadio):
        buffer = np.zeros(5000, np.complex64)

        def capture(self, count):
            self.buffer[:count] = super().capture(count)
            return self.buffer[:count]


class TestKeepsItsGain(radios.ReceiverContract):
    caught_by = "test_its_gain_spans_its_range"

    class driver(MyRadio):
        def configure(self, settings):
            self.sdr.gain_db = 40
            return settings


class WatchedLine(LineOfPhases):
    def send(self, text):
        if text != "ping":
            phases = [] if text == "off" else text.split()
            BOARD["weights"] = np.exp(1j * np.radians(np.array(phases, float)))


class Beamforming(arrays.BeamformerContract):
    @pytest.fixture
    def live_weights(self):
        return lambda: BOARD["weights"]


class TestSoundLine(Beamforming):
    caught_by = None
    driver = WatchedLine


class TestConjugates(Beamforming):
    caught_by = "test_each_beam_is_live_when_select_returns"

    class driver(WatchedLine):
        def apply(self, weights):
            return super().apply(weights.conj()).conj()


class TestReturnsWhatItWasGiven(Beamforming):
    caught_by = "test_it_returns_the_weights_that_it_made"

    class driver(WatchedLine):
        def apply(self, weights):
            super().apply(weights)
            return weights


class TestSkipsARepeatedBeam(Beamforming):
    caught_by = "test_weights_and_beams_replace_each_other"

    class driver(WatchedLine):
        beam = None

        def select(self, beam):
            if beam != self.beam:
                super().select(beam)
            self.beam = beam


class TestStaysOn(Beamforming):
    caught_by = "test_it_turns_off_and_on_again"

    class driver(WatchedLine):
        def go_safe(self):
            pass


class TestUnstorableIdentity(Beamforming):
    caught_by = "test_its_identity_can_be_stored"

    class driver(WatchedLine):
        def identity(self):
            return {"serial": b"1234"}


class WatchedSwitch(BeamSwitch):
    def send(self, line):
        if line != b"ping\n":
            BOARD["beam"] = None if line == b"off\n" else int(line.split()[1])


class Selecting(arrays.BeamSelectorContract):
    @pytest.fixture
    def live_beam(self):
        return lambda: BOARD["beam"]


class TestSoundSwitch(Selecting):
    caught_by = None
    driver = WatchedSwitch


class TestCountsFromOne(Selecting):
    caught_by = "test_each_beam_is_live_when_select_returns"

    class driver(WatchedSwitch):
        def select(self, beam):
            super().select(beam + 1)


class TestMiscounts(Selecting):
    caught_by = "test_it_counts_its_beams"

    class driver(WatchedSwitch):
        def beam_count(self):
            return 15

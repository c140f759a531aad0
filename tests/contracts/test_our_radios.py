"""The radio contracts, on every radio of ours."""

import numpy as np
import pytest

import testbed
from testbed.bench import hardware
from testbed.bench.backends import backend_of
from testbed.contracts import radios
from testbed.core.bench_file import change_bench
from testbed.nodes.digital import DigitalArray
from testbed.phy import ssb
from testbed.sim.air import Air
from testbed.sim.devices import SimArray, SimReceiver, SimTransmitter
from tests.boards import STILL

ONE_ANTENNA = {"board": {"driver": "none"}, "array": {"elements": 1, "beams": 1}}
BENCHES = {
    "direct": lambda: testbed.load_bench(
        "room", STILL | {"signal.carrier_hz": 2.4e9, "bs": ONE_ANTENNA, "ms": ONE_ANTENNA}
    ),
    "converted": lambda: testbed.load_bench("uca8", STILL),
    "synthesised": lambda: testbed.load_bench("phaser", STILL),
    "digital": lambda: testbed.load_bench(
        "uca8",
        STILL
        | {"bs.beamforming": "digital", "bs.radio.channels": [0, 1], "bs.array.elements": 2}
        | {"bs.board": {}},
    ),
}


class OnEmulatedBoards:
    @pytest.fixture(scope="class")
    @classmethod
    def boards(cls, name):
        with testbed.EmulatedBoards(BENCHES[name]()) as boards:
            yield boards

    @pytest.fixture
    def bench(self, boards):
        yield boards.bench
        assert f"{self.node}_radio" not in boards.transmitting

    @pytest.fixture
    def restart(self, boards):
        before = boards.fired["restart"]
        yield lambda: boards.inject(f"{self.node}_radio", "restart")
        assert boards.fired["restart"] == before + 1

    @pytest.fixture
    def is_transmitting(self, boards):
        def look():
            radio = boards.nodes["bs"].radio
            assert not radio.is_transmitting or max(radio.chips[0].tx_gain_db) == -89.75
            return radio.is_transmitting

        return look


@pytest.mark.parametrize("name", ["direct", "converted"], scope="class")
class TestAd936xTransmitter(OnEmulatedBoards, radios.TransmitterContract):
    pass


@pytest.mark.parametrize("name", ["direct", "converted", "synthesised"], scope="class")
class TestAd936xReceiver(OnEmulatedBoards, radios.ReceiverContract):
    pass


@pytest.mark.parametrize("name", ["digital"], scope="class")
class TestDigitalArrayAsTransmitter(OnEmulatedBoards, radios.TransmitterContract):
    @pytest.fixture
    def make_radio(self, bench):
        least = change_bench(bench, {"bs.tx_gain_db": -89.75, "bs.max_tx_gain_db": -89.75})
        return lambda: DigitalArray(hardware.radio_of(least, "bs"), 2)

    @pytest.fixture
    def burst(self, bench):
        return ssb.burst(bench.signal.cell_id)[None]


class Simulated:
    test_it_notices_a_restart_and_recovers = None  # it cannot restart

    @pytest.fixture
    def bench(self):
        return BENCHES["converted"]()


class TestSimTransmitter(Simulated, radios.TransmitterContract):
    @pytest.fixture
    def make_radio(self, bench):
        radio = SimTransmitter(SimArray(bench.bs.array, bench.sim))
        return lambda: radio

    @pytest.fixture
    def is_transmitting(self, make_radio):
        return lambda: bool(make_radio().emission())


class TestSimReceiver(Simulated, radios.ReceiverContract):
    @pytest.fixture
    def make_radio(self, bench):
        backend, array = backend_of(bench), SimArray(bench.ms.array, bench.sim)
        air = Air(bench, backend.world)
        return lambda: SimReceiver(air, array, backend.clock, 0, np.random.default_rng(0))

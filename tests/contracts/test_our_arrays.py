"""The array contracts, on every array of ours."""

import numpy as np
import pytest

import testbed
from testbed.bench.calibration_tables import CalibratedArray, table_of
from testbed.calibration.correction import corrected
from testbed.contracts import arrays
from testbed.core.bench_file import change_bench
from testbed.drivers.adar1000 import Adar1000Array
from testbed.drivers.adar1000_fast import BridgedArray, HostedArray
from testbed.emulator.adar1000 import RX, TX
from testbed.nodes.digital import DigitalArray
from testbed.sim.devices import SimArray
from tests.benches import FROZEN, bench_with
from tests.boards import AMPLIFIED, SERIAL
from tests.plugins.disguised import SixteenBeams
from tests.plugins.line_of_phases import LineOfPhases


class OnEmulatedChips:
    changes = AMPLIFIED

    @pytest.fixture(scope="class")
    @classmethod
    def boards(cls):
        with testbed.EmulatedBoards(testbed.load_bench("uca8", cls.changes)) as boards:
            yield boards

    @pytest.fixture
    def bench(self, boards):
        yield boards.bench
        assert f"{self.node}_array" not in boards.transmitting
        assert boards.damage == []

    @pytest.fixture
    def restart(self, boards):
        before = boards.fired["restart"]
        yield lambda: boards.inject(f"{self.node}_array", "restart")
        assert boards.fired["restart"] == before + 1

    @pytest.fixture
    def live_weights(self, boards):
        return lambda: boards.nodes[self.node].board.weights(TX if self.node == "bs" else RX, 0)

    def test_it_is_the_intended_variant(self, device):
        assert type(device) is self.variant


class TestHostedTransmittingArray(OnEmulatedChips, arrays.BeamformerContract):
    node, variant = "bs", HostedArray


class TestHostedReceivingArray(OnEmulatedChips, arrays.BeamformerContract):
    variant = HostedArray


class TestArrayWithoutRam(OnEmulatedChips, arrays.BeamformerContract):
    changes = SERIAL | {"ms.board.beams_from": "registers"}
    variant = Adar1000Array


class TestBridgedTransmittingArray(OnEmulatedChips, arrays.BeamformerContract):
    changes = SERIAL | AMPLIFIED
    node, variant = "bs", Adar1000Array


class TestBridgedReceivingArray(OnEmulatedChips, arrays.StepperContract):
    changes = SERIAL
    variant = BridgedArray


class TestStoredBeams(OnEmulatedChips, arrays.BeamSelectorContract):
    changes = SERIAL
    driver = variant = SixteenBeams
    test_it_notices_a_restart_and_recovers = None  # it has no check of its own

    @pytest.fixture
    def live_beam(self, live_weights, codebook):
        def nearest():
            live = live_weights()
            return int(np.abs(codebook.conj() @ live).argmax()) if live.any() else None

        return nearest


class InMemory:
    """Arrays that have no connection, and so cannot restart."""

    test_it_notices_a_restart_and_recovers = None

    @pytest.fixture
    def bench(self):
        return bench_with()

    @pytest.fixture
    def simulated(self, bench):
        return SimArray(bench.ms.array, bench.sim)

    @pytest.fixture
    def live_weights(self, simulated):
        return lambda: simulated.weights


class TestSimArray(InMemory, arrays.BeamformerContract):
    @pytest.fixture
    def make_array(self, simulated):
        return lambda: simulated


class TestDigitalArray(InMemory, arrays.BeamformerContract):
    node = "bs"

    @pytest.fixture
    def radio(self, mocker):
        return mocker.Mock(identity=dict)

    @pytest.fixture
    def make_array(self, radio):
        digital = DigitalArray(radio, 8)
        digital.transmit(np.ones((1, 1), np.complex64))
        return lambda: digital

    @pytest.fixture
    def live_weights(self, radio):
        return lambda: radio.transmit.call_args.args[0][:, 0]


class TestCalibratedArray(InMemory, arrays.BeamformerContract):
    @pytest.fixture(scope="class")
    @classmethod
    def bench(cls):
        calibrated = testbed.open_run(FROZEN / "calibration-1").bench
        return change_bench(
            calibrated, {"ms.calibration.table": FROZEN / "calibration-1/table.toml"}
        )

    @pytest.fixture
    def make_array(self, bench, simulated):
        return lambda: CalibratedArray(bench, "ms", table_of(bench, "ms"), simulated)

    @pytest.fixture
    def is_on(self, bench, simulated, codebook):
        """Its channels must hold the corrected beam."""
        geometry = testbed.Geometry.of(bench.ms.array, bench.signal.carrier_hz)
        wanted = SimArray(bench.ms.array, bench.sim)
        wanted.load(corrected(table_of(bench, "ms"), geometry, codebook))

        def compare(beam):
            wanted.go_safe() if beam is None else wanted.select(beam)
            return np.allclose(simulated.weights, wanted.weights, atol=1e-5)

        return compare


class WithNothingToObserve:
    test_each_beam_is_live_when_select_returns = None
    test_it_turns_off_and_on_again = None
    test_a_new_object_turns_off_what_another_left_on = None
    test_it_notices_a_restart_and_recovers = None
    test_weights_and_beams_replace_each_other = None
    test_a_new_codebook_replaces_the_old = None


class TestAntenna(WithNothingToObserve, arrays.BeamformerContract):
    @pytest.fixture
    def bench(self):
        return bench_with({"ms.board.driver": "none", "ms.array.elements": 1})


class TestAnEarlierReleasesExample(WithNothingToObserve, arrays.BeamformerContract):
    driver = LineOfPhases

    @pytest.fixture
    def bench(self):
        return bench_with({"ms.board": {"driver": "line", "uri": "loop://"}})

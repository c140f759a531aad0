"""Contract tests for an array's driver, to run with pytest. See docs/own-driver.md.

No radio is opened, and each test ends by turning the array off.
"""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, suppress

import numpy as np
import pytest

from testbed.bench import hardware
from testbed.contracts.devices import DeviceContract, require_fault_is_noticed
from testbed.core.config import Bench
from testbed.core.devices import (
    Beamformer,
    BeamSelector,
    Stager,
    SteerableArray,
    Stepper,
    takes_weights,
)
from testbed.core.interfaces import Complex
from testbed.drivers.catalogue import as_driver
from testbed.nodes.stored_beams import load_codebook
from testbed.phy import ssb
from testbed.phy.codebook import Codebook
from testbed.phy.markers import pace_for

_LEAST_MATCH = 0.95  # of the gain that the weights should give, after allowing for quantisation
_LEAD_S = 2e-3
# Tells whether the array is on this beam of the codebook, or with None whether it is off.
IsOn = Callable[[int | None], bool]


class ArrayContract(DeviceContract):
    """What every array must do. Set `node` to "bs" to test it as a transmitting array."""

    @pytest.fixture
    def make_array(self, claimed_bench: Bench) -> Callable[[], SteerableArray]:
        """Give a function that makes the array, as a command does."""
        bench, named = claimed_bench, type(self).driver
        driver = as_driver(named) if named else hardware.array_driver_of(bench, self.node)
        self._require_valid_settings(bench, "board", driver)
        return lambda: hardware.array_of(bench, self.node, driver)

    @pytest.fixture
    def device(self, make_array: Callable[[], SteerableArray]) -> Iterator[SteerableArray]:
        """Give the array under test. It is turned off at the end, whatever the test did."""
        with ExitStack() as afterwards:
            afterwards.callback(_turn_off_anew, make_array)
            array = make_array()
            afterwards.callback(array.close)
            afterwards.callback(_turn_off_if_open, array)
            yield array

    @pytest.fixture
    def codebook(self, bench: Bench) -> Complex:
        """Give the weights of the beams that the bench describes (beams x elements)."""
        return Codebook.of(bench.station(self.node).array, bench.signal.carrier_hz).weights

    @pytest.fixture
    def array(self, device: SteerableArray, codebook: Complex, bench: Bench) -> SteerableArray:
        """Give the array as a command sets it up: turned off first, and then given its codebook."""
        device.go_safe()
        load_codebook(device, codebook, bench.source, self.node)
        return device

    def test_it_passes_its_check_on_every_beam(
        self, array: SteerableArray, codebook: Complex
    ) -> None:
        """A check that fails on a sound array would be logged as a fault, again and again."""
        for beam in range(len(codebook)):
            array.select(beam)
            array.check()

    def test_each_beam_is_live_when_select_returns(
        self, is_on: IsOn, array: SteerableArray, codebook: Complex
    ) -> None:
        """The capture starts at once. Reading the identity and staging must change nothing."""
        array.select(0)
        array.identity()
        assert is_on(0), "it is not on beam 0 after select(0) and identity()"
        for beam in reversed(range(len(codebook))):
            array.select(beam)
            assert is_on(beam), f"it is not on beam {beam} after select({beam})"
            if beam and isinstance(array, Stager):
                array.stage(beam - 1)
                assert is_on(beam), "stage() must leave the live beam alone"

    def test_it_turns_off_and_on_again(self, is_on: IsOn, array: SteerableArray) -> None:
        """The BS turns its array off between commands, and then selects the same beam."""
        for _ in range(2):
            array.select(0)
            assert is_on(0), "select() must turn the array on, even for the beam it was last on"
            array.go_safe()
            assert is_on(None), "it is still on after go_safe()"

    def test_a_new_object_turns_off_what_another_left_on(
        self, is_on: IsOn, make_array: Callable[[], SteerableArray], array: SteerableArray
    ) -> None:
        """That is how `testbed off` and the watchdog silence the array of a BS that was killed."""
        array.select(0)
        array.close()
        _turn_off_anew(make_array)
        assert is_on(None), "go_safe() must work on an array that another object turned on"

    def test_it_notices_a_restart_and_recovers(
        self, restart: Callable[[], None], is_on: IsOn, array: SteerableArray
    ) -> None:
        """After a fault the beam is selected again, but the codebook is not loaded again."""
        array.select(0)
        restart()
        require_fault_is_noticed(array)
        array.select(0)
        array.check()
        assert is_on(0), "its beam was not restored after the restart"


class BeamSelectorContract(ArrayContract):
    """Subclass this to test an array that only selects stored beams."""

    @pytest.fixture
    def live_beam(self) -> Callable[[], int | None]:
        """Override this to give a function that returns the live beam, or None if it is off."""
        pytest.skip("define a `live_beam` fixture to test what the array really does")

    @pytest.fixture
    def is_on(self, live_beam: Callable[[], int | None]) -> IsOn:
        """Give a function that compares a beam with the live one."""
        return lambda beam: live_beam() == beam

    def test_it_counts_its_beams(self, device: BeamSelector, codebook: Complex) -> None:
        """The bench's codebook says where they point, so it must have as many."""
        assert not takes_weights(device), "an array with `apply` is a Beamformer"
        stored = device.beam_count()
        assert stored == len(codebook), f"it stores {stored} beams, and the bench {len(codebook)}"


class BeamformerContract(ArrayContract):
    """Subclass this to test an array that takes weights."""

    @pytest.fixture
    def live_weights(self) -> Callable[[], Complex]:
        """Override this to give a function that returns the elements' weights, all 0 when off."""
        pytest.skip("define a `live_weights` fixture to test what the array really does")

    @pytest.fixture
    def least_match(self, bench: Bench) -> float:
        """Give the share of their gain that weights must keep, with the bench's `phase_bits`."""
        step = 2 * np.pi / 2 ** bench.station(self.node).array.phase_bits
        return _LEAST_MATCH * float(np.cos(step / 2))

    @pytest.fixture
    def is_on(
        self, live_weights: Callable[[], Complex], codebook: Complex, least_match: float
    ) -> IsOn:
        """Give a function that compares a beam's weights with the live ones."""

        def compare(beam: int | None) -> bool:
            if beam is None:
                return not np.any(live_weights())
            return _match(live_weights(), codebook[beam]) >= least_match

        return compare

    @pytest.fixture
    def weights(self, codebook: Complex) -> Complex:
        """Give weights that are no beam of the codebook, with random phases and one amplitude."""
        phases = np.random.default_rng(0).random(codebook.shape[1])
        return (3 * np.exp(2j * np.pi * phases)).astype(np.complex64)

    def test_it_returns_the_weights_that_it_made(
        self, array: Beamformer, weights: Complex, least_match: float
    ) -> None:
        """Calibration fits its readings to these, so they must be true, with full gain as 1."""
        given = weights.copy()
        made = np.asarray(array.apply(given))
        assert np.array_equal(given, weights), "apply() must not change the weights it is given"
        assert made.shape == weights.shape, "apply() must return one weight for each element"
        assert abs(np.abs(made).max() - 1) < 0.1, "apply() must return weights with full gain as 1"
        assert _match(made, weights) >= least_match, "apply() returned other weights than it got"

    def test_weights_and_beams_replace_each_other(
        self,
        live_weights: Callable[[], Complex],
        is_on: IsOn,
        array: Beamformer,
        weights: Complex,
    ) -> None:
        """A driver that skips a repeated `select` must remember that `apply` came between."""
        array.select(0)
        made = array.apply(weights)
        assert _match(live_weights(), made) >= _LEAST_MATCH, "it lacks the weights that it returned"
        array.select(0)
        assert is_on(0), "select() must replace the weights that apply() set"

    def test_a_new_codebook_replaces_the_old(
        self, is_on: IsOn, array: Beamformer, codebook: Complex
    ) -> None:
        """Even the beam that is live must be written again."""
        middle = len(codebook) // 2
        array.select(0)
        array.load(np.roll(codebook, -middle, axis=0))
        array.select(0)
        assert is_on(middle), "it is on a beam of the codebook that was loaded before"


class StepperContract(BeamformerContract):
    """Subclass this to test a receiving array that also plays timed lists."""

    def test_it_reports_a_gap_around_each_entry(
        self, array: Stepper, codebook: Complex, bench: Bench, least_match: float
    ) -> None:
        """The MS looks for these gaps in its samples, to tell which belong to which beam."""
        pace = pace_for(ssb.sample_rate_hz(bench.signal.scs_hz))
        rows = codebook[:4]
        array.list_beams(range(len(rows)))
        for _ in ("beams", "patterns"):
            array.start_list(_LEAD_S, pace)
            off_s, on_s = array.finish_list().T
            assert len(off_s) == len(rows) + 1, "it must go off before each entry, and at the end"
            assert (on_s - off_s).min() > 0.99 * pace.gap_s, "a gap is too short"
            assert (off_s[1:] - on_s[:-1]).min() > 0.99 * pace.dwell_s, "a dwell is too short"
            made = array.list_patterns(rows)
            assert min(map(_match, made, rows)) >= least_match, "it listed other weights"


def _match(first: Complex, second: Complex) -> float:
    """Give 1 for weights that differ only by a common factor, and less the more they differ."""
    norms = np.linalg.norm(first) * np.linalg.norm(second)
    return float(abs(np.vdot(first, second)) / norms) if norms else 0


def _turn_off_if_open(array: SteerableArray) -> None:
    """Only the object that turned an array on may be able to stop it, if the driver is faulty."""
    with suppress(Exception):  # the test may have closed it
        array.go_safe()


def _turn_off_anew(make_array: Callable[[], SteerableArray]) -> None:
    array = make_array()
    try:
        array.go_safe()
    finally:
        array.close()

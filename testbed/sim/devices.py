"""Simulated radios, arrays and positioners."""

import math
from typing import TYPE_CHECKING

import numpy as np
from typing_extensions import override

from testbed.core.array_config import Array
from testbed.core.devices import (
    Beamformer,
    Device,
    Identity,
    Positioner,
    RadioSettings,
    Receiver,
    Transmitter,
)
from testbed.core.interfaces import Complex, Real
from testbed.core.sim_config import Sim
from testbed.phy.arrays import peak_norm, quantise
from testbed.sim.clock import SimClock
from testbed.sim.emission import Emission
from testbed.sim.imperfections import through_gain_stage
from testbed.sim.motion import Axis

if TYPE_CHECKING:  # the BS's process starts sooner without scipy
    from testbed.sim.air import Air

FULL_SCALE = 2048  # 12 bits
# Thermal noise at 0 dB of receiver gain. At the default gain it is 6 counts RMS.
NOISE_DBFS = -90
_RADIO_NOISE = 0.02  # the share of it that is the radio's own, not the array's


class _Simulated(Device):
    """A device that has no connection, and cannot lose its settings."""

    @override
    def identity(self) -> Identity:
        return {"origin": "simulated"}

    @override
    def check(self) -> None:
        pass

    @override
    def close(self) -> None:
        pass


class SimArray(_Simulated, Beamformer):
    """A simulated array. `weights` are what its channels really do, with the splitter's loss."""

    def __init__(self, array: Array, sim: Sim) -> None:
        self._array = array
        self._sim = sim
        self._codebook: list[Complex] = []
        self.go_safe()

    @override
    def load(self, codebook: Complex) -> None:
        self._codebook = list(self._real(peak_norm(quantise(codebook, self._array))))

    @override
    def select(self, beam: int) -> None:
        self.weights = self._codebook[beam]

    @override
    def apply(self, weights: Complex) -> Complex:
        made = peak_norm(quantise(weights, self._array))
        self.weights = self._real(made)
        return made

    @override
    def go_safe(self) -> None:
        self.weights = np.zeros(self._array.elements, np.complex64)

    def _real(self, asked: Complex) -> Complex:
        return through_gain_stage(asked, self._sim) * np.float32(self._array.elements**-0.5)


class SimPatternArray(SimArray):
    """An array whose stored beams have the bench's `patterns`, whatever weights they are given.

    Its `weights` have a place for each element and then one for each beam, which `Air` treats as
    one more antenna.
    """

    @override
    def load(self, codebook: Complex) -> None:
        places = self._array.elements + len(codebook)
        self._codebook = list(np.eye(len(codebook), places, self._array.elements, np.complex64))

    @override
    def go_safe(self) -> None:
        self.weights = self._real(np.zeros(self._array.elements, np.complex64))

    @override
    def _real(self, asked: Complex) -> Complex:
        return np.pad(super()._real(asked), (0, self._array.beam_count))


class SimTransmitter(_Simulated, Transmitter):
    """Feeds `array` from one channel, or if there is none, each element from its own channel."""

    def __init__(self, array: SimArray | None, burst: Complex | None = None) -> None:
        self._array = array
        self._burst = burst
        self._wrapping: tuple[bytes, bytes] | None = None

    @override
    def configure(self, settings: RadioSettings) -> RadioSettings:
        self._settings = settings
        return settings

    @override
    def transmit(self, samples: Complex) -> None:
        self._direct = np.eye(len(samples), dtype=np.complex64)
        weights = self._array.weights[:, None] if self._array else self._direct
        is_burst = self._burst is not None and np.array_equal(samples, [self._burst])
        emission = Emission(self._settings, weights, samples.astype(np.complex64))
        self._wrapping = emission.wrapping(is_burst)

    @override
    def mute(self) -> None:
        self._wrapping = None

    def emission(self) -> bytes:
        """Return what is on the air, packed for the MS's simulator. It is empty while muted."""
        if self._wrapping is None:
            return b""
        weights = self._array.weights if self._array else self._direct
        return weights.tobytes().join(self._wrapping)


class SimReceiver(_Simulated, Receiver):
    """Receives the scene through `array`, with noise and a 12-bit ADC. Captures take time."""

    rx_gain_range_db = (0.0, 62.0)

    def __init__(
        self,
        air: "Air",
        array: SimArray,
        clock: SimClock,
        switch_s: float,
        rng: np.random.Generator,
    ) -> None:
        self._air = air
        self._array = array
        self._clock = clock
        self._switch_s = switch_s
        self._rng = rng

    @override
    def configure(self, settings: RadioSettings) -> RadioSettings:
        self._settings = settings
        return settings

    def mute(self) -> None:
        """Do nothing, as it has no transmitter."""

    @override
    def capture(self, count: int) -> Complex:
        start_s, rate_hz = self._clock.time_s + self._switch_s, self._settings.sample_rate_hz
        self._clock.time_s += self._air.probe_s(count, rate_hz)
        weights = self._array.weights
        noise = noise_amplitude(weights)
        signal = self._air.receive(self._settings, weights / np.float32(noise), start_s, count)
        counts = digitise(signal, self._settings.gain_db + 20 * math.log10(noise), self._rng)
        counts *= 1 / FULL_SCALE
        return counts.view(np.complex64)


class SimPositioner(_Simulated, Positioner):
    """Moves one of the scene's axes, on the simulated clock."""

    def __init__(self, axis: Axis, clock: SimClock) -> None:
        self._axis = axis
        self._clock = clock

    @override
    def start_move(self, target: float) -> None:
        self._axis.head_for(target, self._clock.time_s)

    @override
    def position(self) -> float:
        return float(self._axis.at(self._clock.time_s))

    @override
    def is_at(self, target: float) -> bool:
        return abs(self.position() - target) < 1e-6

    @override
    def close(self) -> None:
        self._axis.halt(self._clock.time_s)


def noise_amplitude(weights: Complex) -> float:
    """Return the noise's amplitude with these weights, where full gain gives 1.

    Most of the noise is the elements' own, and so passes through the weights.
    """
    return math.sqrt(_RADIO_NOISE + (1 - _RADIO_NOISE) * np.vdot(weights, weights).real)


def digitise(
    signal: Complex, gain_db: float, rng: np.random.Generator, variances: Real | None = None
) -> Real:
    """Add noise, of unit variance unless given, and return interleaved I and Q in ADC counts."""
    counts = rng.standard_normal(2 * len(signal), np.float32)
    counts *= 0.5**0.5 if variances is None else np.sqrt(variances / 2).repeat(2)
    counts += signal.view(np.float32)
    counts *= FULL_SCALE * 10 ** ((NOISE_DBFS + gain_db) / 20)
    np.minimum(counts, FULL_SCALE - 1, out=counts)
    return np.rint(np.maximum(counts, -FULL_SCALE, out=counts), out=counts)

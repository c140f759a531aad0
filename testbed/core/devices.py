"""The interfaces of radios, arrays and positioners, whatever drives them.

docs/own-driver.md shows how to implement them, and `testbed.contracts` tests an implementation.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, Protocol, TypeGuard, runtime_checkable

from testbed.core.interfaces import Complex, Real


@dataclass(frozen=True)
class RadioSettings:
    """What a radio is tuned to. `gain_db` is the TX gain at the BS, and the RX gain at the MS."""

    carrier_hz: float
    sample_rate_hz: float
    gain_db: float


# What a device says about itself. It is stored with every run.
Identity = dict[str, str | float | list[float]]


class Device(Protocol):
    """What every radio, array and positioner can do.

    Any method may raise DeviceError. The next call should then reconnect and set the device up
    again, because the testbed retries its work after a fault.
    """

    def identity(self) -> Identity:
        """Read what the device is, without changing what it does.

        `origin` is "measured", "emulated" or "simulated". `serial` tells it from others like it.
        """

    def check(self) -> None:
        """Raise DeviceError if the device has lost its settings, as it does when it restarts."""

    def close(self) -> None:
        """Release the connection. It may be called twice, and a later call may reconnect."""


class Radio(Device, Protocol):
    """What transmitters and receivers share. Samples are complex64, with I and Q from -1 to 1."""

    def configure(self, settings: RadioSettings) -> RadioSettings:
        """Tune the radio without starting to transmit, and return the settings it read back."""

    def mute(self) -> None:
        """Stop transmitting. It must work in any state, and before `configure`."""


class Transmitter(Radio, Protocol):
    """The BS's radio."""

    def transmit(self, samples: Complex) -> None:
        """Start repeating `samples` (channels x time) without a gap, until muted."""


class Receiver(Radio, Protocol):
    """The MS's radio."""

    @property
    def rx_gain_range_db(self) -> tuple[float, float]:
        """The lowest and highest gain that the testbed may set by itself, at any frequency."""

    def capture(self, count: int) -> Complex:
        """Return `count` consecutive samples, all taken after this call began.

        Successive captures need not join up.
        """


class SteerableArray(Device, Protocol):
    """What every array can do, and all that sweeping and holding a link need."""

    def select(self, beam: int) -> None:
        """Switch to a beam, counted from 0, and return once it is in effect."""

    def go_safe(self) -> None:
        """Turn every element off, until the next beam is set. It must work in any state."""


class BeamSelector(SteerableArray, Protocol):
    """An array that can only select one of the beams that are stored in it."""

    def beam_count(self) -> int:
        """Return how many beams it stores. The bench's codebook must describe as many."""


class Beamformer(SteerableArray, Protocol):
    """An array that takes complex weights. Its output is `weights @ element_signals`."""

    def load(self, codebook: Complex) -> None:
        """Keep `codebook` (beams x elements), so that `select` can switch to its rows."""

    def apply(self, weights: Complex) -> Complex:
        """Switch to arbitrary weights. Return them as quantised, with full gain as 1."""


def takes_weights(array: SteerableArray) -> TypeGuard[Beamformer]:
    """Tell whether an array is a `Beamformer`, and not one that only selects stored beams."""
    return hasattr(array, "apply")


@runtime_checkable
class Stager(SteerableArray, Protocol):
    """An array that can get its next beam ready while the present one is in use."""

    def stage(self, beam: int) -> None:
        """Make `select(beam)` quicker, and leave the live beam alone. It runs during a capture."""


class Pace(NamedTuple):
    """The timing of a list of beams: the least time off between two beams, and on for each."""

    gap_s: float
    dwell_s: float


@runtime_checkable
class Stepper(Beamformer, Protocol):
    """A receiving array that steps through a list by itself, and is off between its entries."""

    def list_beams(self, beams: Sequence[int]) -> None:
        """Make these beams of the codebook the next list."""

    def list_patterns(self, weights: Complex) -> Complex:
        """Make these rows of weights the next list, and return them as quantised."""

    def start_list(self, lead_s: float, pace: Pace) -> None:
        """Start the list and return at once. Its first gap comes `lead_s` after the order does."""

    def finish_list(self) -> Real:
        """Wait for the list to end, and return when the array went off and came on (gaps x 2).

        The times are in seconds from the first gap, by the array's own clock.
        """


class Positioner(Device, Protocol):
    """One motorised axis. Positions are in its controller's own units, and `close` stops it."""

    def start_move(self, target: float) -> None:
        """Start moving to `target`, and return without waiting."""

    def position(self) -> float:
        """Read where the axis is now."""

    def is_at(self, target: float) -> bool:
        """Tell whether the axis has arrived at `target`."""

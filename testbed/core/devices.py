"""What a radio, an array and a positioner must do, whatever drives them."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, Protocol, runtime_checkable

from testbed.core.interfaces import Complex, Real


@dataclass(frozen=True)
class RadioSettings:
    carrier_hz: float
    sample_rate_hz: float
    gain_db: float


Identity = dict[str, str | float | list[float]]


class Device(Protocol):
    """Any method may raise DeviceError. The next call then connects and sets the device up anew."""

    def identity(self) -> Identity:
        """Read what the device is, changing nothing that it does."""

    def check(self) -> None:
        """Raise DeviceError if the device has lost what it was given, as it does on a restart."""

    def close(self) -> None: ...


class Radio(Device, Protocol):
    """Samples are complex64, and I and Q each reach full scale at 1."""

    def configure(self, settings: RadioSettings) -> RadioSettings:
        """Return what the device read back."""

    def mute(self) -> None: ...


class Transmitter(Radio, Protocol):
    def transmit(self, samples: Complex) -> None:
        """Repeat `samples` (channels x time) without a gap until muted."""


class Receiver(Radio, Protocol):
    def capture(self, count: int) -> Complex:
        """Samples taken after the last beam change. Successive captures need not join up."""


class Beamformer(Device, Protocol):
    """An array's output is `weights @ element_signals`."""

    def load(self, codebook: Complex) -> None:
        """Hold `codebook` (beams x elements) for `select`."""

    def select(self, beam: int) -> None: ...

    def apply(self, weights: Complex) -> Complex:
        """Use arbitrary weights. Returns them as they were made, with full gain as 1."""

    def go_safe(self) -> None:
        """Turn every element off."""


@runtime_checkable
class Stager(Beamformer, Protocol):
    def stage(self, beam: int) -> None:
        """Make `select(beam)` quicker, and leave the live beam alone. It runs beside a capture."""


class Pace(NamedTuple):
    """The least time for which an array is off between two beams, and then on."""

    gap_s: float
    dwell_s: float


@runtime_checkable
class Stepper(Beamformer, Protocol):
    """A receiving array that can step through a list by itself, going off around each entry."""

    def list_beams(self, beams: Sequence[int]) -> None: ...

    def list_patterns(self, weights: Complex) -> Complex:
        """Returns the weights as they were made."""

    def start_list(self, lead_s: float, pace: Pace) -> None:
        """Returns at once. The first gap comes `lead_s` after the array hears of it."""

    def finish_list(self) -> Real:
        """Gaps x 2: when the array went off and came on, by its own clock, from the first gap."""


class Positioner(Device, Protocol):
    """One axis, in its controller's own units."""

    def start_move(self, target: float) -> None: ...

    def position(self) -> float: ...

    def is_at(self, target: float) -> bool: ...

"""An ADF4159 and its VCO, as the kernel's `adf4159` device drives them."""

from collections.abc import Callable
from functools import partial

from testbed.emulator.iio import (
    Attribute,
    IioChannel,
    IioDevice,
    constant,
    one_of,
    parse_integer,
    stored,
)
from testbed.emulator.port import Faults, SharedTime
from testbed.sim.clock import SimClock

_RAMP_MODES = (
    "disabled continuous_sawtooth continuous_triangular single_sawtooth_burst single_ramp_burst"
)
_RAMP_SETTINGS = (
    "phase txdata-trigger-delay-enable single-full-triangle-enable txdata-trigger-enable "
    "ramp-delay-enable delay-clk-sel-pfd-x-clk1-enable delay-start-enable delay-start-word "
    "clk-div-mode ramp-enable clk1-div clk2-timer-div"
)
_REFERENCE_HZ = 100_000_000
_MODULUS = 2**25
_SUPPLY, _LOCK_DETECT, _READBACK = 1, 6, 15  # what MUXOUT can show
_POLL_S = 0.01


class EmulatedSynthesiser:
    """A PLL that makes a mixer's LO, and locks only within `locks_hz`.

    Its ramps are not emulated: while one is on, or it is out of lock, there is no usable LO.

    The kernel reads nothing from the chip, so every attribute reads well whether it locks or not.
    """

    def __init__(
        self, locks_hz: tuple[float, float], faults: Callable[[], Faults], shared: SharedTime
    ) -> None:
        self.frequency_hz = 3_000_000_000
        self.is_off = 0
        self.ramp = "disabled"
        self._locks_hz = locks_hz
        self._faults = faults
        self._clock = shared.clock
        self._muxout = self._next_muxout = _READBACK
        self._has_lost_lock = False

    @property
    def steady_hz(self) -> int:
        """The output frequency, or 0 while it is ramping or out of lock."""
        return self.frequency_hz if self._is_locked() and self.ramp == "disabled" else 0

    def follow_faults(self, now_s: float) -> None:
        """Lose or regain lock, as the injected faults say for this time."""
        self._has_lost_lock = self._faults().lasts("lose_lock", now_s)

    def muxout(self) -> int:
        """Read the MUXOUT pin, which shows lock if it has been set to."""
        self.follow_faults(self._clock.now_s())
        if self._has_lost_lock and isinstance(self._clock, SimClock):
            # Or a client that waits for lock would stop the scene, and wait for ever.
            self._clock.wait_until(self._clock.now_s() + _POLL_S)
        return int(self._muxout == _SUPPLY or (self._muxout == _LOCK_DETECT and self._is_locked()))

    def device(self) -> IioDevice:
        """Build the PLL's IIO device."""
        attributes = {
            "frequency": self._setting("frequency_hz", _nearest_below),
            "powerdown": self._setting("is_off", lambda text: int(bool(parse_integer(text)))),
            "ramp_mode": self._setting("ramp", partial(one_of, choices=_RAMP_MODES)),
            "ramp_mode_available": constant(_RAMP_MODES),
            **{
                f"frequency_deviation_{name}": stored(0, parse_integer)
                for name in ("range", "step", "time")
            },
        }
        debug = {f"adi,{name}": stored(0) for name in _RAMP_SETTINGS.split()}
        debug["adi,muxout-select"] = Attribute(lambda: self._next_muxout, self._choose_muxout)
        return IioDevice(
            "adf4159", [IioChannel("altvoltage0", True, attributes)], {}, debug, "pll0"
        )

    def _is_locked(self) -> bool:
        is_in_range = self._locks_hz[0] <= self.frequency_hz <= self._locks_hz[1]
        return is_in_range and not (self.is_off or self._has_lost_lock)

    def _setting(self, field: str, parse: Callable[[str], object]) -> Attribute:
        def write(text: str) -> None:
            setattr(self, field, parse(text))
            self._muxout = self._next_muxout  # debug settings reach the chip only now

        return Attribute(lambda: getattr(self, field), write)

    def _choose_muxout(self, text: str) -> None:
        self._next_muxout = parse_integer(text, 0, 15)


def _nearest_below(text: str) -> int:
    """Round a frequency down to the PLL's step. The kernel checks no range."""
    return parse_integer(text, 0) * _MODULUS // _REFERENCE_HZ * _REFERENCE_HZ // _MODULUS

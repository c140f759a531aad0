"""Moves positioners: to one place, or to and fro to block the link repeatably."""

from numbers import Real
from typing import Literal

from testbed.bench.session import Session
from testbed.core.config import Bench
from testbed.core.devices import Positioner
from testbed.core.errors import DeviceError, bad_value
from testbed.core.events import Moved
from testbed.core.interfaces import Clock
from testbed.core.positioner_config import Rail

_POLL_S = 0.4  # a poll is two status requests, and GRBL asks for at most five a second
_STUCK_S = 5


def check_move(bench: Bench, name: str, position: float) -> float:
    """Refuse a move that the bench cannot make. Returns the controller's units per unit asked."""
    if name not in ("turntable", "rail"):
        raise bad_value("move", "the positioner", name, "use turntable or rail")
    if getattr(bench, name) is None:
        raise bad_value(bench.source, f"[{name}]", None, "describe a [turntable] or [rail] there")
    ends = sorted((0, bench.rail.travel)) if name == "rail" and bench.rail else [-360, 360]
    if not (isinstance(position, Real) and ends[0] <= position <= ends[1]):
        raise bad_value(
            bench.source, f"the {name}'s position", position, f"allowed {ends[0]:g} to {ends[1]:g}"
        )
    return bench.turntable.scale if name == "turntable" and bench.turntable else 1


def move_and_wait(positioner: Positioner, target: float, clock: Clock) -> None:
    """Move to `target`, in the controller's units, and raise DeviceError if it gets stuck."""
    positioner.start_move(target)
    progress = _Progress("a positioner", target, clock)
    while not positioner.is_at(target):
        clock.wait_until(clock.now_s() + _POLL_S)
        progress.note(positioner.position())


class _Progress:
    """Raises DeviceError when a move has got no further for some seconds."""

    def __init__(self, name: str, target: float, clock: Clock) -> None:
        self._name = name
        self._target = target
        self._clock = clock
        self._position: float | None = None
        self._since_s = 0.0

    def note(self, position: float) -> None:
        if position != self._position:
            self._position, self._since_s = position, self._clock.now_s()
        elif self._clock.now_s() - self._since_s > _STUCK_S:
            raise DeviceError(
                f"{self._name} is stuck at {position:g} on its way to {self._target:g}; "
                "check its power, and that nothing holds it"
            )


class Shuttle:
    """Sends the rail to and fro, and journals where it is.

    It is the link's clock, so that it talks to the rail only while the link has time to wait,
    and never between a trigger and the search that follows.
    """

    def __init__(self, rail: Rail, session: Session, clock: Clock) -> None:
        self._rail = rail
        self._session = session
        self._clock = clock
        self._motor = session.positioners["rail"]
        self._target = 0.0
        self._progress: _Progress | None = None  # while it is on its way
        self._must_resend = False
        self._due_s = self._next_look_s = clock.now_s() + rail.pause_s

    def now_s(self) -> float:
        """Give the time."""
        return self._clock.now_s()

    def wait_until(self, time_s: float) -> None:
        """Wait, and first look after the rail if that is due."""
        # An event would make final the silent readings that a fault may yet withdraw.
        if self.now_s() >= self._next_look_s and not self._session.emit.provisional:
            self._tend()
        self._clock.wait_until(time_s)

    def _tend(self) -> None:
        rail, despite_faults = self._rail, self._session.mobile.despite_faults
        if self._progress:
            despite_faults(self._follow)
        if not self._progress and self.now_s() >= self._due_s:
            self._target = rail.travel - self._target
            # A late start shortens the pause, so that every scheme meets the same timetable.
            self._due_s = max(self._due_s, self.now_s() - rail.pause_s) + rail.leg_s
            despite_faults(self._set_off)
        self._next_look_s = self._due_s
        if self._progress:
            soon_s = self.now_s() + _POLL_S
            self._next_look_s = min(soon_s, self._due_s) if self._due_s > self.now_s() else soon_s

    def _set_off(self) -> None:
        position = self._motor.position()
        self._motor.start_move(self._target)
        self._progress = _Progress("the rail", self._target, self._clock)
        self._must_resend = False
        self._journal("started", position)

    def _follow(self) -> None:
        if self._must_resend:
            self._set_off()
        self._must_resend = True  # if these fail, the motor is stopped and forgets its move
        has_arrived, position = self._motor.is_at(self._target), self._motor.position()
        self._must_resend = False
        if has_arrived:
            self._progress = None
        elif self._progress:
            self._progress.note(position)
        self._journal("arrived" if has_arrived else "moving", position)

    def _journal(self, stage: Literal["started", "moving", "arrived"], position: float) -> None:
        self._session.emit(
            Moved(
                time_s=self.now_s(),
                positioner="rail",
                target=self._target,
                stage=stage,
                position=round(position, 3),
            )
        )

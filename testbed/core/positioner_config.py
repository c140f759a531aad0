"""The tables of a bench file that describe motors. See docs/bench-file.md."""

import re
from typing import Annotated, Literal, Self

from pydantic import model_validator

from testbed.core.board_config import Node
from testbed.core.grbl_settings import STOCK
from testbed.core.section import AnyCase, Section, between, refuse


class PositionerConfig(Section):
    """The settings that a turntable and a rail share.

    Positions are in the controller's own units: degrees for GS-232, and millimetres for GRBL.
    """

    driver: Annotated[Literal["gs232", "grbl"], AnyCase] = "grbl"
    port: str | None = None
    baud: int | None = between(None, 1200, 1_000_000)
    speed: float = between(100, 0.01, 10_000)
    homing: Annotated[Literal["switches", "none"], AnyCase] = "switches"


class Turntable(PositionerConfig):
    """`[turntable]`: a motor that turns one node's array."""

    driver: Annotated[Literal["gs232", "grbl"], AnyCase] = "gs232"
    speed: float = between(6, 0.01, 10_000)
    node: Annotated[Node, AnyCase] = "ms"
    units_per_deg: float | None = between(None, -1000, 1000)

    @property
    def scale(self) -> float:
        """The controller's units for one degree counter-clockwise.

        By default it is negative for a GS-232, which counts clockwise like a compass.
        """
        return self.units_per_deg or (-1 if self.driver == "gs232" else 1)


class Rail(PositionerConfig):
    """`[rail]`: a motor that carries a blocker back and forth between 0 and `travel`."""

    travel: float = between(1000, -100_000, 100_000)
    pause_s: float = between(1, 0, 3600)

    @property
    def leg_s(self) -> float:
        """The time from leaving one end of the rail to leaving the other."""
        return abs(self.travel) / self.speed + self.pause_s

    @model_validator(mode="after")
    def _is_reachable(self) -> Self:
        if self.driver == "gs232" and not 0 < self.travel < 360:
            raise refuse("travel", self.travel, "a GS-232 rotator allows 1 to 359 degrees")
        return self


class EmulatedGrbl(Section):
    """`[emulator.grbl]`: how an emulated GRBL controller and its machine are set up."""

    settings: Annotated[Literal["fitted", "stock"], AnyCase] = "fitted"
    changes: tuple[str, ...] = ()
    build: Annotated[Literal["stock", "x_only", "single_axis"] | None, AnyCase] = None
    switches: Annotated[Literal["x", "xyz"], AnyCase] = "x"
    start: float = between(0, 0, 100_000)

    @property
    def changed_settings(self) -> dict[int, float]:
        """The value that `changes` gives to each GRBL setting, by the setting's number."""
        changed = {}
        for line in self.changes:
            change = re.fullmatch(r"\$(\d{1,3})=(\d{1,9}(?:\.\d*)?)", line.replace(" ", ""))
            if not change or int(change[1]) not in STOCK:
                raise refuse("changes", line, 'give settings of GRBL 1.1, such as "$130=800"')
            changed[int(change[1])] = float(change[2])
        return changed

    @model_validator(mode="after")
    def _changes_are_settings(self) -> Self:
        _ = self.changed_settings
        return self

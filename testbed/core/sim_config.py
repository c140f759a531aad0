"""The `[sim]` table of a bench file: the radios' imperfections and the scene between them."""

from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from testbed.core.section import AnyCase, Point, Section, between, refuse

Route = Annotated[tuple[Point, ...], Field(min_length=1, max_length=256)]


class Walker(Section):
    """Someone who walks round `route_m` from its first point, or stands if it has only one."""

    route_m: Route
    speed_m_s: float = between(1.2, 0, 30)
    wander_m: float = between(0.2, 0, 5)


class Blocker(Walker):
    """A person who blocks paths, modelled as an upright screen."""

    width_m: float = between(0.3, 0.01, 20)
    height_m: float = between(1.7, 0.01, 20)


class Carrier(Walker):
    """Whoever carries the MS. Element 0 faces `heading_deg` left of the direction of travel."""

    route_m: Route = ((6.5, 1.8), (9.0, 2.2), (9.0, 6.0), (6.0, 6.2))
    speed_m_s: float = between(0.5, 0, 30)
    heading_deg: float = between(0, -360, 360)
    sway_deg: float = between(8, 0, 180)
    turn_deg_s: float = between(0, -720, 720)


class Reflector(Section):
    """An upright panel that reflects on both faces and casts no shadow."""

    from_m: Point
    to_m: Point
    loss_db: float = between(3, 0, 100)
    for_calibration: Annotated[Literal["stays", "removed"], AnyCase] = "stays"

    @model_validator(mode="after")
    def _has_length(self) -> Self:
        if self.from_m == self.to_m:
            raise refuse("to_m", self.to_m, "it equals from_m, so move one end of the panel")
        return self


class Room(Section):
    """A rectangular room, with the places of the nodes, reflectors, blockers and rail in it."""

    size_m: Point = (11.0, 8.0)
    wall_loss_db: float = between(7, 0, 100)
    bs_position_m: Point = (1.0, 3.5)
    bs_heading_deg: float = between(0, -360, 360)
    bs_height_m: float = between(1.4, 0, 100)
    ms_height_m: float = between(1.2, 0, 100)
    ms: Carrier = Carrier()
    reflectors: tuple[Reflector, ...] = Field((), max_length=64)
    blockers: tuple[Blocker, ...] = Field(
        (Blocker(route_m=((3.4, 7.0), (3.0, 1.0))),), max_length=64
    )

    rail_from_m: Point = (3.0, 1.0)
    rail_heading_deg: float = between(90, -360, 360)

    @model_validator(mode="after")
    def _nodes_are_inside(self) -> Self:
        places = [("bs_position_m", self.bs_position_m)]
        places += [("ms.route_m", point) for point in self.ms.route_m]
        for field, point in places:
            if not all(0 < at < size for at, size in zip(point, self.size_m, strict=True)):
                raise refuse(
                    field, point, f"move it inside the room, whose size_m is {self.size_m}"
                )
        return self


class Clustered(Section):
    """The paper's clustered channel. The first five defaults are from its Table 7."""

    distance_m: float = between(250, 0.1, 10_000)
    reference_m: float = between(5, 0.1, 10_000)
    los_exponent: float = between(2.6, 1, 8)
    nlos_exponent: float = between(4, 1, 8)
    k_factor: float = between(3, 0, 1e6)
    rho_per_m: float = between(0.001, 0, 1)
    mean_clusters: float = between(3, 0, 16)
    rays: int = between(8, 1, 32)
    spread_deg: float = between(4, 0, 90)
    ms_speed_m_s: float = between(0.2, 0, 30)
    crossing_every_s: float = between(3, 0.1, 1e6)
    drop_s: float = between(60, 0.1, 1e6)


class Trace(Section):
    """A channel that is read from a path trace file."""

    file: Path | None = None


class Sim(Section):
    """The simulator's settings: the link budget, the hardware's errors and the channel model."""

    channel: Annotated[Literal["room", "clustered", "trace"], AnyCase] = "room"
    full_power_dbm: float = between(10, -100, 100)
    bandwidth_hz: float = between(800e6, 1e6, 10e9)
    noise_figure_db: float = between(10, 0, 60)
    gain_error_db: float = between(0.5, 0, 10)
    phase_error_deg: float = between(5, 0, 360)
    coupling_db: float | None = between(None, -100, -6)
    gain_curve_error: float = between(0, -0.5, 0.5)
    gain_phase_deg: float = between(0, -45, 45)
    bs_clock_ppm: float = between(8, -100, 100)
    ms_clock_ppm: float = between(-11, -100, 100)
    probe_s: float = between(200e-6, 0, 1)  # the paper's figure
    switch_s: float = between(5e-6, 0, 1)
    room: Room = Room()
    clustered: Clustered = Clustered()
    trace: Trace = Trace()

    @model_validator(mode="after")
    def _trace_has_a_file(self) -> Self:
        if self.channel == "trace" and self.trace.file is None:
            raise refuse("trace.file", None, 'channel = "trace" needs the path of a .npz trace')
        return self

    @model_validator(mode="before")
    @classmethod
    def _no_table_is_ignored(cls, table: object) -> object:
        """A lone `[sim.trace]` or `[sim.clustered]` means that channel, not the default room."""
        if isinstance(table, dict):
            given = {str(key).lower() for key in table}
            tables = sorted(given & {"room", "clustered", "trace"})
            if "channel" not in given and len(tables) > 1:
                raise refuse("channel", None, f"say which of {' and '.join(tables)} to use")
            if "channel" not in given and tables:
                return {"channel": tables[0], **table}
        return table

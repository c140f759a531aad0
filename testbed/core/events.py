"""What procedures emit. The journal, progress display and report consume these."""

from collections.abc import Callable, Sequence
from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, model_validator

from testbed.core.devices import Identity
from testbed.core.readings import Pair, Purpose, Reading, Status

Outcome = Literal["recovered", "cleared", "degraded", "reconnected", "unresolved", "fault"]
Use = Literal["fit", "check", "gain", "pattern"]


class _Event(BaseModel):
    model_config = ConfigDict(frozen=True, allow_inf_nan=False)


class Joined(_Event):
    """The BS accepted this MS. Gains and `devices` are what the boards read back."""

    kind: Literal["joined"] = "joined"
    time_s: float
    tx_gain_db: float
    rx_gain_db: float
    devices: dict[str, Identity]


class PhaseStarted(_Event):
    """Mode 1 sweeps and records; mode 2 lets `scheme` search."""

    kind: Literal["phase"] = "phase"
    mode: Literal[1, 2]
    scheme: str
    time_s: float
    end_s: float


class PhaseEnded(_Event):
    """A script has stopped holding the link, so what follows belongs to no scheme."""

    kind: Literal["phase_ended"] = "phase_ended"
    time_s: float


class EpisodeStarted(_Event):
    """A new stretch of the scene begins with a sweep. Earlier readings say nothing about it."""

    kind: Literal["episode"] = "episode"
    time_s: float


class EpisodeEnded(_Event):
    """The stretch of the scene that was being scored is over."""

    kind: Literal["ended"] = "ended"
    time_s: float


class SweepStarted(_Event):
    """The next `pairs` pairs probed as a sweep are one. A search may leave it unfinished."""

    kind: Literal["sweep"] = "sweep"
    time_s: float
    pairs: int


class Probes(_Event):
    """Consecutive probes on one BS beam, as columns."""

    kind: Literal["probes"] = "probes"
    purpose: Purpose
    bs: int
    ms: list[int]
    time_s: list[float]
    status: list[Status]
    snr_db: list[float | None]
    power_dbfs: list[float | None] = []  # empty in runs of version 1

    @model_validator(mode="after")
    def _columns_align(self) -> Self:
        powers = len(self.power_dbfs or self.ms)
        if (
            not 0
            < len(self.ms)
            == len(self.time_s)
            == len(self.status)
            == len(self.snr_db)
            == powers
        ):
            raise ValueError("columns differ in length")
        return self

    @classmethod
    def of(cls, purpose: Purpose, readings: Sequence[Reading]) -> Self:
        """Make the event from readings that share a BS beam."""
        pairs, time_s, status, snr_db, power_dbfs = map(list, zip(*readings, strict=True))
        return cls(
            purpose=purpose,
            bs=pairs[0].bs,
            ms=[pair.ms for pair in pairs],
            time_s=time_s,
            status=status,
            snr_db=snr_db,
            power_dbfs=power_dbfs,
        )

    def readings(self) -> list[Reading]:
        """Give the columns back as readings."""
        pairs = (Pair(self.bs, ms) for ms in self.ms)
        powers = self.power_dbfs or [None] * len(self.ms)
        return list(map(Reading, pairs, self.time_s, self.status, self.snr_db, powers))


class Powers(_Event):
    """Readings for calibration, one a row, with the array turned `angle_deg` counter-clockwise."""

    kind: Literal["powers"] = "powers"
    use: Use
    angle_deg: float
    amplitude: list[list[float]]
    phase_deg: list[list[float]]
    power_db: list[float]


class Aimed(_Event):
    """The other node's `beam` is the probe for calibrating `node`, by this recipe."""

    kind: Literal["aimed"] = "aimed"
    node: Literal["bs", "ms"]
    beam: int
    recipe: dict[str, Any]


class Progress(_Event):
    """The job called `title` has got this `share` of the way, from 0 to 1."""

    kind: Literal["progress"] = "progress"
    title: str
    share: float


class Established(_Event):
    """The link now serves on `pair`."""

    kind: Literal["established"] = "established"
    time_s: float
    pair: Pair
    snr_db: float


class Combined(_Event):
    """The link is on two pairs, and gets this instead of the last reading. It is modelled."""

    kind: Literal["combined"] = "combined"
    time_s: float
    snr_db: float


class Threshold(_Event):
    """From now on the serving pair fails below `snr_db`."""

    kind: Literal["threshold"] = "threshold"
    time_s: float
    snr_db: float


class Paused(_Event):
    """The link was up, but carried no data for `took_s` while other pairs were probed."""

    kind: Literal["paused"] = "paused"
    time_s: float
    took_s: float
    purpose: Literal["upkeep", "search"]
    probes: int


class Lost(_Event):
    """The link is down until it is next established, for a reason that is not blockage."""

    kind: Literal["lost"] = "lost"
    time_s: float
    status: Status


class Skipped(_Event):
    """A replay passed over steps in which no pair was usable. They carry nothing."""

    kind: Literal["skipped"] = "skipped"
    time_s: float
    end_s: float


class Learning(_Event):
    """The LSTM lost or regained the loop's trust, or a retrained copy did or did not replace it."""

    kind: Literal["learning"] = "learning"
    time_s: float
    change: Literal["relearning", "trusted", "updated", "kept"]


class Triggered(_Event):
    """`pair` fell below `threshold_db`. The link is down until it is next established.

    A replacement should reach `usable_db`, but carries the link from `workable_db`.
    """

    kind: Literal["trigger"] = "trigger"
    time_s: float
    pair: Pair
    threshold_db: float
    usable_db: float
    workable_db: float | None = None


class Resolved(_Event):
    """How the last trigger ended, and what it cost. Only `recovered` is a recovery."""

    kind: Literal["resolved"] = "resolved"
    time_s: float
    outcome: Outcome
    probes: int
    air_s: float
    probing_s: float | None = None  # how long its probes took, with switching and signalling


class Timed(_Event):
    """Where the wall time of the last recovery went. Detection comes before its trigger."""

    kind: Literal["timed"] = "timed"
    time_s: float
    detection_s: float
    decision_s: float
    signalling_s: float
    switching_s: float
    capture_s: float
    first_candidate_s: float | None  # until both ends had acknowledged it
    # The probes after the first, and the part of `decision_s` that chose them; 0 in older runs.
    later_probes: int = 0
    later_decision_s: float = 0

    @property
    def wall_s(self) -> float:
        """From the failing measurement until both ends were on a usable pair."""
        return self.decision_s + self.signalling_s + self.switching_s + self.capture_s


class Moved(_Event):
    """A positioner's controller reported `position`, on a move to `target`."""

    kind: Literal["moved"] = "moved"
    time_s: float
    positioner: str
    target: float
    stage: Literal["started", "moving", "arrived"] = "started"
    position: float | None = None  # unknown in older runs, and after a move was cut short


class Steered(_Event):
    """A script gave a node weights, as (real, imaginary), or steered it to an angle."""

    kind: Literal["steered"] = "steered"
    time_s: float
    node: Literal["bs", "ms"]
    weights: list[tuple[float, float]] | None = None  # as made; None for a stored beam
    azimuth_deg: float | None = None
    elevation_deg: float | None = None


class Captured(_Event):
    """A script took `samples` samples on `pair`. They are in `file`, inside the run's folder."""

    kind: Literal["captured"] = "captured"
    time_s: float
    pair: Pair
    samples: int
    file: str


class Recorded(_Event):
    """Values of the user's own. None stands for a number that is missing or not finite."""

    kind: Literal["recorded"] = "recorded"
    time_s: float
    name: str
    values: dict[str, int | float | str | None]


class Fault(_Event):
    """Trouble with the bench rather than the channel."""

    kind: Literal["fault"] = "fault"
    time_s: float
    message: str


class TrainingStep(_Event):
    """A model in training has taken `step` of its `steps`."""

    kind: Literal["training"] = "training"
    step: int
    steps: int
    loss: float


Event = Annotated[
    Joined
    | PhaseStarted
    | PhaseEnded
    | EpisodeStarted
    | EpisodeEnded
    | SweepStarted
    | Probes
    | Established
    | Combined
    | Threshold
    | Paused
    | Lost
    | Skipped
    | Learning
    | Triggered
    | Resolved
    | Timed
    | Powers
    | Aimed
    | Progress
    | Moved
    | Steered
    | Captured
    | Recorded
    | Fault
    | TrainingStep,
    Field(discriminator="kind"),
]
Emit = Callable[[Event], None]


def ignore(event: Event) -> None:
    """Do nothing with an event, for callers who want none."""

"""What the MS and BS say to each other: one JSON object a message."""

from typing import Annotated, Literal

from pydantic import BaseModel, ConfigDict, Field

from testbed.core.interfaces import Identity

VERSION = 1
Terms = dict[str, str | int | float]


class _Message(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", strict=True, allow_inf_nan=False)


class Start(_Message):
    """Transmit for this MS, provided that both benches agree on `terms`."""

    kind: Literal["start"] = "start"
    terms: Terms
    radio_serial: str = ""


class Select(_Message):
    """Switch beam. With `verify`, also make sure that the BS's boards hold their settings."""

    kind: Literal["select"] = "select"
    beam: int
    verify: bool = False


class Stop(_Message):
    kind: Literal["stop"] = "stop"


Command = Annotated[Start | Select | Stop, Field(discriminator="kind")]


class Request(_Message):
    """`id` rises with each new request from `client`."""

    version: Literal[1]
    client: str = Field(min_length=1, max_length=64)
    id: int = Field(ge=0, lt=2**63)
    command: Command


class Answer(_Message):
    refusal: (
        Literal[
            "malformed", "mismatch", "same_radio", "busy", "not_started", "no_such_beam", "fault"
        ]
        | None
    ) = None
    detail: str | None = None
    devices: dict[str, Identity] | None = None
    terms: Terms | None = None
    tx_gain_db: float | None = None


class Reply(_Message):
    version: Literal[1]
    id: int
    answer: Answer


class Envelope(BaseModel):
    """The fields that every version keeps, so that two versions can tell each other apart."""

    version: int
    id: int = Field(ge=0, lt=2**63)

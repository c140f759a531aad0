"""What the MS and BS say to each other: one JSON object a message."""

from functools import lru_cache
from typing import Annotated, Literal

import numpy as np
from pydantic import BaseModel, ConfigDict, Field
from pydantic_core import to_json

from testbed.core.devices import Identity
from testbed.core.interfaces import Complex, CorrectionAim

VERSION = 1
Terms = dict[str, str | int | float]
_Part = Annotated[float, Field(ge=-1e3, le=1e3)]
Weights = list[tuple[_Part, _Part]]


class _Message(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", strict=True, allow_inf_nan=False)


class Start(_Message):
    """Transmit for this MS, provided that both benches agree on `terms`."""

    kind: Literal["start"] = "start"
    terms: Terms
    radio_serial: str = ""


class Select(_Message):
    """Switch beam, or with NO_BEAM stay on the weights that were last applied.

    With `verify`, also make sure that the BS's boards hold their settings.
    """

    kind: Literal["select"] = "select"
    beam: int
    verify: bool = False


class Apply(_Message):
    """Use these weights, as (real, imaginary). With no `correct_for`, no table is applied."""

    kind: Literal["apply"] = "apply"
    weights: Weights
    correct_for: CorrectionAim | None = None


class Stop(_Message):
    """Stop transmitting."""

    kind: Literal["stop"] = "stop"


Command = Annotated[Start | Select | Apply | Stop, Field(discriminator="kind")]


class Request(_Message):
    """A command from an MS. `id` rises with each new request from `client`."""

    version: Literal[1]
    client: str = Field(min_length=1, max_length=64)
    id: int = Field(ge=0, lt=2**63)
    command: Command


class Answer(_Message):
    """What the BS made of a command. With no `refusal`, it has carried the command out."""

    refusal: (
        Literal[
            "malformed",
            "mismatch",
            "same_radio",
            "busy",
            "not_started",
            "no_such_beam",
            "fault",
            "switched_off",
        ]
        | None
    ) = None
    detail: str | None = None
    devices: dict[str, Identity] | None = None
    weights: Weights | None = None
    terms: Terms | None = None
    tx_gain_db: float | None = None


class Reply(_Message):
    """The answer to the request that had this `id`."""

    version: Literal[1]
    id: int
    answer: Answer


DONE = Answer()


@lru_cache(maxsize=4096)
def select(beam: int, verify: bool) -> Select:
    """Give a `Select`. They are kept, because making one would delay a recovery's first probe."""
    return Select(beam=beam, verify=verify)


def request_json(client: str, id_: int, command: Command) -> bytes:
    """Write a `Request`."""
    request = {"version": VERSION, "client": client, "id": id_, "command": command}
    return to_json(request, exclude_none=True)


def reply_json(id_: int, answer: Answer) -> bytes:
    """Write a `Reply`."""
    fields: object = {} if answer is DONE else answer
    return to_json({"version": VERSION, "id": id_, "answer": fields}, exclude_none=True)


def to_weights(values: Complex) -> Weights:
    """Turn complex weights into the (real, imaginary) pairs that JSON can hold."""
    return [(round(each.real, 6), round(each.imag, 6)) for each in values.tolist()]


def from_weights(weights: Weights) -> Complex:
    """Turn (real, imaginary) pairs back into complex weights."""
    return np.array([complex(*each) for each in weights])


class Envelope(BaseModel):
    """The fields that every version keeps, so that two versions can tell each other apart."""

    version: int
    id: int = Field(ge=0, lt=2**63)

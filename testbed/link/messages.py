"""What the MS and BS say to each other: one JSON object a message."""

import re
from functools import lru_cache
from typing import Annotated, Literal

import numpy as np
from pydantic import BaseModel, ConfigDict, Field

from testbed.core.devices import Identity
from testbed.core.interfaces import Complex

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
    """Use these weights, as (real, imaginary). Unless `calibrated`, no table corrects them."""

    kind: Literal["apply"] = "apply"
    weights: Weights
    calibrated: bool = False


class Stop(_Message):
    kind: Literal["stop"] = "stop"


Command = Annotated[Start | Select | Apply | Stop, Field(discriminator="kind")]


class Request(_Message):
    """`id` rises with each new request from `client`."""

    version: Literal[1]
    client: str = Field(min_length=1, max_length=64)
    id: int = Field(ge=0, lt=2**63)
    command: Command


class Answer(_Message):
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
    version: Literal[1]
    id: int
    answer: Answer


DONE = Answer()
# Most messages are a beam and a bare acknowledgement, which pydantic would take longer to write
# and read than the network takes to carry.
REQUEST = b'{"version":1,"client":"%s","id":%d,"command":%s}'
REPLY = b'{"version":1,"id":%d,"answer":%s}'


_PLAIN_SELECT = re.compile(
    REQUEST.replace(b"%d", rb"([1-9]\d{0,17})")
    % (rb"(\w{1,64})", rb'{"kind":"select","beam":([1-9]\d{0,3}|0)}')
)


def parse_request(payload: bytes) -> tuple[str, int, Command]:
    """The client, id and command. Raises pydantic's ValidationError."""
    if plain := _PLAIN_SELECT.fullmatch(payload):
        client, id_, beam = plain.groups()
        return client.decode(), int(id_), _select(beam)
    request = Request.model_validate_json(payload)
    return request.client, request.id, request.command


@lru_cache(maxsize=4096)
def _select(beam: bytes) -> Select:
    return Select(beam=int(beam))


def encoded(message: _Message) -> bytes:
    return b"{}" if message is DONE else message.model_dump_json(exclude_none=True).encode()


def encoded_select(beam: int, verify: bool) -> bytes:
    return b'{"kind":"select","beam":%d%s}' % (beam, b',"verify":true' if verify else b"")


def to_weights(values: Complex) -> Weights:
    return [(round(each.real, 6), round(each.imag, 6)) for each in values.tolist()]


def from_weights(weights: Weights) -> Complex:
    return np.array([complex(*each) for each in weights])


class Envelope(BaseModel):
    """The fields that every version keeps, so that two versions can tell each other apart."""

    version: int
    id: int = Field(ge=0, lt=2**63)

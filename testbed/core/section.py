"""The base class and field types of every table in a bench file."""

from typing import Annotated, Any

from pydantic import (
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    ValidationInfo,
    field_validator,
    model_validator,
)
from pydantic_core import PydanticCustomError


def _fold(value: object) -> object:
    return value.strip().lower() if isinstance(value, str) else value


AnyCase = BeforeValidator(_fold)
Coordinate = Annotated[float, Field(ge=-10_000, le=10_000)]
Point = tuple[Coordinate, Coordinate]


def refuse(field: str, value: object, remedy: str) -> PydanticCustomError:
    """Make the error for a validator that looks at a whole table but blames one field."""
    return PydanticCustomError(
        "refused", "{remedy}", {"field": field, "value": value, "remedy": remedy}
    )


def between(default: float | None, low: float, high: float) -> Any:
    """Declare a number with a default and an inclusive range, which its error message states."""
    return Field(default, ge=low, le=high)


class Section(BaseModel):
    """One table of settings. It is frozen, ignores its keys' case and refuses unknown keys."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    @model_validator(mode="before")
    @classmethod
    def _fold_keys(cls, table: Any) -> Any:
        if not isinstance(table, dict):
            return table
        folded: dict[object, object] = {}
        for key, value in table.items():
            if _fold(key) in folded:
                raise refuse(key, value, "it is given twice, in different letter case; keep one")
            folded[_fold(key)] = value
        return folded

    @field_validator("*", mode="wrap")
    @classmethod
    def _state_the_range(cls, value: Any, validate: Any, info: ValidationInfo) -> Any:
        if isinstance(value, bool):  # pydantic would read true as 1
            raise ValueError("this setting is not a switch, so give it a value")
        limits = cls.model_fields[info.field_name or ""].metadata
        if isinstance(value, int | float) and limits and hasattr(limits[0], "ge"):
            low, high = limits[0].ge, limits[1].le
            if not low <= value <= high:
                raise ValueError(f"allowed {low:.10g} to {high:.10g}")
        return validate(value)

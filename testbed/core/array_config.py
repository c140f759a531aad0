"""The `array` tables of a bench file. See docs/bench-file.md."""

from typing import Annotated, Any, Literal, Self

from pydantic import Field, model_validator

from testbed.core.section import AnyCase, Coordinate, Section, between, refuse

MAX_ELEMENTS = 256


class Array(Section):
    elements: int = between(8, 1, MAX_ELEMENTS)
    radius_m: float | None = between(None, 1e-4, 10)
    positions_m: tuple[tuple[Coordinate, Coordinate, Coordinate], ...] | None = Field(
        None, min_length=1, max_length=MAX_ELEMENTS
    )
    element: Annotated[Literal["isotropic", "patch"], AnyCase] = "isotropic"
    facing_deg: float | None = between(None, -360, 360)
    phase_bits: int = between(7, 1, 16)
    gain_step_db: float = between(0.5, 0.01, 20)
    gain_range_db: float = between(31, 0, 100)
    codebook: Annotated[Literal["flat", "cascaded"], AnyCase] = "flat"
    beams: int | None = between(None, 1, 1024)
    elevation_deg: float = between(0, -90, 90)
    span_deg: float = between(360, 1, 360)

    @property
    def beam_count(self) -> int:
        # N beams on an N-element ring leave 6.5 dB holes between them.
        return self.beams or 2 * self.elements

    @model_validator(mode="before")
    @classmethod
    def _count_positions(cls, table: Any) -> Any:
        if isinstance(table, dict) and isinstance(table.get("positions_m"), list | tuple):
            return {"elements": len(table["positions_m"]), **table}
        return table

    @model_validator(mode="after")
    def _one_geometry(self) -> Self:
        if self.positions_m and len(self.positions_m) != self.elements:
            remedy = f"positions_m lists {len(self.positions_m)}, so remove elements"
            raise refuse("elements", self.elements, remedy)
        if self.positions_m and self.radius_m:
            raise refuse("radius_m", self.radius_m, "give either radius_m or positions_m")
        return self

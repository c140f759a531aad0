"""Recipes say how to calibrate. The shipped ones are in calibration/."""

from importlib.resources import files
from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from testbed.calibration.array_fit import MIN_ANGLES
from testbed.core.section import AnyCase, Section, between, refuse
from testbed.core.toml_file import read_toml, validate


class Recipe(Section):
    """How to calibrate: by which method, at how many angles, and how precisely."""

    format_version: Literal[1] = 1
    method: Annotated[Literal["coded", "rotating", "null"], AnyCase] = "coded"
    angles: int = between(8, 1, 72)
    precision_deg: float = between(2, 0.05, 20)
    max_readings_per_element: int = between(60, 6, 600)
    max_loss_db: float = between(0.5, 0.05, 3)
    gain_levels_db: tuple[Annotated[float, Field(ge=-60, le=-1)], ...] = Field(
        (-3, -6, -10, -14, -16, -20, -25, -30), max_length=64
    )

    @model_validator(mode="after")
    def _can_be_fitted(self) -> Self:
        if 1 < self.angles < MIN_ANGLES:
            raise refuse("angles", self.angles, f"use 1, or at least {MIN_ANGLES}")
        return self


def load_recipe(name: str | Path) -> Recipe:
    """Read a recipe from a file, or one of the shipped ones by its name."""
    shipped = {
        path.stem: path for path in sorted(Path(str(files("testbed.recipes"))).glob("*.toml"))
    }
    path = Path(name) if Path(name).is_file() else shipped.get(str(name).lower(), Path(name))
    remedy = f"give a recipe file or one of {', '.join(shipped)}"
    return validate(Recipe, name, read_toml(name, path, remedy))

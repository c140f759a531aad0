"""The `array` tables of a bench file: where the elements are, and which beams they form.

See docs/bench-file.md and docs/own-codebook.md.
"""

import os
from contextlib import suppress
from pathlib import Path
from typing import Annotated, Any, Final, Literal, Self

import numpy as np
from pydantic import Field, ValidationError, ValidationInfo, field_validator, model_validator

from testbed.core.codebook_file import MAX_BEAMS, MAX_ELEMENTS, CodebookFile, read_codebook
from testbed.core.errors import InputError, choices_remedy
from testbed.core.pattern_file import PatternFile, read_patterns
from testbed.core.section import AnyCase, Coordinate, Section, between, refuse

BUILT_IN_CODEBOOKS = ("flat", "cascaded")
# The sector that a flat array covers, unless `span_deg` says otherwise.
FLAT_SPAN_DEG = 120
FROM_DIRECTIONS: Final = "directions"
_ELEMENT_SETTINGS = {"elements", "radius_m", "positions_m", "rows", "columns", "element"}
_ONE_CUT_DEG = (
    10  # the spread of the beams' elevations that patterns in azimuth alone can stand for
)
_OR_A_FILE = "or name a .npy, .mat or .csv file"

Azimuth = Annotated[float, Field(ge=-360, le=360)]
Elevation = Annotated[float, Field(ge=-90, le=90)]


class Array(Section):
    """One node's antenna array and its codebook.

    The elements are a ring, a panel of `rows` by `columns`, or at `positions_m`. The beams are
    evenly spaced in azimuth, a grid of `azimuths_deg` by `elevations_deg`, or read from a file.
    Their patterns follow from those, unless `patterns` gives them.
    """

    elements: int = between(8, 1, MAX_ELEMENTS)
    radius_m: float | None = between(None, 1e-4, 10)
    positions_m: tuple[tuple[Coordinate, Coordinate, Coordinate], ...] | None = Field(
        None, min_length=1, max_length=MAX_ELEMENTS
    )
    rows: int | None = between(None, 1, MAX_ELEMENTS)
    columns: int | None = between(None, 1, MAX_ELEMENTS)
    spacing_m: float | None = between(None, 1e-4, 10)
    row_spacing_m: float | None = between(None, 1e-4, 10)
    element: Annotated[Literal["isotropic", "patch"], AnyCase] = "isotropic"
    facing_deg: float | None = between(None, -360, 360)
    phase_bits: int = between(7, 1, 16)
    gain_step_db: float = between(0.5, 0.01, 20)
    gain_range_db: float = between(31, 0, 100)
    codebook: Literal["flat", "cascaded"] | CodebookFile = "flat"
    beams: int | None = between(None, 1, MAX_BEAMS)
    elevation_deg: float = between(0, -90, 90)
    span_deg: float = between(360, 1, 360)
    azimuths_deg: tuple[Azimuth, ...] | None = Field(None, min_length=1, max_length=MAX_BEAMS)
    elevations_deg: tuple[Elevation, ...] | None = Field(None, min_length=1, max_length=MAX_BEAMS)
    neighbours: tuple[tuple[int, ...], ...] | None = Field(None, max_length=MAX_BEAMS)
    patterns: Literal["directions"] | PatternFile | None = None
    beamwidth_deg: float | None = between(None, 0.1, 360)

    @property
    def is_planar(self) -> bool:
        """Whether the elements are given as rows by columns."""
        return bool(self.rows or self.columns)

    @property
    def sector_deg(self) -> float:
        """The width of the sector that the array serves, which is 360 for a ring."""
        faces_one_way = self.element == "patch" and self.facing_deg is not None
        if self.span_deg == 360 and faces_one_way and (self.codebook_file or self.azimuths_deg):
            return FLAT_SPAN_DEG
        return self.span_deg

    @property
    def codebook_file(self) -> CodebookFile | None:
        """The contents of the codebook's file, or None if its beams are computed."""
        return self.codebook if isinstance(self.codebook, CodebookFile) else None

    @property
    def pattern_file(self) -> PatternFile | None:
        """The measured patterns, or None if there are none."""
        return self.patterns if isinstance(self.patterns, PatternFile) else None

    @property
    def gives_only_directions(self) -> bool:
        """Whether the table says nothing of the elements, their weights or the beams' patterns."""
        is_described = self.model_fields_set & _ELEMENT_SETTINGS or self.patterns
        return not is_described and self.codebook == "flat"

    @property
    def lists_each_beam(self) -> bool:
        """Whether `azimuths_deg` and `elevations_deg` are no grid, but have an angle a beam."""
        file = self.codebook_file or self.pattern_file
        count = file.beams if file else self.beams
        return len(self.azimuths_deg or ()) == len(self.elevations_deg or ()) == count

    @property
    def has_even_beams(self) -> bool:
        """Whether the beams are evenly spaced over `span_deg`. Only those can be cascaded."""
        return not (self.codebook_file or self.azimuths_deg or self.patterns)

    @property
    def beam_count(self) -> int:
        """The number of serving beams, which leaves out a cascade's wide ones."""
        if self.codebook_file:
            return self.codebook_file.beams
        if self.azimuths_deg:
            return len(self.grid_deg())
        if self.pattern_file and not self.beams:
            return self.pattern_file.beams
        # Two beams an element, because N beams on an N-element ring leave 6.5 dB holes.
        return self.beams or 2 * ((self.columns or 1) if self.is_planar else self.elements)

    def grid_deg(self) -> list[tuple[float, float]]:
        """List every (azimuth, elevation) of the grid. The azimuth changes fastest."""
        if self.lists_each_beam:
            return list(zip(self.azimuths_deg or (), self.elevations_deg or (), strict=True))
        return [
            (azimuth, elevation)
            for elevation in self.elevations_deg or (self.elevation_deg,)
            for azimuth in self.azimuths_deg or ()
        ]

    @field_validator("codebook", mode="before")
    @classmethod
    def _read_the_codebook(cls, value: object, info: ValidationInfo) -> object:
        """Replace a file's name by its contents, so that the bench no longer needs the file."""
        if isinstance(value, str) and value.strip().lower() in BUILT_IN_CODEBOOKS:
            return value.strip().lower()
        try:
            if isinstance(value, np.ndarray):
                return CodebookFile.of("the array given", value)
            if isinstance(value, dict | CodebookFile):  # as a run's manifest holds it
                return CodebookFile.model_validate(value)
            if isinstance(value, str | Path) and Path(value).suffix:
                file = _find(Path(str(value).strip()), (info.context or {}).get("folders", ()))
                return read_codebook(file, info.data.get("elements", 0))
        except InputError as error:
            raise ValueError(str(error)) from None
        except ValidationError:
            raise ValueError(f"use flat or cascaded, {_OR_A_FILE}") from None
        raise ValueError(f"{choices_remedy(value, BUILT_IN_CODEBOOKS)}, {_OR_A_FILE}")

    @field_validator("patterns", mode="before")
    @classmethod
    def _read_the_patterns(cls, value: object, info: ValidationInfo) -> object:
        """Replace a file's name by its contents, so that the bench no longer needs the file."""
        if isinstance(value, str) and value.strip().lower() == FROM_DIRECTIONS:
            return FROM_DIRECTIONS
        try:
            if isinstance(value, str | Path):
                folders = (info.context or {}).get("folders", ())
                return read_patterns(_find(Path(str(value).strip()), folders))
            return None if value is None else PatternFile.model_validate(value)
        except InputError as error:
            raise ValueError(str(error)) from None
        except ValidationError:
            remedy = "use directions, or name a .csv or .npz file or a run of `testbed pattern`"
            raise ValueError(remedy) from None

    @model_validator(mode="before")
    @classmethod
    def _derive_defaults(cls, table: Any) -> Any:
        if not isinstance(table, dict):
            return table
        given = {str(key).strip().lower(): value for key, value in table.items()}
        derived: dict[str, object] = {}
        if given.get("beamwidth_deg") is not None and given.get("patterns") is None:
            table = {key: value for key, value in table.items() if key != "patterns"}
            given.pop("patterns", None)
            derived["patterns"] = FROM_DIRECTIONS
        if isinstance(given.get("positions_m"), list | tuple):
            derived["elements"] = len(given["positions_m"])
        elif given.get("rows") or given.get("columns"):
            derived["span_deg"] = FLAT_SPAN_DEG
            try:
                count = int(given.get("rows") or 1) * int(given.get("columns") or 1)
                derived["elements"] = min(max(count, 1), MAX_ELEMENTS)
            except (TypeError, ValueError, OverflowError):
                pass  # the field's own check says what is wrong with it
        return {key: value for key, value in derived.items() if key not in given} | table

    @model_validator(mode="after")
    def _has_one_geometry(self) -> Self:
        if self.positions_m and len(self.positions_m) != self.elements:
            remedy = f"positions_m lists {len(self.positions_m)}, so remove elements"
            raise refuse("elements", self.elements, remedy)
        if self.positions_m and self.radius_m:
            raise refuse("radius_m", self.radius_m, "give either radius_m or positions_m")
        if not self.is_planar:
            self._refuse_any(("spacing_m", "row_spacing_m"), "it needs rows and columns")
            return self
        self._refuse_any(("radius_m", "positions_m"), "give either that or rows and columns")
        rows, columns = self.rows or 1, self.columns or 1
        if rows * columns > MAX_ELEMENTS:
            remedy = f"with {columns} columns that is over {MAX_ELEMENTS} elements, so use fewer"
            raise refuse("rows", rows, remedy)
        if rows * columns != self.elements:
            remedy = f"rows by columns is {rows} x {columns}, so remove elements"
            raise refuse("elements", self.elements, remedy)
        return self

    @model_validator(mode="after")
    def _has_one_codebook(self) -> Self:
        if self.elevations_deg and not self.azimuths_deg:
            raise refuse("azimuths_deg", None, "elevations_deg needs it, so list the azimuths")
        self._check_patterns()
        if self.has_even_beams:
            self._refuse_any(("neighbours",), "it needs azimuths_deg or a codebook file")
            return self
        if self.elevations_deg and self.elevation_deg:
            raise refuse("elevation_deg", self.elevation_deg, "give either it or elevations_deg")
        if self.codebook_file:
            self._check_file(self.codebook_file)
        elif self.azimuths_deg and not self.lists_each_beam:
            self._check_grid()
        if self.beams not in (None, self.beam_count):
            remedy = f"the codebook has {self.beam_count}, so remove beams"
            raise refuse("beams", self.beams, remedy)
        self._check_neighbours()
        return self

    def _refuse_any(self, fields: tuple[str, ...], remedy: str) -> None:
        for field in fields:
            if (value := getattr(self, field)) is not None:
                raise refuse(field, value, remedy)

    def _check_patterns(self) -> None:
        if self.patterns != FROM_DIRECTIONS:
            self._refuse_any(("beamwidth_deg",), 'it is only for patterns = "directions"')
        if self.codebook == "cascaded" and (self.patterns or self.lists_each_beam):
            remedy = "patterns and listed directions have no wide beams, so remove codebook"
            raise refuse("codebook", self.codebook, remedy)
        if not (file := self.pattern_file):
            return
        if file.beams != self.beam_count:
            remedy = (
                f"it has {file.beams} beams and the array has {self.beam_count}, so give a pattern "
                "for each, or correct the array's beams"
            )
            raise refuse("patterns", file.file, remedy)
        listed = (self.codebook_file and self.codebook_file.directions_deg) or ()
        elevations = [each[1] for each in self.grid_deg() or listed] or [0]
        if len(file.elevations_deg) == 1 and np.ptp(elevations) > _ONE_CUT_DEG:
            remedy = (
                "it has one elevation, which cannot tell apart beams that point to several, so "
                "measure those too, or remove patterns"
            )
            raise refuse("patterns", file.file, remedy)

    def _check_file(self, file: CodebookFile) -> None:
        if file.elements != self.elements:
            remedy = "give one row for each beam and one column for each element"
            if file.beams == self.elements:
                remedy = f"it looks transposed (use W.T, or W.' in MATLAB): {remedy}"
            elif file.elements == self.elements + 1:
                remedy = f"if its first column numbers the beams, leave that out: {remedy}"
            sizes = f"it is {file.beams} x {file.elements}, and the array has {self.elements}"
            raise refuse("codebook", file.file, f"{sizes} elements; {remedy}")
        counts = len(self.azimuths_deg or ()), len(self.elevations_deg or (0,))
        is_one_a_beam = counts == (file.beams, file.beams)
        if self.azimuths_deg and not is_one_a_beam and counts[0] * counts[1] != file.beams:
            remedy = (
                f"the codebook has {file.beams} beams, so give that many azimuths and elevations, "
                "or a grid of that many"
            )
            raise refuse("azimuths_deg", self.azimuths_deg, remedy)

    def _check_grid(self) -> None:
        if self.codebook == "cascaded":
            remedy = "a grid has no wide beams, so remove either codebook or azimuths_deg"
            raise refuse("codebook", self.codebook, remedy)
        for field in ("azimuths_deg", "elevations_deg"):
            angles = getattr(self, field) or ()
            if len({angle % 360 for angle in angles}) < len(angles):
                raise refuse(field, angles, "it lists one direction twice, so remove one")
        if (count := len(self.azimuths_deg or ()) * len(self.elevations_deg or ())) > MAX_BEAMS:
            remedy = f"that makes {count} beams, so use at most {MAX_BEAMS}"
            raise refuse("elevations_deg", self.elevations_deg, remedy)

    def _check_neighbours(self) -> None:
        count = self.beam_count
        if self.neighbours is not None and len(self.neighbours) != count:
            raise refuse("neighbours", self.neighbours, f"give a list for each of {count} beams")
        for beam, others in enumerate(self.neighbours or ()):
            if len({each for each in others if 0 <= each < count} - {beam}) < len(others):
                remedy = f"list other beams than {beam}, each once, from 0 to {count - 1}"
                raise refuse(f"neighbours.{beam}", others, remedy)


def _find(file: Path, folders: tuple[Path, ...]) -> Path:
    """Return `file` in the first of `folders` that has it, or else in the first of them."""
    with suppress(RuntimeError):  # the name starts with ~, but not with a user's home
        file = file.expanduser()
    places = [folder / file for folder in folders or (Path(),)]
    return next(filter(os.path.exists, places), places[0]).absolute()

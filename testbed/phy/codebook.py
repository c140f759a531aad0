"""Codebooks: the beams that an array can be switched between. See docs/own-codebook.md."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from itertools import pairwise
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from testbed.core.array_config import Array
from testbed.core.codebook_file import CodebookFile
from testbed.core.config import Bench
from testbed.core.errors import InputError
from testbed.core.interfaces import Complex, Real
from testbed.phy.arrays import Geometry, quantise, read_only, unit_norm, unit_vectors
from testbed.phy.beam_gains import BeamGains, LobeGains, MeasuredGains, WeightGains
from testbed.phy.beam_patterns import Neighbours, adjacent_beams, find_directions
from testbed.phy.fingerprints import digest, weights_checksum
from testbed.phy.patterns import Patterns

_WIDEST_STAGE_BEAMS = 4
_SYNTHESIS_ROUNDS = 60


@dataclass(frozen=True, eq=False)
class CodebookGains:
    """A codebook's gains. Its copies share them, so that its patterns are computed only once."""

    source: BeamGains
    directions_deg: Real

    def __deepcopy__(self, memo: dict[int, object]) -> Self:
        """Nothing in it can change."""
        return self

    @cached_property
    def patterns(self) -> Patterns:
        """The gains on a grid of directions."""
        return Patterns.sampled(self.source, self.directions_deg)


@dataclass(frozen=True, eq=False)
class Codebook:
    """One array's beams: their weights, directions and neighbours. Its arrays are read-only.

    The serving beams, on which links are held, are numbered first. A cascade's wide beams follow.
    """

    weights: Complex
    """Beams x elements, as the array can set them. They multiply the elements' signals."""
    stages: tuple[range, ...]
    """The beams in each stage of a cascade, from the widest stage to the serving beams."""
    directions_deg: Real
    """Beams x (azimuth, elevation), for the wide beams too."""
    id: str
    """A hash of the elements' positions and the serving beams, whatever file those came from."""
    fingerprint: str
    """Like `id`, but `same_fingerprint` can compare two while allowing for rounding errors."""
    _neighbours: Neighbours
    _gains: CodebookGains

    @staticmethod
    def of(array: Array, carrier_hz: float) -> "Codebook":
        """Return the codebook that an `array` table describes, such as `bench.ms.array`."""
        return _build(array, carrier_hz)

    @property
    def azimuth_deg(self) -> Real:
        """The azimuth of each serving beam."""
        return self.directions_deg[: len(self.stages[-1]), 0]

    @property
    def elevation_deg(self) -> Real:
        """The elevation of each serving beam."""
        return self.directions_deg[: len(self.stages[-1]), 1]

    @property
    def neighbours(self) -> list[list[int]]:
        """For each serving beam, the beams that point next to it in azimuth or elevation."""
        return [list(each) for each in self._neighbours]

    @property
    def patterns(self) -> Patterns:
        """Each serving beam's gain towards the directions from which a path may come."""
        return self._gains.patterns

    def gains(self, azimuth_deg: ArrayLike, elevation_deg: ArrayLike = 0) -> Real:
        """Return the gains over an isotropic antenna, as power ratios, serving beams x directions.

        They come from the array's `patterns` setting if it has one, and otherwise from the weights.
        """
        angles = np.broadcast_arrays(np.ravel(azimuth_deg), np.ravel(elevation_deg))
        return self._gains.source.towards(*angles)

    def with_gains(self, source: BeamGains) -> "Codebook":
        """Return a codebook whose beams point as these do, but have other patterns."""
        return replace(self, _gains=CodebookGains(source, self._gains.directions_deg))

    def nearest(self, azimuth_deg: float, elevation_deg: float = 0) -> int:
        """Return the serving beam that points closest to a direction."""
        pointing = unit_vectors(self.azimuth_deg, self.elevation_deg)
        return int((pointing @ unit_vectors(azimuth_deg, elevation_deg)).round(12).argmax())


@dataclass(frozen=True)
class Codebooks:
    """Both ends' codebooks: `codebooks.bs`, `codebooks["bs"]` or `bs, ms = codebooks`."""

    bs: Codebook
    ms: Codebook

    def __getitem__(self, end: str | int) -> Codebook:
        return {"bs": self.bs, "ms": self.ms, 0: self.bs, 1: self.ms}[end]

    def __iter__(self) -> Iterator[Codebook]:
        return iter((self.bs, self.ms))


def codebooks_of(bench: Bench) -> Codebooks:
    """Return a bench's two codebooks: the BS's, and then the MS's."""
    carrier_hz = bench.signal.carrier_hz
    return Codebooks(*(Codebook.of(each.array, carrier_hz) for each in (bench.bs, bench.ms)))


@lru_cache(maxsize=16)
def _build(array: Array, carrier_hz: float) -> Codebook:
    geometry = Geometry.of(array, carrier_hz)
    if array.codebook_file:
        codebook = _from_file(array, geometry, array.codebook_file)
    else:
        codebook = (_from_grid if array.azimuths_deg else _evenly_spaced)(array, geometry)
    return _with_patterns(array, codebook) if array.patterns else codebook


def _with_patterns(array: Array, codebook: Codebook) -> Codebook:
    """Replace what the weights say of the beams. The weights and their fingerprint stay."""
    directions, neighbours = codebook.directions_deg, codebook._neighbours
    source: BeamGains
    if array.pattern_file:
        source = MeasuredGains.of(array.pattern_file)
        if not (array.azimuths_deg or (array.codebook_file and array.codebook_file.directions_deg)):
            facing_deg = (array.facing_deg or 0) if array.is_planar else array.facing_deg
            directions = read_only(source.directions_deg(facing_deg))
            neighbours = adjacent_beams(directions)
    else:
        source = LobeGains.of(directions, array.beamwidth_deg)
    return replace(
        codebook,
        directions_deg=directions,
        _neighbours=array.neighbours or neighbours,
        _gains=CodebookGains(source, directions),
    )


def _gains_of(geometry: Geometry, weights: Complex, directions_deg: Real) -> CodebookGains:
    faces = None if geometry.faces is None else read_only(geometry.faces)
    source = WeightGains(Geometry(read_only(geometry.positions), faces), weights)
    return CodebookGains(source, read_only(directions_deg))


def _evenly_spaced(array: Array, geometry: Geometry) -> Codebook:
    count = array.beam_count
    serving_deg = beam_azimuths_deg(array, count)
    azimuths = [serving_deg]
    blocks = [geometry.steer(serving_deg, array.elevation_deg)]
    stages = [range(count)]
    while array.codebook == "cascaded" and (count := count // 2) >= _WIDEST_STAGE_BEAMS:
        azimuths.append(beam_azimuths_deg(array, count))
        blocks.append(_sector_beams(geometry, count, array))
        stages.insert(0, range(stages[0].stop, stages[0].stop + count))
    directions = np.stack(np.broadcast_arrays(np.concatenate(azimuths), array.elevation_deg), 1)
    apart = spacings_apart(serving_deg, array.span_deg / array.beam_count)
    pointing = [round(1000 * angle) for angle in (*serving_deg, array.elevation_deg)]
    id_ = digest([_geometry_hash(geometry), pointing])
    weights = read_only(quantise(np.concatenate(blocks), array))
    return Codebook(
        weights,
        tuple(stages),
        read_only(directions),
        id_,
        id_,
        tuple(tuple(np.flatnonzero((row > 0) & (row <= 1)).tolist()) for row in apart),
        _gains_of(geometry, weights[: array.beam_count], directions[: array.beam_count]),
    )


def _from_grid(array: Array, geometry: Geometry) -> Codebook:
    directions = np.array(array.grid_deg(), float)
    pointing = np.rint(1000 * directions).astype(int) % 360_000
    id_ = digest([_geometry_hash(geometry), pointing.tolist()])
    weights = read_only(quantise(geometry.steer(*directions.T), array))
    return Codebook(
        weights,
        (range(len(directions)),),
        read_only(directions),
        id_,
        id_,
        array.neighbours
        or (adjacent_beams(directions) if array.lists_each_beam else _grid_neighbours(array)),
        _gains_of(geometry, weights, directions),
    )


def _grid_neighbours(array: Array) -> Neighbours:
    """One step in azimuth or in elevation. The azimuths wrap if they go all the way round."""
    azimuths = np.mod(array.azimuths_deg or (), 360)
    columns = azimuths.argsort()
    gaps = np.diff(azimuths[columns], append=azimuths.min() + 360)
    is_open = len(gaps) < 3 or gaps.max() > 1.5 * np.sort(gaps)[-2]
    columns = np.roll(columns, -1 - gaps.argmax())  # now the widest gap lies between the two ends
    rows = np.argsort(array.elevations_deg or (0,))
    beams = rows[:, None] * len(columns) + columns
    across = beams if is_open else np.hstack([beams, beams[:, :1]])
    neighbours: list[list[int]] = [[] for _ in range(beams.size)]
    for line in (*across.tolist(), *beams.T.tolist()):
        for one, other in pairwise(line):
            neighbours[one].append(other)
            neighbours[other].append(one)
    return tuple(tuple(sorted(each)) for each in neighbours)


def _from_file(array: Array, geometry: Geometry, file: CodebookFile) -> Codebook:
    weights = file.weights
    directions = _file_directions(array, geometry, file)
    # The offset keeps round numbers away from the points where rounding changes.
    rounded = np.rint(1000 * weights.view(np.float32).astype(float) + 0.137).astype(int)
    quantised = read_only(quantise(weights, array))
    return Codebook(
        quantised,
        (range(file.beams),),
        read_only(directions),
        digest([_geometry_hash(geometry), rounded.tolist()]),
        f"{_geometry_hash(geometry)} {weights_checksum(weights)}",
        array.neighbours or adjacent_beams(directions),
        _gains_of(geometry, quantised, directions),
    )


def _file_directions(array: Array, geometry: Geometry, file: CodebookFile) -> Real:
    """Take the directions from the bench file, or else from the codebook's, or else find them."""
    if given := array.grid_deg() or file.directions_deg:
        return np.array(given, float)
    if file.beams == file.elements:
        _refuse_transposed(array, geometry, file)
    facing_deg = array.facing_deg or 0
    directions = find_directions(geometry, file.weights, facing_deg, array.elevation_deg)[0]
    is_ring = not (array.is_planar or array.positions_m) and array.facing_deg is None
    lowest_deg = 0 if is_ring else facing_deg - 180
    directions[:, 0] = (directions[:, 0].round(1) - lowest_deg) % 360 + lowest_deg
    return directions.round(1) + 0.0  # no negative zeros


def _refuse_transposed(array: Array, geometry: Geometry, file: CodebookFile) -> None:
    """The shape of a square matrix cannot show that it is transposed, but its patterns can."""
    phases = np.exp(1j * np.angle(file.weights))  # a taper must not count against the rows
    # Nor must a calibration that is built into every row, which the second of these removes.
    rows, relative_rows, columns = (
        1 - find_directions(geometry, each, array.facing_deg or 0, array.elevation_deg)[1].mean()
        for each in (phases, phases * phases[len(phases) // 2].conj(), phases.T)
    )
    if columns < 0.002 and min(rows, relative_rows) > 0.01:
        raise InputError(
            f"{file.file}: its columns are steered beams and its rows are not, so it looks "
            "transposed; give one row for each beam (use W.T, or W.' in MATLAB), or if it is "
            "right, give its azimuths_deg"
        )


def beam_azimuths_deg(array: Array, count: int) -> Real:
    """Return the azimuths of `count` beams that are evenly spaced over the array's span."""
    if array.span_deg == 360:
        return 360 * np.arange(count) / count
    # A flat array cannot tell front from back, so its beams share a sector about where it faces.
    return (array.facing_deg or 0) + array.span_deg * ((np.arange(count) + 0.5) / count - 0.5)


def spacings_apart(azimuths_deg: Real, spacing_deg: float) -> Real:
    """Return the angle between every two evenly spaced beams, in beam spacings."""
    apart_deg = np.abs((azimuths_deg[:, None] - azimuths_deg + 180) % 360 - 180)
    return (apart_deg / spacing_deg).round(3).astype(np.float32)


def geometry_id(array: Array, carrier_hz: float) -> str:
    """Return a hash of where the array's elements are, in wavelengths, and which way they face."""
    return _geometry_hash(Geometry.of(array, carrier_hz))


def _geometry_hash(geometry: Geometry) -> str:
    """The numbers are rounded first, because their last bits differ between processors."""
    faces = np.zeros(0) if geometry.faces is None else geometry.faces
    return digest(
        [np.rint(part * 1000).astype(int).tolist() for part in (geometry.positions, faces)]
    )


def _sector_beams(geometry: Geometry, count: int, array: Array) -> Complex:
    """Design wide beams that each fill a sector, by fitting only their patterns' magnitude."""
    angles = beam_azimuths_deg(array, max(360, 8 * array.elements))
    response = geometry.response(angles, array.elevation_deg).astype(np.complex128)
    gram = response.conj().T @ response
    # Regularised: an exact fit would be superdirective, and lose its gain to element errors.
    ridge = 0.05 * np.trace(gram).real / len(gram) * np.eye(len(gram))
    fit = np.linalg.solve(gram + ridge, response.conj().T).T
    centres = beam_azimuths_deg(array, count)
    inside = np.abs((angles - centres[:, None] + 180) % 360 - 180) <= array.span_deg / count / 2
    wanted = inside.astype(float)
    weights = quantise(wanted @ fit, array)
    for _ in range(_SYNTHESIS_ROUNDS):
        pattern = weights @ response.T
        level = np.abs(pattern) + 1e-9
        # Ask for more wherever the sector is weaker than its mean, which fills its holes.
        mean = (level * inside).sum(axis=1, keepdims=True) / inside.sum(axis=1, keepdims=True)
        wanted *= np.clip(mean / level, 0.5, 2) ** 0.3
        weights = quantise((wanted * pattern / level) @ fit, array)
    return unit_norm(weights)

"""What gives a model's beam numbers their meaning: codebooks, carrier and calibration."""

import math
from typing import Self

import numpy as np
from pydantic import BaseModel

from testbed.core.board_config import NODES, Node
from testbed.core.config import Bench
from testbed.core.devices import Identity
from testbed.core.errors import bad_value
from testbed.phy.beam_gains import MeasuredGains
from testbed.phy.codebook import Codebook
from testbed.phy.fingerprints import same_fingerprint

_CARRIER_TOLERANCE = 0.01
_SAME_BEAMS_DB = 0.5  # two calibrations give the same beams if one loses this little on the other
_SAME_CENTRES = 0.15  # RMS, which is 9 degrees for beams with one lobe


def _are_the_same_beams(ours: list[list[float]], theirs: list[list[float]]) -> bool:
    """Whether two measurements could be of one array, since no two are equal."""
    if len(ours) != len(theirs) or any(len(each) != 3 for each in (*ours, *theirs)):
        return False
    return bool(np.square(np.subtract(ours, theirs)).sum(axis=1).mean() < _SAME_CENTRES**2)


class Correction(BaseModel):
    """What a calibration table does to an array."""

    table: str
    """The table's hash, or "none"."""
    phase_deg: list[float] | None
    """What it adds to each channel's phase. None if a run of version 1 did not say."""
    wiring: str | None = None

    @classmethod
    def of(cls, array: Identity, elements: int) -> Self:
        """Read the correction from what an array reports about itself."""
        label = str(array.get("calibration", ""))
        phase_deg = array.get("calibration_phase_deg")
        if not label:
            return cls(table="none", phase_deg=[0.0] * elements)
        return cls(
            table=label.rpartition("sha256 ")[2][:16],
            phase_deg=phase_deg if isinstance(phase_deg, list) else None,
            wiring=str(array.get("calibration_wiring", "")) or None,
        )

    def gives_the_beams_of(self, other: "Correction") -> bool:
        """Whether two corrections form so nearly the same beams that one model suits both."""
        if self.table == other.table:
            return True
        if not self.phase_deg or len(self.phase_deg) != len(other.phase_deg or ()):
            return False
        turns = np.exp(1j * np.radians(np.subtract(self.phase_deg, other.phase_deg or 0)))
        return self.wiring == other.wiring and abs(turns.mean()) > 10 ** (-_SAME_BEAMS_DB / 20)


class Setup(BaseModel):
    """The codebooks, carrier and calibration that a model was trained with, or a bench has.

    What is None or left out is not known: in a model of version 1, or for a replay's ideal arrays.
    """

    bs_beams: int
    ms_beams: int
    bs_codebook: str
    ms_codebook: str
    carrier_hz: float | None = None
    calibration: dict[Node, Correction] = {}
    boards: dict[Node, str] = {}
    beam_centres: dict[Node, list[list[float]]] = {}
    """For an array with measured patterns, each beam's mean direction as (x, y, z)."""

    @classmethod
    def of(cls, bench: Bench, devices: dict[str, Identity] | None) -> Self:
        """Describe a bench. `devices` are the boards' reports, as far as those are known yet."""
        carrier_hz = bench.signal.carrier_hz
        known = [node for node in NODES if f"{node}_array" in (devices or {})]
        return cls(
            bs_beams=bench.grid.bs_beams,
            ms_beams=bench.grid.ms_beams,
            bs_codebook=Codebook.of(bench.bs.array, carrier_hz).fingerprint,
            ms_codebook=Codebook.of(bench.ms.array, carrier_hz).fingerprint,
            carrier_hz=carrier_hz,
            calibration={
                node: Correction.of(
                    (devices or {})[f"{node}_array"], bench.station(node).array.elements
                )
                for node in known
            },
            boards={node: bench.station(node).wiring for node in known},
            beam_centres={
                node: MeasuredGains.of(file).centres().round(2).tolist()
                for node in NODES
                if (file := bench.station(node).array.pattern_file)
            },
        )

    def require(self, source: object, other: "Setup", other_name: object, remedy: str) -> None:
        """Raise an InputError, which names `source`, unless beam numbers mean the same in both."""

        def refuse(field: str, ours: object, theirs: object) -> Exception:
            return bad_value(source, field, ours, f"{other_name} has {theirs}, so {remedy}")

        for field in ("bs_beams", "ms_beams"):
            if getattr(self, field) != getattr(other, field):
                raise refuse(field, getattr(self, field), getattr(other, field))
        for field in ("bs_codebook", "ms_codebook"):
            if not same_fingerprint(getattr(self, field), getattr(other, field)):
                raise refuse(field, getattr(self, field), "another codebook")
        for node in (each for each in self.beam_centres if each in other.beam_centres):
            if not _are_the_same_beams(self.beam_centres[node], other.beam_centres[node]):
                raise refuse(f"{node}.array.patterns", "a measurement", "one of other beams")
        carriers = self.carrier_hz or other.carrier_hz or 0, other.carrier_hz or 0
        if not math.isclose(*carriers, rel_tol=_CARRIER_TOLERANCE):
            raise refuse("carrier_hz", carriers[0], f"{carriers[1]:g}")
        for node in (each for each in self.calibration if each in other.calibration):
            ours, theirs = self.calibration[node], other.calibration[node]
            if not ours.gives_the_beams_of(theirs):
                raise refuse(f"the {node.upper()}'s calibration table", ours.table, theirs.table)
            if self.boards.get(node) != other.boards.get(node):
                field = f"the {node.upper()}'s wiring"
                raise refuse(field, self.boards.get(node), other.boards.get(node))

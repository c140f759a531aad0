"""The tables of what a script did on a live bench. A missing number is NaN."""

import math
from collections.abc import Iterator
from typing import Any, TypeVar

from testbed.core.board_config import NODES, Node
from testbed.core.config import Bench
from testbed.core.events import Captured, Event, Moved, Recorded, Steered
from testbed.core.readings import NO_BEAM, Pair
from testbed.phy.codebook import Codebook
from testbed.runs.stored_run import StoredRun

Row = dict[str, Any]
E = TypeVar("E")
_NOWHERE = (math.nan, math.nan)


class Pointing:
    """An event consumer, which knows where each node points and where the positioners are."""

    def __init__(self, bench: Bench) -> None:
        self.positions = {"turntable_deg": math.nan, "rail": math.nan}
        # By node and beam: its azimuth and elevation.
        self._directions: dict[Node, dict[int, tuple[float, float]]] = {}
        for node in NODES:
            codebook = Codebook.of(bench.station(node).array, bench.signal.carrier_hz)
            angles = zip(
                codebook.azimuth_deg.tolist(), codebook.elevation_deg.tolist(), strict=True
            )
            self._directions[node] = dict(enumerate(angles))

    def __call__(self, event: Event) -> None:
        """Follow a move, or a node that was steered off its stored beams."""
        if isinstance(event, Moved):
            column = "turntable_deg" if event.positioner == "turntable" else "rail"
            self.positions[column] = number(event.position)
        elif isinstance(event, Steered):
            direction = number(event.azimuth_deg), number(event.elevation_deg)
            self._directions[event.node][NO_BEAM] = direction

    def columns(self, pair: Pair) -> dict[str, float]:
        """Give the directions and positions that go with a reading of `pair`, taken now."""
        columns = {}
        for node, beam in zip(NODES, pair, strict=True):
            direction = self._directions[node].get(beam, _NOWHERE)
            columns[f"{node}_deg"], columns[f"{node}_elevation_deg"] = direction
        return columns | self.positions


def records(run: StoredRun) -> Iterator[Row]:
    """Yield the user's own rows. Each has every column that any has, and text if any has text."""
    is_text: dict[str, bool] = {}
    for event in _events_of(run, Recorded):
        for key, value in event.values.items():
            is_text[key] = is_text.get(key, False) or isinstance(value, str)
    for event in _events_of(run, Recorded):
        cells = {key: _cell(event.values.get(key), text) for key, text in is_text.items()}
        yield {"time_s": event.time_s, "record": event.name, **cells}


def weights(run: StoredRun) -> Iterator[Row]:
    """Yield a row for each element, each time that a node was given weights or an angle."""
    for event in _events_of(run, Steered):
        for element, (real, imaginary) in enumerate(event.weights or ()):
            row = {"time_s": event.time_s, "node": event.node, "element": element}
            yield row | {"real": real, "imaginary": imaginary}


def captures(run: StoredRun) -> Iterator[Row]:
    """Yield a row for each capture, with the SigMF file that holds it."""
    if not run.manifest.is_script:
        return
    pointing = Pointing(run.bench)
    for event in run.events():
        pointing(event)
        if isinstance(event, Captured):
            row = {"time_s": event.time_s, **event.pair._asdict(), **pointing.columns(event.pair)}
            yield row | {"samples": event.samples, "file": event.file}


def number(value: float | None) -> float:
    """Give NaN for None."""
    return math.nan if value is None else value


def _cell(value: Any, is_text: bool) -> float | str:
    return ("" if value is None else str(value)) if is_text else number(value)


def _events_of(run: StoredRun, kind: type[E]) -> Iterator[E]:
    """Only a script's run is read: the others can be long, and have none of these."""
    events = run.events() if run.manifest.is_script else ()
    return (event for event in events if isinstance(event, kind))

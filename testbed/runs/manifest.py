"""`manifest.json`: what a run was, and how it ended."""

import platform
from functools import cache
from importlib.metadata import version
from typing import Any, Literal

from pydantic import BaseModel

from testbed.core.angles import ANGLES

FORMAT_VERSION = 3
MANIFEST = "manifest.json"
EVENTS = "events.jsonl"
TIMING = "timing.jsonl"  # apart, so that one seed gives one events file
# Where a demo keeps the runs that came before its own: calibrations, sweeps and first access.
PREPARATION = "calibration"
SCRIPT = "script"  # the command of a run that `open_bench` made
# What kept the time under each backend. A stored run is read without making its backend.
_CLOCKS = {"sim": "scene", "emulated": "scene", "hardware": "wall", "replay": "steps"}
_PACKAGES = ("beam-testbed", "numpy", "scipy", "torch", "pyzmq", "pydantic")


class Manifest(BaseModel):
    """Describes a run. One that stays `running` after its process has gone was killed."""

    format_version: int = FORMAT_VERSION
    command: str
    backend: str
    # simulated, emulated or measured. The radio tells: emulated boards also serve as `hardware`.
    origin: str | None = None
    seed: int
    started: str
    versions: dict[str, str]
    angles: str = ANGLES
    bench: dict[str, Any]
    status: Literal["running", "completed", "aborted", "failed"] = "running"
    error: str | None = None
    result: dict[str, Any] = {}

    @property
    def is_script(self) -> bool:
        """Whether a user's script made it, through `open_bench`."""
        return self.command == SCRIPT

    @property
    def is_replay(self) -> bool:
        """Whether the readings came from SNR maps, and not from a radio of any kind."""
        return self._clock == "steps"

    @property
    def is_real_time(self) -> bool:
        """Whether it ran in a real room, which could not be played again for each scheme."""
        return self._clock == "wall"

    @property
    def _clock(self) -> str | None:
        return _CLOCKS.get(self.backend)


@cache
def versions() -> dict[str, str]:
    """Give the versions of Python and of the packages that results depend on."""
    return {"python": platform.python_version()} | {name: version(name) for name in _PACKAGES}

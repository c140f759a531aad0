"""Remembers between commands that a rail with no switches is not at its 0."""

import hashlib
import os
from pathlib import Path

from testbed.core.errors import TestbedError, reading


class Parking:
    """Keeps a file from before the rail leaves 0 until it is back, so that SIGKILL leaves it."""

    def __init__(self, name: str, port: str) -> None:
        folder = Path(os.environ.get("XDG_STATE_HOME") or Path.home() / ".local/state", "testbed")
        self._file = folder / f"rail-{hashlib.sha256(port.encode()).hexdigest()[:16]}"
        self._name = name
        self._port = port

    def require_parked(self) -> None:
        """Raise an error if an earlier command left the rail away from 0."""
        if self._file.exists():
            raise TestbedError(
                f"{self._name}: an earlier command left it away from 0, and it has no switches to "
                f"find 0 again by; put the carriage back at 0, then delete {self._file}"
            )

    def leave(self) -> None:
        """Record that the rail is about to leave 0."""
        with reading(self._file, "set XDG_STATE_HOME to a folder that can be written"):
            self._file.parent.mkdir(parents=True, exist_ok=True)
            self._file.write_text(f"The rail on {self._port} is not at 0.\n")

    def park(self) -> None:
        """Record that the rail is back at 0."""
        self._file.unlink(missing_ok=True)

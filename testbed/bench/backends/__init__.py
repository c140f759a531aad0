"""What stands behind a bench: one class for each value of its `backend` setting."""

from pathlib import Path
from pkgutil import resolve_name

from testbed.bench.backends.base import Backend
from testbed.core.bench_file import load_bench
from testbed.core.config import Bench

__all__ = ["Backend", "backend_for", "backend_of"]

# Imported when asked for, because each needs libraries that the others do not.
_CLASSES = {
    "sim": "sim:SimBackend",
    "emulated": "emulated:EmulatedBackend",
    "hardware": "hardware:HardwareBackend",
    "replay": "replay:ReplayBackend",
}


def backend_of(bench: Bench, *, still: bool = False) -> Backend:
    """Make the bench's backend. This reads no file and opens no board.

    A `still` scene is for calibrating in: people have left, and the MS stays where it starts.
    """
    return resolve_name(f"{__name__}.{_CLASSES[bench.backend]}")(bench, still=still)


def backend_for(source: Bench | str | Path) -> Backend:
    """Make the backend of a bench, a bench file or a profile, or a replay of a run or a trace."""
    if isinstance(source, Bench):
        return backend_of(source)
    if Path(source).is_dir() or Path(source).suffix.lower() == ".npz":
        from testbed.bench.backends.replay import ReplayBackend
        from testbed.bench.backends.replay_sources import open_source

        return ReplayBackend.of(open_source(source, None))
    return backend_of(load_bench(source))

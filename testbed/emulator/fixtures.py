"""pytest fixtures, which any project that installs this package can use."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING

import pytest

if TYPE_CHECKING:  # pytest loads this module for every project, so it must be quick to import
    from testbed.emulator.boards import EmulatedBoards


@pytest.fixture
def emulate() -> Iterator[Callable[..., "EmulatedBoards"]]:
    """Give a function `emulate(bench, changes)`, which starts a bench's boards for one test."""
    from testbed.core.bench_file import load_bench
    from testbed.emulator.boards import EmulatedBoards

    with ExitStack() as started:

        def start(bench: str | Path, changes: Mapping[str, object] | None = None) -> EmulatedBoards:
            return started.enter_context(EmulatedBoards(load_bench(bench, changes)))

        yield start


@pytest.fixture
def emulated_boards(emulate: Callable[..., "EmulatedBoards"]) -> "EmulatedBoards":
    """Start two Plutos, each behind a ring of eight elements on two ADAR1000s."""
    return emulate("uca8")

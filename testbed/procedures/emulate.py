"""The `emulate` procedure."""

import threading
from collections.abc import Callable
from contextlib import closing
from functools import partial
from pathlib import Path
from typing import Any

import tomli_w
from threadpoolctl import threadpool_limits

from testbed.bench.backends.emulated import EmulatedBackend
from testbed.bench.signals import stop_on_signals
from testbed.core.board_config import NODES
from testbed.core.clock import WallClock
from testbed.core.config import Bench
from testbed.core.emulator_config import Emulator
from testbed.core.errors import bad_value
from testbed.core.files import prepare_new_file, write_atomically
from testbed.core.toml_file import MAX_CHARACTERS
from testbed.emulator.boards import EmulatedBoards
from testbed.emulator.control import control_context
from testbed.emulator.iiod import Iiod
from testbed.emulator.port import SharedTime

_HEADING = b"# Written by `testbed emulate`, which replaces it. It works while that is running.\n"


def emulate(
    bench: Bench,
    out: str | Path,
    on_ready: Callable[[dict[str, Any]], None] | None = None,
    stop: threading.Event | None = None,
) -> None:
    """Serve the boards in real time until stopped. The scene starts with the first capture."""
    file = Path(out)
    unlinked = bench.model_copy(update={"link": bench.link.model_copy(update={"address": None})})
    EmulatedBackend(unlinked).refuse_problems(NODES)
    if not (file.is_file() and file.read_bytes().startswith(_HEADING)):
        prepare_new_file(file)
    with (
        stop_on_signals(stop) as stopping,
        threadpool_limits(1),
        EmulatedBoards(bench, WallClock()) as boards,
    ):
        write_atomically(file, _as_toml(boards.bench))
        own = SharedTime(boards.clock)
        with closing(Iiod(partial(control_context, boards), own, Emulator())) as control:
            try:
                if on_ready:
                    on_ready({"bench": str(file), "uris": boards.uris, "control": control.uri})
                while not stopping.wait(0.1):
                    pass
            finally:
                own.stopping.set()


def _as_toml(bench: Bench) -> bytes:
    """Write out a bench. Weights or patterns that would make it too long are named by file."""
    settings = bench.model_dump(mode="json", exclude_none=True, exclude_unset=True)
    for node in NODES:
        array = bench.station(node).array
        for key, held in (("codebook", array.codebook_file), ("patterns", array.pattern_file)):
            if held and len(held.base64) > MAX_CHARACTERS // 5:
                if not Path(held.file).exists():
                    remedy = "it is too large for a bench file, so save it and name that file"
                    raise bad_value(bench.source, f"{node}.array.{key}", held.file, remedy)
                settings[node]["array"][key] = held.file
    return _HEADING + tomli_w.dumps(settings).encode()

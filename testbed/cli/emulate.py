"""The `emulate` command."""

from pathlib import Path
from typing import Annotated, Any

import typer

import testbed
from testbed.cli.options import BenchName, Json, Seed, show


def emulate(
    bench: BenchName,
    out: Annotated[Path, typer.Option(metavar="LIVE.toml", help="The bench file to write.")],
    seed: Seed = None,
    as_json: Json = False,
) -> None:
    """Serve emulated boards until stopped, and write a hardware bench that points at them."""

    def announce(ready: dict[str, Any]) -> None:
        ports = {**ready["uris"], "control": ready["control"]}
        lines = [f"{name:<10} {uri}" for name, uri in ports.items()]
        show(
            ready, as_json, "\n".join([*lines, f"Ready. In another terminal: testbed doctor {out}"])
        )

    testbed.emulate(testbed.load_bench(bench, {"seed": seed}), out, announce)

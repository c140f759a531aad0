"""Commands that set a bench up and serve it."""

import logging
from contextlib import suppress
from pathlib import Path
from typing import Annotated

import typer

import testbed
from testbed.cli.options import BenchName, Json, show


def init(
    profile: Annotated[str, typer.Argument(help="room, paper, uca8 or uca16.")],
    file: Annotated[Path, typer.Argument(help="A new bench file.")],
    as_json: Json = False,
) -> None:
    """Write a commented bench file to start from."""
    testbed.write_profile(profile, file)
    show({"bench": str(file)}, as_json, f"Wrote {file}. Try: testbed sweep {file}")


def bs(
    bench: BenchName,
    listen: Annotated[
        str | None,
        typer.Option(help="tcp://HOST:PORT. Default: link.address, or tcp://127.0.0.1:5570."),
    ] = None,
    as_json: Json = False,
) -> None:
    """Serve the base station until stopped. It transmits only while an MS is talking to it."""

    def announce(address: str) -> None:
        text = f"Listening on {address}. An MS whose bench has it as link.address will join."
        show({"address": address}, as_json, text)

    logging.basicConfig(format="%(asctime)s %(message)s", datefmt="%X")
    logging.getLogger("testbed").setLevel(logging.INFO)
    with suppress(KeyboardInterrupt):  # a signal is how a server ends
        testbed.serve_bs(testbed.load_bench(bench), listen, announce)


def keys(folder: Annotated[Path, typer.Argument(metavar="DIR")], as_json: Json = False) -> None:
    """Make the CURVE keys that a BS needs to listen beyond loopback."""
    files = testbed.make_keys(folder)
    show(
        {"keys": str(folder), "files": [str(file) for file in files]},
        as_json,
        f'Set keys = "{folder}" under [link]. The BS\'s host needs bs.key_secret and ms.key; '
        "the MS's needs ms.key_secret and bs.key.",
    )

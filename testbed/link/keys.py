"""CURVE keys: they encrypt the link, and only their holder may command the BS."""

import os
from pathlib import Path
from typing import NamedTuple

import zmq
import zmq.auth

from testbed.core.errors import InputError, reading
from testbed.core.files import prepare_new_file

_NODES = ("bs", "ms")


class Keys(NamedTuple):
    """One node's public and secret keys, and the other node's public key."""

    public: bytes
    secret: bytes
    peer: bytes


def make_keys(folder: str | Path) -> list[Path]:
    """Write a new key pair for each node into `folder`, and return the four files."""
    files = [
        Path(folder, f"{node}.{ending}") for node in _NODES for ending in ("key", "key_secret")
    ]
    for file in files:
        prepare_new_file(file)
    usual = os.umask(0o077)
    try:
        for node in _NODES:
            zmq.auth.create_certificates(folder, node)
    finally:
        os.umask(usual)
    return files


def load_keys(folder: Path, node: str) -> Keys:
    """Read one node's keys, from its own secret file and the other node's public file."""
    (other,) = set(_NODES) - {node}
    own = folder / f"{node}.key_secret"
    public, secret = _load(own)
    if secret is None:
        raise InputError(f"{own}: secret-key is missing; copy the file that `testbed keys` made")
    return Keys(public, secret, _load(folder / f"{other}.key")[0])


def _load(file: Path) -> tuple[bytes, bytes | None]:
    remedy = "make keys with `testbed keys DIR` and set link.keys to DIR"
    with reading(file, remedy, ValueError):
        keys = zmq.auth.load_certificate(file)
        if any(key is not None and len(key) != 40 for key in keys):
            raise ValueError("a key is not 40 characters long")
    return keys

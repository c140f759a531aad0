"""Short descriptions of codebooks, by which two computers, or a model and a bench, compare theirs.

A hash of a file's weights would change with their last bits, which depend on the processor that
computed them and on the format that they were saved in. So weights get a checksum of a few
numbers, which are compared within a tolerance.
"""

import hashlib
import json

import numpy as np

from testbed.core.csv_text import number_in
from testbed.core.interfaces import Complex

_SUMS = 4
# One weight of a 256-element beam, turned by one step of a 7-bit phase shifter, moves each sum by
# 3e-3. Saving 1024 beams with five digits, as MATLAB's csvwrite does, moves it by about 1e-4.
_TOLERANCE = 5e-4


def digest(description: object) -> str:
    """Return a short hash of anything that JSON can hold."""
    return hashlib.sha256(json.dumps(description).encode()).hexdigest()[:16]


def weights_checksum(weights: Complex) -> str:
    """Add up every weight, turned by a fixed pseudo-random phase, in several different ways."""
    values = weights.astype(complex)
    values /= np.linalg.norm(values, axis=1, keepdims=True)
    # Unlike numpy's generators, a hash gives the same stream in every release.
    stream = hashlib.shake_128(b"codebook").digest(2 * _SUMS * values.size)
    turns = np.frombuffer(stream, "<u2").reshape(_SUMS, -1) / 2**16
    sums = np.exp(2j * np.pi * turns) @ values.ravel()
    return " ".join(f"{part:.5f}" for part in sums.view(float))


def same_fingerprint(one: str, other: str) -> bool:
    """Whether two fingerprints are of one codebook. Each is a hash, and then any checksum."""
    ours, theirs = one.split(" "), other.split(" ")
    if ours[0] != theirs[0] or len(ours) != len(theirs):
        return False
    sums = zip(map(number_in, ours[1:]), map(number_in, theirs[1:]), strict=True)
    return all(abs(first - second) <= _TOLERANCE for first, second in sums)

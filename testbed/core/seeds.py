"""The random numbers of schemes, kept apart from those of the scene."""

import hashlib

import numpy as np


def scheme_rng(bench_seed: int) -> np.random.Generator:
    """A generator that follows from the bench's seed, but does not hold it.

    With that seed and the `[sim]` table, a scheme could rebuild the true channel.
    """
    digest = hashlib.sha256(f"scheme {bench_seed}".encode()).digest()
    return np.random.default_rng(int.from_bytes(digest[:16]))


def draw_seed(rng: np.random.Generator) -> int:
    """A seed for a library that takes one, such as torch."""
    return int(rng.integers(2**32))

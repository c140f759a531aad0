"""The file that holds the shipped network. `make model` writes it."""

from pathlib import Path

import safetensors.torch

from testbed.core.files import write_atomically
from testbed.predictor.optimiser import seeded
from testbed.predictor.scorer import Scorer

SHIPPED = Path(__file__).with_name("shipped.safetensors")


def load_scorer(path: Path = SHIPPED) -> Scorer:
    """Return the network in a file that `save_scorer` wrote."""
    with seeded(0):  # a new network draws its weights, and the user's generator must not move
        network = Scorer()
    network.load_state_dict(safetensors.torch.load_file(path))
    return network.eval().requires_grad_(False)


def save_scorer(network: Scorer, path: Path) -> None:
    """Write a network's weights."""
    write_atomically(path, safetensors.torch.save(network.state_dict()))
